"""The one place that reads the time."""

import os
from datetime import UTC, datetime

from nextclose.errors import InputError


def now() -> datetime:
    """The time in UTC. NEXTCLOSE_NOW replaces the clock; without an offset it is read as UTC."""
    fixed = os.environ.get("NEXTCLOSE_NOW")
    if not fixed:
        return datetime.now(UTC)
    try:
        moment = datetime.fromisoformat(fixed)
    except ValueError:
        raise InputError(
            f"NEXTCLOSE_NOW is {fixed!r}. Give an ISO time, such as 2024-03-08T22:00:00Z."
        ) from None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
