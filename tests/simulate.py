"""A seeded market whose truth is known, and plain ways to read features and compare forecasts."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from nextclose import Settings
from nextclose.bars.events import timetable
from nextclose.bars.table import Bars
from nextclose.calendars.trading_days import get_calendar
from nextclose.features.evaluate import Evaluator
from nextclose.io.events import read_events
from nextclose.model.settings import own_columns
from nextclose.pipeline.context import gather_context
from nextclose.pipeline.runner import Threads
from nextclose.pipeline.universe import Universe
from nextclose.storage.symbols import SymbolInfo

PRICES = ["open", "high", "low", "close", "adj_close"]
BOUNDS = ["lower_95", "lower_80", "upper_80", "upper_95"]
SIZES = [
    *BOUNDS,
    "lower_99",
    "upper_99",
    "volatility",
    "prob_up",
    "forecast_range",
    "forecast_volume",
]


def market(symbols=3, days=300, *, seed=0, signal=0.0, start="2021-01-04", calendar="XNYS"):
    """Random walks with a common factor and spells of volatility, named S000, S001 and so on.

    `signal` is the share of a day's return that the next day repeats, for all symbols or for each,
    or as a column with a row for each day.
    """
    names = [f"S{i:03}" for i in range(symbols)] if isinstance(symbols, int) else symbols
    rng, shape, first = np.random.default_rng(seed), (days, len(names)), np.datetime64(start)
    spell = pd.DataFrame(rng.normal(0, 1.5, shape)).ewm(alpha=0.05, adjust=False).mean().to_numpy()
    scale = 0.012 * np.exp(spell.clip(-0.7, 0.7))
    returns = scale * (0.5 * rng.normal(size=(days, 1)) + 0.85 * rng.normal(size=shape))
    for day in range(1, days):
        returns[day] += np.broadcast_to(signal, shape)[day] * returns[day - 1]
    close = 50 * np.exp(returns.cumsum(axis=0))
    opened = close * np.exp(-0.8 * returns + 0.3 * scale * rng.normal(size=shape))
    columns = {
        "open": opened,
        "high": np.maximum(opened, close) * np.exp(scale * rng.uniform(0.1, 0.8, shape)),
        "low": np.minimum(opened, close) / np.exp(scale * rng.uniform(0.1, 0.8, shape)),
        "close": close,
        "adj_close": close,
        "volume": np.round(1e8 * scale * rng.lognormal(0, 0.3, shape)),
    }
    dates = get_calendar(calendar).trading_days(first, first + 2 * days + 9)[:days]
    keys = {"symbol": np.repeat(names, days), "date": np.tile(dates, len(names))}
    return pd.DataFrame({**keys, **{name: cells.T.ravel() for name, cells in columns.items()}})


def rough_market(days=300, seed=0):
    """S001 has holes, S002 lists late, S003 stops early, and S004 has one bar on a Saturday."""
    bars = market(5, days, seed=seed)
    number = bars.groupby("symbol").cumcount()
    absent = (
        ((bars.symbol == "S001") & number.isin([30, 31, 100, days - 20]))
        | ((bars.symbol == "S002") & (number < 70))
        | ((bars.symbol == "S003") & (number >= days - 40))
    )
    saturday = bars[(bars.symbol == "S004") & (bars.date == "2021-06-11")].copy()
    saturday["date"] += pd.Timedelta(days=1)
    saturday[[*PRICES, "volume"]] *= 1.003
    return pd.concat([bars[~absent], saturday]).sort_values(["symbol", "date"], ignore_index=True)


def with_reports(bars, size=5.0, late=False, every=63, seed=0):
    """The bars with a report every so many days, and a table of those reports without times.

    The day that reacts has `size` times the usual move and volume. It is the day after the report
    if that is `late`. Either may be given by symbol. The table's column `reacts` has that day.
    """
    rng, parts, events = np.random.default_rng(seed), [], []
    for number, (symbol, own) in enumerate(bars.groupby("symbol")):
        factor, after = (each[symbol] if isinstance(each, dict) else each for each in (size, late))
        rows, steps = np.arange(30 + 7 * number % 30, len(own), every), np.zeros(len(own))
        steps[rows] = 0.012 * np.sqrt(factor**2 - 1) * rng.normal(size=len(rows))
        own = own.assign(**{name: own[name] * np.exp(steps.cumsum()) for name in PRICES})
        own.loc[own.index[rows], ["high", "low", "volume"]] *= [
            1.004**factor,
            0.996**factor,
            factor,
        ]
        days = own.date.to_numpy()
        events.append(
            pd.DataFrame({"symbol": symbol, "date": days[rows - after], "reacts": days[rows]})
        )
        parts.append(own)
    return pd.concat(parts), pd.concat(events, ignore_index=True).assign(kind="earnings")


def paying(bars, events):
    """The bars with these dividends paid: the prices drop by each, but not the adjusted close."""
    bars = bars.copy()
    for symbol, day, amount in events.sort_values("date")[["symbol", "date", "amount"]].to_numpy():
        own = bars.symbol == symbol
        before = bars.close[own & (bars.date < day)].iloc[-1]
        bars.loc[own & (bars.date >= day), PRICES[:-1]] *= 1 - amount / before
    return bars


def events_of(*rows):
    """A table of events from lines such as "A 2024-01-05 earnings time=16:05"."""
    words = (row.split() for row in rows)
    named = (
        {"symbol": w[0], "date": w[1], "kind": w[2]} | dict(x.split("=") for x in w[3:])
        for w in words
    )
    table = pd.DataFrame(named).reindex(
        columns=["symbol", "date", "kind", "time", "amount", "announced"]
    )
    return table.astype({"date": "datetime64[s]", "amount": float})


def drifting(bars, drift):
    """With this much added to every daily log return."""
    growth = np.exp(drift * bars.groupby("symbol").cumcount())
    return bars.assign(**{name: bars[name] * growth for name in PRICES})


def thinned(bars, symbol):
    """The symbol has no trade on every fourth day, which the source fills with a flat row."""
    return _without_trades(bars, (bars.symbol == symbol) & (bars.index % 4 == 2))


def stopped(bars, symbol, days):
    """The symbol's last days are flat rows without volume."""
    last = bars.groupby("symbol").cumcount(ascending=False) < days
    return _without_trades(bars, (bars.symbol == symbol) & last)


