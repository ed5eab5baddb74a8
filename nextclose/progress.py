"""Lines that tell a person what a run is doing."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from nextclose.text import by_reason, counted, printable

_MOST_REASONS = 20  # about a screenful

# A flow adds a handler that sends these lines to the Prefect UI.
progress_log = logging.getLogger(__name__)
progress_log.setLevel(logging.INFO)
progress_log.propagate = False
progress_log.addHandler(logging.NullHandler())  # or Python would print each warning again

open_bars: dict[int, Any] = {}  # the progress bars that the terminal shows


def progress(message: str, level: int = logging.INFO) -> None:
    """Write one plain line to standard error and, within a flow, to the run's log."""
    line = printable(message)
    if bars := [*open_bars.values()]:
        bars[0].write(line, sys.stderr)  # which draws them all again below it
    else:
        sys.stderr.write(f"{line}\n")
    progress_log.log(level, line)


def caution(message: str) -> None:
    """As `progress`, for what went wrong or is in doubt. The run's log marks it as a warning."""
    progress(message, logging.WARNING)


def tell_reasons(what: str, reasons: Iterable[tuple[str, str]]) -> None:
    """Tell each reason once, with its symbols. `reasons` are pairs of a symbol and a reason."""
    symbols = by_reason((symbol, reason.rstrip(".")) for symbol, reason in reasons)
    for reason, named in list(symbols.items())[:_MOST_REASONS]:
        caution(f"{what} for {named}: {reason}.")
    if len(symbols) > _MOST_REASONS:
        caution(f"... and {counted(len(symbols) - _MOST_REASONS, 'more reason')}.")
