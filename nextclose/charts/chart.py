"""The description of a chart."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nextclose.text import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, RED, SKY = COLOURS = (
    *("#0072b2", "#e69f00", "#009e73"),
    *("#cc79a7", "#d55e00", "#56b4e9"),
)
INK, GREY = "#22303c", "#7b8794"

MOST_POINTS = 5_000
MOST_LABELS = 30

Values = Any  # one dimension of numbers or of datetime64


@dataclass(frozen=True)
class Axis:
    """`labels` name the positions 0, 1, 2 and so on; on the y axis they run downwards.

    The axis reaches at least to the values in `covers`, and has a dotted line at each of `guides`.
    """

    title: str = ""
    labels: Sequence[str] = ()
    guides: Sequence[float] = ()
    covers: Sequence[float] = ()
    log: bool = False


@dataclass(frozen=True, eq=False)
class Mark:
    """A band fills from `low` to `high`, and dots and bars have whiskers there.

    Those, and bars, run along the y axis, unless that has labels. A mark with a name is in the
    legend.
    """

    kind: Literal["line", "dashes", "dots", "cloud", "bars", "band"]
    x: Values
    y: Values = None
    name: str = ""
    colour: str = BLUE
    low: Values = None
    high: Values = None


@dataclass(frozen=True, eq=False)
class Chart:
    """`note` says in plain words how to read it. A `wide` one takes a whole row."""

    title: str
    note: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    wide: bool = False


def named_axis(names: Iterable[object], title: str = "") -> Axis:
    """Long names are broken into lines, so that they leave room on a phone."""
    # A vertical tab is a place to break, and no printable name has one.
    breakable = (printable(str(name)).replace("(", "(\v") for name in names)
    lines = (textwrap.wrap(name, 28, max_lines=3, replace_whitespace=False) for name in breakable)
    return Axis(title, tuple("\n".join(each).replace("\v", "") for each in lines))


def colour_of(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def thinned(count: int, most: int = MOST_POINTS) -> np.ndarray:
    """Evenly spaced positions, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
