"""Lines that tell a person what a run is doing."""

import logging
import sys
from collections.abc import Iterable

from nextclose.text import by_reason, counted, printable

_MOST_REASONS = 20  # about a screenful

# A flow adds a handler that sends these lines to the Prefect UI.
progress_log = logging.getLogger(__name__)
progress_log.setLevel(logging.INFO)
progress_log.propagate = False


def progress(message: str) -> None:
    """Write one plain line to standard error and, within a flow, to the run's log."""
    line = printable(message)
    sys.stderr.write(f"{line}\n")
    progress_log.info(line)


def tell_reasons(what: str, reasons: Iterable[tuple[str, str]]) -> None:
    """Tell each reason once, with its symbols. `reasons` are pairs of a symbol and a reason."""
    symbols = by_reason((symbol, reason.rstrip(".")) for symbol, reason in reasons)
    for reason, named in list(symbols.items())[:_MOST_REASONS]:
        progress(f"{what} for {named}: {reason}.")
    if len(symbols) > _MOST_REASONS:
        progress(f"... and {counted(len(symbols) - _MOST_REASONS, 'more reason')}.")
