"""How far a long job has got: a bar in a terminal, and plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, overload

from nextclose.progress import open_bars, progress, progress_log

Item = TypeVar("Item")
Step = TypeVar("Step", bound=Callable[..., Any])

BAR_AFTER = 2.0  # seconds; a shorter job shows nothing
LINE_EVERY = 10.0

_BAR = "{desc} {percentage:3.0f}%|{bar}| {unit}"


@dataclass
class Meter:
    """A job of `total` units, which any thread may advance. Its bar goes when it is closed."""

    label: str
    total: float
    _done: float = 0.0
    _began: float = field(default_factory=time.monotonic)
    _told: float = 0.0  # seconds into the job
    _bar: Any = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def advance(self, units: float = 1, label: str | None = None) -> None:
        """Count work as done. `label` is what the job is busy with now."""
        with self._lock:
            self._done, self.label = self._done + units, label or self.label
            elapsed = time.monotonic() - self._began
            if elapsed < BAR_AFTER or not 0 < self._done < self.total * 0.999:
                return
            share, is_terminal = self._done / self.total, sys.stderr.isatty()
            left = f"about {_duration(elapsed * (1 - share) / share)} left"
            if is_terminal:
                self._draw(share, left)
            if elapsed - self._told >= LINE_EVERY:
                self._told = elapsed
                tell = progress_log.info if is_terminal else progress
                tell(f"{self.label}: {int(100 * share)}% done, {left}")

    def close(self) -> None:
        """Take the bar away for good."""
        with self._lock:
            self.total = 0
            if self._bar is not None:
                open_bars.pop(id(self)).close()
                self._bar = None

    def _draw(self, share: float, left: str) -> None:
        if self._bar is None:
            from tqdm import tqdm

            self._bar = open_bars[id(self)] = tqdm(
                total=1, initial=share, desc=self.label, unit=left, bar_format=_BAR, leave=False
            )
        self._bar.desc, self._bar.n, self._bar.unit = self.label, share, left
        self._bar.refresh()


@dataclass(frozen=True)
class Counted(Sequence[Item]):
    """Items that report each one as a loop leaves it behind."""

    items: Sequence[Item]
    on_done: Callable[[], None]

    def __len__(self) -> int:
        return len(self.items)

    @overload
    def __getitem__(self, at: int) -> Item: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Item]: ...
    def __getitem__(self, at: int | slice) -> Item | Sequence[Item]:
        return self.items[at]

    def __iter__(self) -> Iterator[Item]:
        for item in self.items:
            yield item
            self.on_done()


def effort(passes: float) -> Callable[[Step], Step]:
    """Mark a step as taking about as long as so many plain passes over the bars."""

    def mark(step: Step) -> Step:
        vars(step)["effort"] = passes
        return step

    return mark


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