def _without_trades(bars, idle):
    close = bars.close.mask(idle).ffill()
    prices = {name: bars[name].mask(idle, close) for name in PRICES}
    return bars.assign(**prices, volume=bars.volume.mask(idle, 0))


def plain(*features, **changes):
    """Least squares for each symbol on these features, and nothing else."""
    return Settings("autoregression", features=features, **changes)


def laid_out(frame, presets, calendars=None, events=None):
    """The New York symbols as one batch, and its context. `calendars` places the others."""
    every = Bars.from_frame(frame, {name: frame[name] for name in own_columns(presets)})
    days = frame.groupby("symbol", sort=False).date.agg(["min", "max"]).map(pd.Timestamp.date)
    infos = {
        symbol: SymbolInfo(symbol, 0, "file", (calendars or {}).get(symbol, "XNYS"), first, last)
        for symbol, first, last in days.itertuples()
    }
    members = [info for symbol, info in infos.items() if symbol not in (calendars or {})]
    source = SimpleNamespace(read=lambda some, *_: every.select([each.symbol for each in some]))
    dates = timetable(read_events(events), infos, get_calendar("XNYS"))
    universe = Universe(source, get_calendar("XNYS"), members, infos, events=dates)
    return source.read(members), gather_context(Threads(), universe, presets)


def feature_values(frame, *names, calendars=None, series=None, events=None, horizon=1):
    """A column for each feature, by symbol and date."""
    bars, context = laid_out(
        frame, [plain(*names, series=series or {}, horizon=horizon)], calendars, events
    )
    features = Evaluator(bars, context)
    present = features.panel.present
    values = {name: np.broadcast_to(features[name], present.shape)[present] for name in names}
    return pd.DataFrame(values, bars.to_frame().set_index(["symbol", "date"]).index)


def assert_same_forecasts(left, right, returns=1e-11, sizes=1e-9):
    """The same symbols and days, with returns within one tolerance and sizes within a share."""
    left, right = (rows.set_index(["symbol", "target_date"]).sort_index() for rows in (left, right))
    assert len(left)
    assert left.index.tolist() == right.index.tolist()
    np.testing.assert_allclose(left.forecast_return, right.forecast_return, rtol=0, atol=returns)
    np.testing.assert_allclose(left[SIZES], right[SIZES], rtol=sizes)
