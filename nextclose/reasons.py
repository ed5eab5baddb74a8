"""Why a symbol has no forecast: a code for programs, and a sentence for people."""

from datetime import date
from typing import Literal, NamedTuple

ReasonCode = Literal[
    "stale",
    "doubted",
    "stopped_trading",
    "expired_series",
    "short_history",
    "no_fit",
    "missing_feature",
    "implausible",
    "not_stored",
    "retired",
    "lost_bars",
]

# With these, the day gets its forecast after all once its bar is stored.
AWAITING_A_BAR: tuple[ReasonCode, ...] = ("stale", "doubted")


class Reason(NamedTuple):
    """The `reason_code` and the `reason` of a row in skipped/."""

    code: ReasonCode
    text: str

    def __str__(self) -> str:
        return self.text


def stale(last_date: date, due: date, cause: str | None = None) -> Reason:
    """The reason for a symbol that lacks the bar of the day `due`."""
    text = f"stale: the last bar is from {last_date}, and {due} is needed"
    return Reason("stale", f"{text} ({cause})" if cause else text)
