"""Running sums: what a model could have been fitted on at each day."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import bottleneck as bn
import numpy as np

from nextclose.arrays import Array, Index
from nextclose.linear.moments import DailyMoments, Moments, Rows

_STAGE_CELLS = 1_000_000  # numbers in the sums that are solved together


def running(values: Array, window: int | None) -> Array:
    """Along the last axis, the sum of everything so far, or of the last `window` entries.

    A window is one block's tail plus the next block's head. Nothing is subtracted, so the
    rounding error does not grow with the years.
    """
    length = values.shape[-1]
    if window is None or window >= length:
        return np.asarray(bn.move_sum(values, length, 1))  # four times as fast as cumsum
    sums = np.empty_like(values)
    for at in range(0, length, window):
        head = sums[..., at : at + window]
        values[..., at : at + window].cumsum(axis=-1, out=head)
        if at:
            tails = values[..., at - 1 : at - window : -1].cumsum(axis=-1)[..., ::-1]
            overlap = min(head.shape[-1], window - 1)
            head[..., :overlap] += tails[..., :overlap]
    return sums


def pooled_so_far(daily: DailyMoments, window: int | None, ends: Index) -> Moments:
    """The sums of the days before each of `ends`, which are positive and rise."""
    first = max(0, ends[0] - (window or 1))
    sums = daily.by_day(slice(first, ends[-1]))
    if not window:
        sums[:, :, 0] += daily.total(slice(first)).sums[0]
    sums = running(sums, window)[:, :, _as_slice(ends - 1 - first)]
    rows, days = (running(each, window)[ends - 1] for each in (daily.rows, np.sign(daily.rows)))
    return Moments(sums.transpose(2, 0, 1), rows, days)


def summed_so_far(parts: Iterable[Rows], window: int | None, ends: Index) -> Iterator[Moments]:
    """As `pooled_so_far`, for a few ends, straight from the rows of each batch in turn.

    It keeps the sums between the windows' edges and not of every day, so it suits many features.
    """
    starts = np.maximum(ends - (window or ends), 0)
    edges = np.union1d(starts, ends)
    sums, counts = sums_between(parts, edges)
    rows, days = (np.append(0, each.cumsum()) for each in (counts, counts > 0))
    rows, days = ((each[ends] - each[starts]).astype(float) for each in (rows, days))
    if not starts.any():
        for earlier, later in pairwise(sums):
            later += earlier
    step = max(1, _STAGE_CELLS // sums[0].size)
    for at in range(0, len(ends), step):
        some = slice(at, at + step)
        if starts.any():
            inside = (starts[some, None] <= edges[:-1]) & (edges[1:] <= ends[some, None])
            yield Moments(np.tensordot(inside.astype(float), sums, 1), rows[some], days[some])
        else:
            yield Moments(sums[some], rows[some], days[some])


def sums_between(parts: Iterable[Rows], edges: Index) -> tuple[Array, Index]:
    """The sums from each edge to the next, and each day's number of rows."""
    sums, counts = None, []
    for rows in parts:
        size = len(rows.columns) + 2
        sums = np.zeros((len(edges) - 1, size, size)) if sums is None else sums
        z = rows.part(days=slice(edges[0], edges[-1])).stacked()
        for total, (start, stop) in zip(sums, pairwise(edges - edges[0]), strict=True):
            block = z[:, :, start:stop].reshape(size, -1)
            total += np.dot(block, block.T)
        counts.append(np.count_nonzero(rows.weight, axis=0))
        del rows, z, block  # before the next batch is made
    return np.asarray(sums), np.sum(counts, axis=0)


def symbol_so_far(rows: Rows, window: int | None, ends: Index) -> Moments:
    """The sums of one symbol's rows before each of `ends`, which are positive."""
    z = rows.stacked()[:, 0]
    at = _as_slice(ends - 1)
    sums = np.empty((len(z), len(z), len(ends)))
    for j in range(len(z)):
        sums[j:, j] = running(z[j:] * z[j], window)[:, at]
        sums[j, j + 1 :] = sums[j + 1 :, j]
    counts = running((rows.weight[0] > 0).astype(float), window)[at]
    return Moments(sums.transpose(2, 0, 1), counts, counts)


def _as_slice(positions: Index) -> Index | slice:
    """The same positions; as a slice where they are consecutive, which needs no copy."""
    consecutive = len(positions) > 0 and (np.diff(positions) == 1).all()
    return slice(positions[0], positions[-1] + 1) if consecutive else positions
