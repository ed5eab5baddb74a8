"""Merge new bars into stored ones by date, without splicing in a false return."""

from dataclasses import dataclass

import numpy as np

from nextclose.arrays import Array, Days, Index, Mask
from nextclose.bars.basis import Overlap
from nextclose.bars.jumps import LARGE, is_round
from nextclose.bars.rows import is_price, superseded, usable
from nextclose.bars.table import CASH, ROW_FIELDS, VALUES, Bars

_WOBBLE = 5e-6  # identical downloads differ in about the seventh digit
_SEAM_JUMP = 0.15
_SEAM_DRIFT = -1e-3
_LONG_WEEKEND = np.timedelta64(5, "D")
_NOT_AS_STORED = (
    "The new prices do not match the stored ones {apart}, so nothing was merged. If they are "
    "another security's, give them another name with --symbol; if they are right, use a new "
    "--store."
)
_TWO_FILES = (
    "The prices in {1} do not match those in {0} {apart}, so they were not merged. If they are two "
    "securities, name each file after its own, or read each with --symbol."
)


@dataclass(frozen=True)
class Merged:
    """One symbol's bars after a merge, as received: the stored object itself if nothing changed."""

    bars: Bars
    restated: bool = False  # the stored history was moved to another basis
    refused: str | None = None  # why the new bars were not used
    note: str | None = None


@np.errstate(all="ignore")  # received values may be anything
def merge_bars(stored: Bars, incoming: Bars, files: tuple[str, str] | None = None) -> Merged:
    """Merge two versions of one symbol's bars, both as received.

    Incoming values win, but a missing or unusable one erases nothing. `files` are where the two
    come from, if neither is in the store yet.
    """
    if not len(stored) or not len(incoming):
        return Merged(incoming if len(incoming) else stored)
    overlap = Overlap(usable(stored), usable(incoming))
    if not len(overlap.stored) or not len(overlap.incoming) or _agree(overlap):
        return Merged(_overlay(stored, incoming))
    if not overlap.days.size:
        return _join(stored, incoming, overlap)
    if overlap.is_unrelated():
        was, now = overlap.values("close")
        apart = f"({now[-1]:.6g} against {was[-1]:.6g} on {overlap.days[-1]})"
        reason = _TWO_FILES if files else _NOT_AS_STORED
        return Merged(stored, refused=reason.format(*files or (), apart=apart))
    if overlap.is_rescaled():
        return _on_one_basis(stored, incoming, overlap)
    return Merged(_overlay(stored, incoming.where(~np.isin(incoming.date, _spikes(overlap)))))


@np.errstate(all="ignore")
def same_basis(stored: Bars, incoming: Bars) -> bool:
    """Whether one symbol's incoming bars simply continue its stored ones.

    False after a split, a dividend or a restatement, and where the two share no day to tell by.
    True if only the last bar or two were revised, or if either side has no bars.
    """
    old, new = usable(stored), usable(incoming)
    if not len(old) or not len(new):
        return True
    overlap = Overlap(old, new)
    splits = new.date[(new.split > 0) & (new.split != 1)]
    return bool(
        overlap.days.size
        and np.isin(splits, old.date[old.split > 0]).all()
        and (_agree(overlap) or not (overlap.is_unrelated() or overlap.is_rescaled()))
    )


@np.errstate(all="ignore")
def is_next_bar(stored: Bars, incoming: Bars) -> bool:
    """Whether one symbol's only new row, which is later than all stored, is simply appended."""
    if len(incoming) != 1 or not len(stored) or not is_price(stored.close[-1:])[0]:
        return False
    was, now = (bars.adj_close[-1] / bars.close[-1] for bars in (stored, incoming))
    return not np.log(now / was) < _SEAM_DRIFT


def _on_one_basis(old: Bars, new: Bars, overlap: Overlap) -> Merged:
    """Merge versions in different units, on the basis of the one with the newest bar."""
    if overlap.incoming_leads:
        merged, moved, kept = _overlay(overlap.rescale(old, 1), new), "stored", "new"
    else:
        added = new.where(~np.isin(new.date, overlap.days))
        merged, moved, kept = _overlay(old, overlap.rescale(added, -1)), "new", "stored"
    name = "close" if overlap.differs("close") else "adj_close"
    levels = overlap.ratio(name).levels
    note = (
        f"The new {name} is {np.exp(levels[0] or levels[-1]):.6g} times the stored one on the "
        f"same days, so the {moved} bars were put on the basis of the {kept} ones."
    )
    return Merged(merged, restated=moved == "stored", note=note)


