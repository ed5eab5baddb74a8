"""Scores for the forecasts whose outcome has arrived or changed."""

from collections.abc import Mapping
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.arrays import Array, Index, Mask
from nextclose.bars.returns import log_returns, quoted_returns
from nextclose.bars.rows import keys
from nextclose.bars.table import Bars
from nextclose.evaluation.metrics import inside_bounds
from nextclose.storage import tables
from nextclose.storage.bars import read_bars
from nextclose.storage.losses import read_losses
from nextclose.storage.pending_scores import read_pending_scores, replace_pending_scores
from nextclose.storage.schemas import SCORE_SCHEMA
from nextclose.storage.scores import write_scores
from nextclose.storage.store import Store
from nextclose.storage.symbols import SymbolInfo, by_shard, read_symbols

_SMALLEST_SPLIT = np.log(1.2)  # without a volume to go by, a lesser change is a revised close
_SAME = 2e-4  # two sources' rounding of one price


def update_scores(store: Store) -> int:
    """Bring scores/ up to date, and count the scores written. The caller holds the lock."""
    unscored = read_pending_scores(store)
    # Without their bars, these symbols' scores would be dropped.
    waits = pc.is_in(unscored["symbol"], tables.texts(read_losses(store)))
    waiting, unscored = unscored.filter(waits), unscored.filter(pc.invert(waits))
    if not len(unscored):
        return 0
    infos = read_symbols(store)
    first = tables.month_path("forecasts", pc.min(unscored["since"]).as_py())
    written = 0
    for path in (path for path in store.names("forecasts") if path >= first):
        # A symbol that was lost outright keeps the scores that it has.
        forecasts = tables.narrowed(store.read(path), None, infos)
        since = unscored["since"].take(pc.index_in(forecasts["symbol"], unscored["symbol"]))
        forecasts = forecasts.filter(pc.greater_equal(forecasts["target_date"], since))
        if len(forecasts):
            month, bars = forecasts["target_date"][0].as_py(), _bars_for(store, infos, forecasts)
            forecasts = forecasts.filter(~_of_former_bars(forecasts, infos, bars))
            written += write_scores(store, month, forecasts, score(forecasts, bars))
    replace_pending_scores(store, waiting)
    return written


def score(forecasts: pa.Table, bars: Bars) -> pa.Table:
    """A score for each forecast whose target has a bar, on the forecast's own footing.

    The return is null where the bars give none: across a rebased bar, or without the origin's.
    """
    target = _rows(bars, forecasts, "target_date")
    arrived = target >= 0
    if not arrived.any():
        return SCORE_SCHEMA.empty_table()
    forecasts, target = forecasts.filter(arrived), target[arrived]
    origin = _rows(bars, forecasts, "origin_date")
    known = {f.name: forecasts[f.name].to_numpy() for f in forecasts.schema if f.type == "double"}
    total, plain, change = (
        _over_span(returns, origin, target)
        for returns in (log_returns(bars), log_returns(bars, dividends=False), quoted_returns(bars))
    )
    actual = np.where(forecasts["dividends"].to_numpy(), total, plain)
    shares = _share_ratio(bars, origin, known["origin_close"], known["origin_volume"])
    # A day's sizes are its own, whatever odd bars came before it.
    spans = forecasts["horizon"].to_numpy() > 1
    spread, volume = (
        np.where(spans, _mean_over_span(values, origin, target), values[target])
        for values in (np.log(bars.high / bars.low), bars.volume)
    )
    numbers = {
        "actual_close": known["origin_close"] * np.exp(change),
        "actual_return": actual,
        "actual_range": spread,
        "actual_volume": np.where(np.isnan(actual), np.nan, volume * shares),
        "error": actual - known["forecast_return"],
    }
    numbers |= inside_bounds(known, numbers["actual_close"])
    columns = {name: pa.array(values, from_pandas=True) for name, values in numbers.items()}
    every = [columns[name] if name in columns else forecasts[name] for name in SCORE_SCHEMA.names]
    return pa.table(every, schema=SCORE_SCHEMA)


def _bars_for(store: Store, infos: Mapping[str, SymbolInfo], forecasts: pa.Table) -> Bars:
    spans = forecasts.group_by("symbol").aggregate([("target_date", "min")]).to_pydict()
    due = [
        infos[symbol]
        for symbol, target in zip(spans["symbol"], spans["target_date_min"], strict=True)
        if target <= infos[symbol].last_date
    ]
    start: date = pc.min(forecasts["origin_date"]).as_py()
    end: date = pc.max(forecasts["target_date"]).as_py()
    parts = (read_bars(store, held, start=start, end=end) for held in by_shard(due).values())
    return Bars.concat(parts)


def _of_former_bars(forecasts: pa.Table, infos: Mapping[str, SymbolInfo], bars: Bars) -> Mask:
    """The forecasts made from bars that the store no longer has. Their scores stay as they are.

    After a --replace, the name may stand for another security. A forecast is still this one's if
    the origin's close is the stored one, or its turnover is, which a split leaves as it was.
    """
    symbols = pc.dictionary_encode(forecasts["symbol"].combine_chunks())
    held = [infos[symbol] for symbol in symbols.dictionary.to_pylist()]
    first_dates = pa.array([info.first_date for info in held], pa.date32()).take(symbols.indices)
    times = pa.array([info.replaced_at for info in held], forecasts["issued_at"].type)
    earlier = pc.less_equal(forecasts["issued_at"], times.take(symbols.indices)).fill_null(False)
    origin, target = (_rows(bars, forecasts, name) for name in ("origin_date", "target_date"))
    close, volume = (np.append(values, np.nan)[origin] for values in (bars.close, bars.volume))
    ratio = close / forecasts["origin_close"].to_numpy()
    turnover = (
        ratio * volume / np.where((then := forecasts["origin_volume"].to_numpy()) > 0, then, np.nan)
    )
    is_same = (np.abs(ratio - 1) < _SAME) | (np.abs(turnover - 1) < _SAME)
    too_old = pc.less(forecasts["origin_date"], first_dates).to_numpy()
    return np.asarray(too_old | (earlier.to_numpy() & ~(is_same & (target >= 0))))


def _rows(bars: Bars, forecasts: pa.Table, day: str) -> Index:
    """The row of each forecast's symbol on the day in that column, or -1."""
    owner = pc.index_in(forecasts["symbol"], pa.array(bars.symbols, pa.string()))
    owners, days = owner.fill_null(-1).to_numpy().astype(np.int64), forecasts[day].to_numpy()
    held = keys(bars)
    wanted = (owners << 32) + days.astype("datetime64[D]").view(np.int64)
    at = np.searchsorted(held, wanted)
    return np.where(np.append(held, np.iinfo(np.int64).min)[at] == wanted, at, -1)


def _over_span(values: Array, origin: Index, target: Index) -> Array:
    """The sum over the bars after each origin, up to its target. NaN without the origin's bar."""
    edges = np.column_stack([origin + 1, target + 1]).ravel()
    return np.where(origin >= 0, np.add.reduceat(np.append(values, 0), edges)[::2], np.nan)


def _mean_over_span(values: Array, origin: Index, target: Index) -> Array:
    """As `_over_span`, for the mean of the values that are known."""
    count = _over_span(np.isfinite(values), origin, target)
    return _over_span(np.nan_to_num(values), origin, target) / np.where(count > 0, count, np.nan)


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
