"""Small helpers for tests that fill a store and look into it."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from nextclose.bars.arrivals import Arrival, Delivery, Listing
from nextclose.bars.table import VALUES, Bars
from nextclose.calendars.trading_days import get_calendar
from nextclose.storage.schemas import FORECAST_SCHEMA
from nextclose.storage.symbols import assign_shards, read_symbols
from nextclose.storage.updates import update_shard


def walk(symbols, first="2023-06-01", last="2024-03-08", seed=0):
    """Seeded random bars on New York's trading days."""
    days = get_calendar("XNYS").trading_days(np.datetime64(first), np.datetime64(last))
    random, frames = np.random.default_rng(seed), []
    for symbol in symbols:
        close = 100 * np.exp(random.normal(0, 0.01, len(days)).cumsum())
        prices = {"open": close * 1.001, "high": close * 1.01, "low": close * 0.99, "close": close}
        rest = {"adj_close": close, "volume": random.integers(1000, 9000, len(days)) * 400.0}
        frames.append(pd.DataFrame({"symbol": symbol, "date": days, **prices, **rest}))
    return pd.concat(frames, ignore_index=True)


def put(store, frame, **options):
    """Store a long frame as New York's bars from a file, without Prefect."""
    bars, outcomes = Bars.from_frame(frame), {}
    options.setdefault("listing", Listing("XNYS", "stated"))
    until = datetime(2030, 1, 1, tzinfo=UTC)
    with store.locked():
        for shard, symbols in assign_shards(read_symbols(store), bars.symbols).items():
            new = [
                Arrival(s, "file", until, (Delivery(bars.select([s])),), **options) for s in symbols
            ]
            outcomes |= update_shard(store, shard, new)
    return outcomes


def offer(origin="2024-03-07", target="2024-03-08", close=100.0, **changes):
    """One live forecast for a day in New York."""
    row = {
        "preset": "default",
        "symbol": "A",
        "origin_date": date.fromisoformat(origin),
        "target_date": date.fromisoformat(target),
        "origin_close": close,
        "forecast_return": 0.001,
        **{"lower_80": close * 0.99, "upper_80": close * 1.01},
        **{"lower_95": close * 0.9, "upper_95": close * 1.1},
        "forecast_range": np.nan,
        "model_id": "first",
        "live": True,
        "dividends": True,
        "horizon": 1,
        "freezes_at": pd.Timestamp(f"{target}T14:30Z"),
    }
    return pa.Table.from_pylist([row | changes], FORECAST_SCHEMA)


def stored_bars(root, symbol):
    """One symbol's values by date, as any other program would read them."""
    bars = pd.read_parquet(root / "bars", filters=[("symbol", "==", symbol)])
    return bars.set_index(pd.DatetimeIndex(bars["date"]))[list(VALUES)].sort_index()


def snapshot(root):
    """Tells whether any file was written: a replaced file has another inode or time."""
    files = (path for path in root.rglob("*.parquet"))
    return {str(p.relative_to(root)): (p.stat().st_ino, p.stat().st_mtime_ns) for p in files}


def rewritten(root, before):
    return sorted(name for name, state in snapshot(root).items() if before.get(name) != state)
