"""The levels of the bounds, in percent, and the names of their columns."""

from collections.abc import Iterable
from numbers import Real

from nextclose.errors import InputError

LEVELS = (80, 95, 99)
TRACKED = (80, 95)  # those that a few hundred days can put to the test


def bound_names(levels: Iterable[float] = LEVELS) -> list[str]:
    """The columns of these levels' bounds, as in lower_80, upper_80, lower_95 and so on."""
    return [f"{side}_{level:.10g}" for level in levels for side in ("lower", "upper")]


def checked_levels(levels: object) -> tuple[float, ...]:
    """The usual levels, and then the others that a caller asks for."""
    several = isinstance(levels, Iterable) and not isinstance(levels, str)
    checked: list[float] = [*LEVELS]
    for level in levels if several else [levels]:  # type: ignore[attr-defined]
        if not (isinstance(level, Real) and 1 < float(level) < 100):
            raise InputError(
                f"A level is {level!r}. Give percentages between 1 and 100, such as 90."
            )
        checked.append(float(level))
    return tuple(dict.fromkeys(checked))
