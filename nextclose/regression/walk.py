"""Running sums: what a model could have been fitted on at each day."""

from collections.abc import Iterator

import numpy as np

from nextclose.arrays import Array, Index
from nextclose.regression.moments import Moments, Rows


def running(values: Array, window: int | None) -> Array:
    """Along the last axis, the sum of everything so far, or of the last `window` entries.

    A window is one block's tail plus the next block's head. Nothing is subtracted, so the
    rounding error does not grow with the years.
    """
    length = values.shape[-1]
    if window is None or window >= length:
        return values.cumsum(axis=-1)
    sums = np.empty_like(values)
    for at in range(0, length, window):
        head = sums[..., at : at + window]
        values[..., at : at + window].cumsum(axis=-1, out=head)
        if at:
            tails = values[..., at - 1 : at - window : -1].cumsum(axis=-1)[..., ::-1]
            overlap = min(head.shape[-1], window - 1)
            head[..., :overlap] += tails[..., :overlap]
    return sums


def pooled_so_far(daily: Moments, window: int | None, ends: Index) -> Iterator[Moments]:
    """The sums of the days before each of `ends`, which are positive, a few hundred at a time."""
    sums = running(daily.sums.transpose(1, 2, 0), window).transpose(2, 0, 1)
    so_far = Moments(sums, running(daily.rows, window), running(daily.days, window))
    for at in range(0, len(ends), 512):
        part = so_far[ends[at : at + 512] - 1]
        by_group_last = np.ascontiguousarray(part.sums.transpose(1, 2, 0))
        yield Moments(by_group_last.transpose(2, 0, 1), part.rows, part.days)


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
