"""The stopwatch. It needs only the standard library, so it runs in every peer's environment.

`python -m benchmarks.timing RESULT COMMAND...` times a whole process. On Linux a process inherits
its parent's peak memory, so a parent as small as this one has to start it.
"""

import pickle
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

RUNS = 5
ENOUGH_SECONDS = 3.0


class Timing(NamedTuple):
    seconds: float
    peak: float  # bytes resident in the whole process
    answer: Any = None
    before: float = 0.0  # the peak before the work began: imports and input

    def scaled(self, factor: float) -> "Timing":
        return self._replace(seconds=self.seconds * factor)

    def less(self, other: "Timing") -> "Timing":
        return self._replace(seconds=self.seconds - other.seconds)


def timed(work: Callable[[], Any], answer: Callable[[Any], Any] = lambda result: result) -> Timing:
    """The best of a few runs, and at least one after a warm-up. `answer` is not timed."""
    seconds: list[float] = []
    before = _peak(resource.RUSAGE_SELF)
    while len(seconds) < 2 or (len(seconds) < RUNS and sum(seconds) < ENOUGH_SECONDS):
        result = None  # or the last run's result would count towards this one's memory
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return Timing(min(seconds), _peak(resource.RUSAGE_SELF), answer(result), before)


def _peak(who: int) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(result: str, *command: str) -> int:
    began = time.perf_counter()
    status = subprocess.call(command)
    measured = time.perf_counter() - began, _peak(resource.RUSAGE_CHILDREN)
    Path(result).write_bytes(pickle.dumps(measured))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
