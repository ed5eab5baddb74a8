"""Scores for the forecasts whose outcome has arrived or changed."""

from collections.abc import Mapping
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.arrays import Array, Days, Index
from nextclose.market.bars import Bars
from nextclose.market.returns import log_returns
from nextclose.market.rows import keys
from nextclose.storage import tables
from nextclose.storage.bars import read_bars
from nextclose.storage.schemas import SCORE_SCHEMA
from nextclose.storage.scores import keep_scores
from nextclose.storage.store import Store
from nextclose.storage.symbols import SymbolInfo, by_shard, read_symbols
from nextclose.storage.unscored import clear_unscored, read_unscored

_SMALLEST_SPLIT = np.log(1.2)  # without a volume to go by, a lesser change is a revised close


def update_scores(store: Store) -> int:
    """Bring scores/ up to date, and count the scores written. The caller holds the lock."""
    unscored = read_unscored(store)
    if not len(unscored):
        return 0
    infos = read_symbols(store)
    first = tables.month_path("forecasts", pc.min(unscored["since"]).as_py())
    written = 0
    for path in (path for path in store.names("forecasts") if path >= first):
        forecasts = store.read(path)
        since = unscored["since"].take(pc.index_in(forecasts["symbol"], unscored["symbol"]))
        forecasts = forecasts.filter(pc.greater_equal(forecasts["target_date"], since))
        if len(forecasts):
            scores = _score_all(store, infos, forecasts)
            written += keep_scores(store, forecasts["target_date"][0].as_py(), forecasts, scores)
    clear_unscored(store)
    return written


def score(forecasts: pa.Table, bars: Bars) -> pa.Table:
    """A score for each forecast whose target has a bar, on the forecast's own footing.

    The return is null where the bars give none: across a rebased bar, or without the origin's.
    """
    owner = pc.index_in(forecasts["symbol"], pa.array(bars.symbols, pa.string()))
    owners = owner.fill_null(-1).to_numpy().astype(np.int64)
    target = _rows(bars, owners, forecasts["target_date"].to_numpy())
    arrived = target >= 0
    if not arrived.any():
        return SCORE_SCHEMA.empty_table()
    forecasts, target = forecasts.filter(arrived), target[arrived]
    origin = _rows(bars, owners[arrived], forecasts["origin_date"].to_numpy())
    known = {name: forecasts[name].to_numpy() for name in ("origin_close", "origin_volume")}
    actual = np.where(
        forecasts["dividends"].to_numpy(),
        _return_between(log_returns(bars, dividends=True), origin, target),
        _return_between(log_returns(bars, dividends=False), origin, target),
    )
    shares = _share_ratio(bars, origin, known["origin_close"], known["origin_volume"])
    spread = np.log(bars.high[target] / bars.low[target])
    numbers = {
        "actual_close": known["origin_close"] * np.exp(actual),
        "actual_return": actual,
        "actual_range": spread,
        "actual_volume": np.where(np.isnan(actual), np.nan, bars.volume[target] * shares),
        "error": actual - forecasts["forecast_return"].to_numpy(),
    }
    columns = {name: pa.array(values, from_pandas=True) for name, values in numbers.items()}
    for level in (80, 95):
        columns[f"inside_{level}"] = pc.and_(
            pc.less_equal(forecasts[f"lower_{level}"], columns["actual_close"]),
            pc.less_equal(columns["actual_close"], forecasts[f"upper_{level}"]),
        )
    every = [columns[name] if name in columns else forecasts[name] for name in SCORE_SCHEMA.names]
    return pa.table(every, schema=SCORE_SCHEMA)


def _score_all(store: Store, infos: Mapping[str, SymbolInfo], forecasts: pa.Table) -> pa.Table:
    spans = forecasts.group_by("symbol").aggregate([("target_date", "min")]).to_pydict()
    due = [
        infos[symbol]
        for symbol, target in zip(spans["symbol"], spans["target_date_min"], strict=True)
        if symbol in infos and target <= infos[symbol].last_date
    ]
    start: date = pc.min(forecasts["origin_date"]).as_py()
    end: date = pc.max(forecasts["target_date"]).as_py()
    parts = (read_bars(store, held, start=start, end=end) for held in by_shard(due).values())
    return score(forecasts, Bars.concat(parts))


def _rows(bars: Bars, owners: Index, days: Days) -> Index:
    """The row of each symbol and day, or -1."""
    held = keys(bars)
    wanted = (owners << 32) + days.astype("datetime64[D]").view(np.int64)
    at = np.searchsorted(held, wanted)
    return np.where(np.append(held, np.iinfo(np.int64).min)[at] == wanted, at, -1)


def _return_between(returns: Array, origin: Index, target: Index) -> Array:
    """The target's return, plus those of any bars on days that the calendar lacks."""
    total = np.where(origin >= 0, returns[target], np.nan)
    for i in np.flatnonzero((origin >= 0) & (target - origin > 1)):
        total[i] = returns[origin[i] + 1 : target[i] + 1].sum()
    return total


def _share_ratio(bars: Bars, origin: Index, close_then: Array, volume_then: Array) -> Array:
    """The origin's shares for each share as now stored.

    A split moves the origin's close and volume by inverse factors; a revision moves only one.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        price = np.log(bars.close[origin] / close_then)
        volume = np.log(volume_then / bars.volume[origin])
        split = np.where(
            np.isfinite(volume),
            np.abs(volume - price) < np.abs(volume),
            np.abs(price) > _SMALLEST_SPLIT,
        )
    return np.where(split, np.exp(price), 1.0)
