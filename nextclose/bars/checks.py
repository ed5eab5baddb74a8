"""Checks on bars. How a bar is treated depends only on it and on its symbol's earlier bars.

The one exception is a stray date before a symbol's history, which only the next bar can expose.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextclose.arrays import Array, Index, Mask
from nextclose.bars.adjustments import adjusted_rows, adjustments, judge_adjustments
from nextclose.bars.jumps import LARGE, ROUNDING, WINDOW, false_jumps, followers, log_ratio
from nextclose.bars.rows import is_price, keys, repeats, stray_dates, superseded
from nextclose.bars.table import SCHEMA, VALUES, Bars
from nextclose.calendars.trading_days import Calendar

SET_ASIDE = "set aside"
REPAIRED = "repaired"
REJECTED_SCHEMA = pa.schema([*SCHEMA, ("reason", pa.string()), ("action", pa.string())])
_NONE_REJECTED = pa.Table.from_batches([], REJECTED_SCHEMA)

_REACH = 20  # for how many bars after a false jump the old level is remembered

# Rows older than this many kept bars have no effect on how a bar is treated.
LOOKBACK = WINDOW + 2 * _REACH + 10

# tests/bars/test_checks.py holds these limits to faulty bars and to sound ones.
_NEAR_MISS = np.exp(0.002)  # a range that misses the open or close by less is widened
_WIDEST = np.exp(2.9)  # the highest believable ratio of high to low, about 18
_NO_BAR = _EMPTY, _FILLER, _DUPLICATE = "empty row", "holiday filler", "duplicate date"
_STRAY, _DOUBTED = "stray date", "doubted adjustment"
_LONG_HOLE = 10  # trading days without a bar
_INVALID = {"adj_close": "broken adjusted close", "volume": "impossible volume"}


@dataclass(frozen=True)
class CheckedBars:
    """The result of `check_bars`.

    `bars` have unique dates and positive closes, and every other value is valid or NaN.
    `rejected` holds each bar set aside or repaired, as received. `doubted` gives the date and
    the reason for each symbol whose newest real bar was set aside.
    """

    bars: Bars
    rejected: pa.Table
    doubted: dict[str, tuple[date, str]]


@np.errstate(all="ignore")  # received values may be anything
def check_bars(received: Bars, calendar: Calendar) -> CheckedBars:
    """Set aside or repair bad bars. Sound bars come back as they are, uncopied."""
    review = _Review(received)
    _drop_non_bars(review, calendar)
    _blank_invalid_values(review)
    _settle_jumps(review)
    _mend_ranges(review)
    _settle_adjustments(review)
    return review.result()


def as_received(bars: Bars, rejected: pa.Table) -> Bars:
    """Undo `check_bars`. `rejected` must keep the order of rows that share a symbol and date."""
    if not len(rejected):
        return bars
    originals = rejected.select(SCHEMA.names).cast(SCHEMA)
    repaired = Bars.from_arrow(originals.filter(rejected["action"].to_numpy() == REPAIRED))
    untouched = bars.where(~np.isin(keys(bars), keys(repaired.select(bars.symbols))))
    # Rejected rows go first, so that of two rows for one date the same one wins again.
    whole = Bars.from_arrow(pa.concat_tables([originals, untouched.to_arrow()]))
    return whole.select(list(dict.fromkeys((*bars.symbols, *whole.symbols))))


def missing_days(bars: Bars, calendar: Calendar) -> Index:
    """For each symbol, the trading days without a bar between its first and its last."""
    missing = np.zeros(len(bars.symbols), np.intp)
    if len(bars):
        held = np.flatnonzero(bars.counts)
        days = calendar.trading_days(bars.date.min(), bars.date.max())
        first, last = bars.date[bars.starts[held]], bars.date[bars.starts[held + 1] - 1]
        due = np.searchsorted(days, last, "right") - np.searchsorted(days, first)
        present = np.isin(bars.date.view(np.int64), days.view(np.int64))
        missing[held] = due - np.add.reduceat(present, bars.starts[held], dtype=np.intp)
    return missing


def date_notes(checked: CheckedBars, calendar: Calendar) -> list[tuple[str, date, str]]:
    """A note on each stray date and each long hole: its symbol, its last day, and a sentence."""
    bars, rejected = checked.bars, checked.rejected
    stray = "{symbol}: the row dated {date} is far from its other bars, and is set aside."
    strays = rejected.filter(pc.equal(rejected["reason"], _STRAY)).to_pylist() if rejected else []
    notes = [(row["symbol"], row["date"], stray.format_map(row)) for row in strays]
    for row in followers(bars, np.diff(bars.date.view(np.int64)) > _LONG_HOLE):
        symbol, (before, after) = bars.symbol_at(row), bars.date[row - 1 : row + 1]
        if (count := len(calendar.trading_days(before + 1, after - 1))) >= _LONG_HOLE:
            words = f"{symbol} has no bars for {count:,} trading days between {before} and {after}."
            notes.append((symbol, after.item(), words))
    return notes


class _Review:
    """The bars still standing, and what was done to which received row."""

    def __init__(self, received: Bars) -> None:
        self.received = self.bars = received
        self._origin: Index | None = None
        self._findings: dict[int, tuple[str, str]] = {}

    def set_aside(self, rows: Index, reason: str | list[str]) -> None:
        if not rows.size:
            return
        reasons = [reason] * len(rows) if isinstance(reason, str) else reason
        for row, why in zip(self._as_received(rows), reasons, strict=True):
            self._findings[row] = why, SET_ASIDE
        origin = np.arange(len(self.bars)) if self._origin is None else self._origin
        self._origin, self.bars = np.delete(origin, rows), self.bars.without(rows)

    def repair(self, rows: Index, reason: str, **values: float | Array) -> None:
        if not rows.size:
            return
        for row in self._as_received(rows):
            self._findings.setdefault(row, (reason, REPAIRED))
        self.bars = self.bars.with_values(rows, **values)

    def result(self) -> CheckedBars:
        if not self._findings:
            return CheckedBars(self.bars, _NONE_REJECTED, {})
        rows = sorted(self._findings)
        listed = np.zeros(len(self.received), bool)
        listed[rows] = True
        originals = self.received.where(listed)
        reasons, actions = zip(*(self._findings[row] for row in rows), strict=True)
        columns = [*originals.to_arrow().columns, pa.array(reasons), pa.array(actions)]
        rejected = pa.table(columns, schema=REJECTED_SCHEMA)
        return CheckedBars(self.bars, rejected, self._doubted(originals, reasons))

    def _doubted(self, originals: Bars, reasons: tuple[str, ...]) -> dict[str, tuple[date, str]]:
        newest = np.full(len(self.bars.symbols), np.datetime64(date.min, "D"))
        held = self.bars.counts > 0
        newest[held] = self.bars.date[self.bars.starts[1:][held] - 1]
        return {
            originals.symbol_at(row): (originals.date[row].item(), reasons[row])
            for row in np.flatnonzero(originals.date > newest[originals.owner])
            if reasons[row] not in _NO_BAR
        }

    def _as_received(self, rows: Index) -> list[int]:
        return list((rows if self._origin is None else self._origin[rows]).tolist())


def _drop_non_bars(review: _Review, calendar: Calendar) -> None:
    """Set aside rows without a usable close, all but one row of each date, strays and filler."""
    bars = review.bars
    if not _are_positive(bars.close):
        rows = np.flatnonzero(~is_price(bars.close))
        empty = np.isnan(bars.close[rows])
        review.set_aside(rows, np.where(empty, _EMPTY, "close not a positive number").tolist())
    review.set_aside(superseded(review.bars), _DUPLICATE)
    review.set_aside(stray_dates(review.bars), _STRAY)
    idle = repeats(review.bars)
    if idle.size:
        review.set_aside(idle[~calendar.is_trading_day(review.bars.date[idle])], _FILLER)


def _blank_invalid_values(review: _Review) -> None:
    for name in VALUES:
        values: Array = getattr(review.bars, name)
        if name == "close" or _are_positive(values):
            continue
        invalid = np.isinf(values) | (values < 0 if name == "volume" else values <= 0)
        reason = _INVALID.get(name, "open, high or low not a positive number")
        review.repair(np.flatnonzero(invalid), reason, **{name: np.nan})


def _are_positive(values: Array) -> bool:
    return bool(values.min(initial=1) > 0 and values.max(initial=1) < np.inf)


def _is_outside(bars: Bars, prices: Array) -> Mask:
    outside = (prices > bars.high) | (prices < bars.low)
    if (rows := np.flatnonzero(outside)).size:
        price = prices[rows]
        outside[rows] = (price > bars.high[rows] * ROUNDING) | (price * ROUNDING < bars.low[rows])
    return outside


def _settle_jumps(review: _Review) -> None:
    """Set aside each bar that jumps. The next is back at the old level, or confirms the new.

    The old level is that of the last bar that did not jump, whatever became of those between.
    So no decision rests on an earlier decision, and the checks' memory stays short.
    """
    bars = review.bars
    reasons = false_jumps(bars, np.flatnonzero(_is_outside(bars, bars.close)))
    if not reasons:
        return
    jumps = np.array(list(reasons))
    opens_run = np.diff(jumps, prepend=-2) > 1
    anchors = np.maximum.accumulate(np.where(opens_run, jumps - 1, 0))
    aside = ~_is_back(bars, jumps, anchors)
    confirms = aside & ~np.isin(jumps + 1, np.append(jumps, bars.starts))
    after, anchors = jumps[confirms] + 1, anchors[confirms]
    moved = ~_is_back(bars, after, anchors) & ~bars.rebased[after]
    review.repair(after[moved], "new price level", rebased=True)
    review.set_aside(jumps[aside], [reasons[row] for row in jumps[aside]])


def _is_back(bars: Bars, rows: Index, anchors: Index) -> Mask:
    """Whether each row is much nearer to its anchor than to the row before it."""
    near = np.minimum(0.45 * np.abs(log_ratio(bars.close, rows, rows - 1)), LARGE)
    is_near = np.abs(log_ratio(bars.close, rows, anchors)) < near
    return np.asarray(is_near & (rows - anchors <= _REACH))


def _mend_ranges(review: _Review) -> None:
    """Leave low <= open, close <= high wherever they are known."""
    bars = review.bars
    suspect = (bars.high < bars.low) | (bars.high > bars.low * _WIDEST)
    rows = np.flatnonzero(suspect | _is_outside(bars, bars.close) | _is_outside(bars, bars.open))
    if not rows.size:
        return
    first, high, low, close = bars.open[rows], bars.high[rows], bars.low[rows], bars.close[rows]
    lost = (close > high * _NEAR_MISS) | (close * _NEAR_MISS < low)
    bad_open = (first > high * _NEAR_MISS) | (first * _NEAR_MISS < low)
    review.repair(rows[high < low], "high below low", high=np.nan, low=np.nan)
    review.repair(rows[suspect[rows]], "impossibly wide range", high=np.nan, low=np.nan)
    lost, bad_open = lost & ~suspect[rows], bad_open & ~suspect[rows]
    review.repair(rows[lost], "range without the close", open=np.nan, high=np.nan, low=np.nan)
    review.repair(rows[bad_open], "open outside the day's range", open=np.nan)
    # Currencies' closes are sampled apart from their ranges, and often just miss them.
    bars = review.bars
    rows = rows[~lost & ~suspect[rows]]
    first, close = bars.open[rows], bars.close[rows]
    high = np.maximum(bars.high[rows], np.fmax(first, close))
    low = np.minimum(bars.low[rows], np.fmin(first, close))
    review.repair(rows, "range a little too narrow", high=high, low=low)


def _settle_adjustments(review: _Review) -> None:
    """Repair each wrong adjustment, or leave the day's return out.

    A repaired adjusted close continues the one before it. The next is blanked, so that returns
    come from the closes until the source's own take over again, and no other row has to change.
    """
    bars = review.bars
    adjusted = adjusted_rows(bars)
    verdicts = judge_adjustments(bars, adjusted)
    wrong, broken = verdicts.wrong, verdicts.broken
    is_alone = ~np.isin(wrong - 1, np.union1d(wrong, broken)) & ~np.isin(wrong - 2, wrong)
    doubted, wrong = np.union1d(verdicts.doubted, wrong[~is_alone]), wrong[is_alone]
    mended = bars.adj_close[wrong] * np.exp(verdicts.right[is_alone] - adjustments(bars, wrong))
    after = np.setdiff1d(wrong + 1, bars.starts)
    # A blank hides the adjustments on either side of it, which must not become falls.
    hidden = np.intersect1d(adjusted, np.concatenate([after, after + 1, broken + 1]))
    review.repair(wrong, "wrong adjustment", adj_close=mended)
    review.repair(broken, _INVALID["adj_close"], adj_close=np.nan)
    review.repair(np.union1d(doubted, np.setdiff1d(hidden, broken)), _DOUBTED, rebased=True)
    review.repair(after, "after a wrong adjustment", adj_close=np.nan)