def _stands(bars: Bars) -> Mask:
    """One row of each date: the last with a usable close, or else the last."""
    stands = np.ones(len(bars), bool)
    if superseded(bars).size:
        order = np.lexsort((is_price(bars.close), bars.date))
        stands[order[superseded(bars)]] = False
    return stands


def _differ(old: Array, new: Array) -> Mask:
    return np.abs(new - old) > _WOBBLE * np.abs(new)


def _agree(overlap: Overlap) -> bool:
    """Whether the versions share days and have the same closes on them, as they mostly do."""
    columns = (overlap.values(name) for name in ("close", "adj_close"))
    return bool(overlap.days.size) and not any(_differ(*pair).any() for pair in columns)


def _spikes(overlap: Overlap) -> Days:
    """Days whose incoming close is far from both the stored close and the ones around it."""
    old, new = np.log(overlap.values("close"))
    around = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(new, 2, "reflect"), 5), 1)
    spiked = (np.abs(new - around) > LARGE) & (np.abs(old - around) < _SEAM_JUMP)
    return overlap.days.compress(spiked)


def _overlay(old: Bars, new: Bars) -> Bars:
    """`new` laid over `old` on the same basis: `old` itself if that changes nothing."""
    held = np.flatnonzero(_stands(old))
    at = held.take(np.searchsorted(old.date[held], new.date), mode="clip")
    known = old.date[at] == new.date
    rows = np.flatnonzero(known & _stands(new) & is_price(new.close))
    revised = _revise(old, at[rows], new, rows)
    if known.all():
        return revised
    added = new.where(~known)
    places = np.searchsorted(old.date, added.date)
    columns = (np.insert(getattr(revised, n), places, getattr(added, n)) for n in ROW_FIELDS)
    return Bars.of_symbol(old.symbols[0], columns)


def _revise(old: Bars, at: Index, new: Bars, rows: Index) -> Bars:
    """`old` with the usable values of `new`'s `rows` written at `at`, where they differ."""
    revised = old
    was_close = np.where(is_price(old.close[at]), old.close[at], new.close[rows])
    for name in (*VALUES, "split", *CASH):
        was, now = getattr(old, name)[at], getattr(new, name)[rows]
        if name == "adj_close":  # a stored adjusted close follows its revised close
            now = np.where(is_price(now), now, was * (new.close[rows] / was_close))
        differs = is_price(now) & (_differ(was, now) | np.isnan(was))
        if name in CASH:  # a source withdraws a payment by listing 0
            differs |= (now == 0) & (was > 0)
        if differs.any():
            revised = revised.with_values(at[differs], **{name: now[differs]})
    # A mark at an old seam lapses once one source gives the bars on both sides of it.
    rebased = new.rebased[rows] | (old.rebased[at] & (np.diff(at, prepend=-2) > 1))
    return (
        revised.with_values(at, rebased=rebased) if (rebased != old.rebased[at]).any() else revised
    )


def _join(old: Bars, new: Bars, overlap: Overlap) -> Merged:
    """Merge versions that share no day, so that only the seams between them show their bases."""
    merged = _overlay(old, new)
    rows = np.flatnonzero(_stands(merged) & is_price(merged.close))
    is_new = np.isin(merged.date[rows], overlap.incoming.date)
    seams = np.flatnonzero(np.diff(is_new))
    before, after = rows[seams], rows[seams + 1]
    move = np.log(merged.close[after] / merged.close[before])
    apart = merged.date[after] - merged.date[before] > _LONG_WEEKEND
    # A jump that no later bar confirms is left to the checks, which set a false one aside.
    following = rows.take(seams + 2, mode="clip")
    onward = np.log(merged.close[following] / merged.close[after])
    confirmed = (following > after) & (np.abs(onward) < np.abs(move) / 2)
    jumps = (np.abs(move) > _SEAM_JUMP) & (apart | is_round(move)) & confirmed
    # Dividends only ever raise the adjusted close against the close, and by little in a day.
    drift = np.log(merged.adj_close[after] / merged.adj_close[before]) - move
    broken = after[jumps | (drift < _SEAM_DRIFT)]
    if not broken.size:
        return Merged(merged)
    note = (
        "The new bars share no day with the stored ones and may be on another basis, so the "
        f"move into {merged.date[broken[0]]} is not used. A file that covers both sides mends that."
    )
    return Merged(merged.with_values(broken, rebased=True), note=note)
