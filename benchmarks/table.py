"""The rows of the Markdown table, and the check that two answers agree."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import Failed
from benchmarks.timing import Timing

_COLUMNS = ("Job", "nextclose", "Beside", "Its figure", "Ratio", "Peak memory")


class Row(NamedTuple):
    """One run's result. `wording` has a place for the ratio, if there is one."""

    job: str
    ours: str
    beside: str = ""
    theirs: str = ""
    ratio: float = 0.0
    wording: str = ""
    peaks: str = ""
    seconds: float = 0.0


def header() -> str:
    return f"{_line(*_COLUMNS)}\n{'|---' * len(_COLUMNS)}|"


def median_line(runs: Sequence[Row]) -> str:
    """The run with the median ratio, and the range of all the ratios."""
    ordered = sorted(runs, key=lambda run: (run.ratio, run.seconds))
    row = ordered[len(ordered) // 2]
    low, middle, high = (_ratio(run.ratio) for run in (ordered[0], row, ordered[-1]))
    spread = f" ({low} to {high})" if low != high else ""
    ratio = row.wording.format(middle) + spread
    return _line(row.job, row.ours, row.beside, row.theirs, ratio, row.peaks)


def faster(job: str, ours: Timing, name: str, other: Timing) -> Row:
    return _pair(job, ours, name, other, other.seconds / ours.seconds, "{} times as fast")


def within(job: str, ours: Timing, name: str, other: Timing) -> Row:
    return _pair(job, ours, name, other, ours.seconds / other.seconds, "{} times the time")


def added_memory(job: str, ours: Timing, name: str, other: Timing) -> Row:
    mine, theirs = (timing.peak - timing.before for timing in (ours, other))
    return Row(job, _bytes(mine), name, _bytes(theirs), mine / theirs, "{} times as much")


def size(job: str, count: float) -> Row:
    return Row(job, _bytes(count))


def alone(job: str, ours: Timing) -> Row:
    return Row(job, _seconds(ours), peaks=_peaks(ours), seconds=ours.seconds)


def agree(found: Any, expected: Any, atol: float, rtol: float = 0.0) -> None:
    if np.shape(found) != np.shape(expected):
        raise Failed(f"The answers differ in shape: {np.shape(found)}, {np.shape(expected)}.")
    if not np.allclose(found, expected, rtol=rtol, atol=atol):
        raise Failed(f"The answers differ by {np.max(np.abs(np.subtract(found, expected))):.2g}.")


def forecasts_agree(ours: Timing, theirs: Timing, atol: float) -> None:
    """Answers are columns: "forecast", and its key. The peer may have forecast only a sample."""
    mine, other = pd.DataFrame(ours.answer), pd.DataFrame(theirs.answer)
    both = mine.merge(other, on=[name for name in other if name != "forecast"])
    if len(both) < max(1, 0.95 * len(other)):
        raise Failed(f"nextclose has only {len(both):,} of the peer's {len(other):,} forecasts.")
    agree(both["forecast_x"], both["forecast_y"], atol)


def _pair(job: str, ours: Timing, name: str, other: Timing, ratio: float, wording: str) -> Row:
    return Row(job, _seconds(ours), name, _seconds(other), ratio, wording, _peaks(ours, other))


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _ratio(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.1f}" if ratio >= 3 else f"{ratio:.2f}"


def _seconds(timing: Timing) -> str:
    seconds = timing.seconds
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.2f} s" if seconds < 100 else f"{seconds:,.0f} s"


def _bytes(size: float) -> str:
    if size < 1e5:
        return f"{size:,.0f} bytes"
    return f"{size / 1e6:.1f} MB" if size < 1e8 else f"{size / 1e9:.2f} GB"


def _peaks(*timings: Timing) -> str:
    return " / ".join(_bytes(timing.peak) for timing in timings)
