"""Charts drawn by matplotlib, which loads only when one is."""

import io
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nextclose.charts.chart import Axis, Chart, Mark
from nextclose.charts.colours import GREY, INK
from nextclose.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_WIDTH, _ROW_HEIGHT = 11.0, 3.4  # in inches
_STYLES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.4},
    "dashes": {"linewidth": 1.2, "linestyle": "--"},
    "dots": {"linestyle": "", "marker": "o", "markersize": 5},
    "cloud": {"linestyle": "", "marker": "o", "markersize": 3, "alpha": 0.5, "markeredgewidth": 0},
}


def figure(charts: Sequence[Chart]) -> "Figure":
    """One pyplot figure, with two charts to a row."""
    from matplotlib import pyplot

    rows: list[list[int]] = []
    for number, chart in enumerate(charts):
        if rows and not (chart.wide or charts[rows[-1][0]].wide) and len(set(rows[-1])) == 1:
            rows[-1][1] = number
        else:
            rows.append([number, number])
    height = _ROW_HEIGHT * len(rows)
    whole, axes = pyplot.subplot_mosaic(rows, figsize=(_WIDTH, height), layout="constrained")  # type: ignore[arg-type]
    for number, chart in enumerate(charts):
        _draw(chart, axes[number])
    return whole


def picture(chart: Chart) -> bytes:
    """A chart as a PNG, made without pyplot and so without a window."""
    from matplotlib.figure import Figure

    whole, file = Figure((7, 3.8)), io.BytesIO()
    _draw(chart, whole.add_axes((0.13, 0.13, 0.85, 0.78)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        whole.savefig(file, format="png", dpi=120)
    return file.getvalue()


def _draw(chart: Chart, axes: "Axes") -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    drawn = [(_mark(mark, axes, bool(chart.y.labels)), mark.name) for mark in chart.marks]
    if named := [(handle, _literal(name)) for handle, name in drawn if name]:
        axes.legend(*zip(*named, strict=True), frameon=False, fontsize=8, ncols=3)
    axes.set_title(_literal(chart.title), loc="left", color=INK, fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x" if chart.y.labels else "y", color=GREY, alpha=0.2)
    axes.set_axisbelow(True)
    axes.tick_params(labelsize=8)
    _axis(chart.x, axes, "x")
    _axis(chart.y, axes, "y")
    if chart.y.labels:
        axes.set_ylim(len(chart.y.labels) - 0.5, -0.5)
    kind = np.asarray(chart.marks[0].x).dtype.kind
    if not chart.x.labels and kind != "M":
        axes.locator_params("x", nbins=6, integer=kind == "i")
    if kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _axis(axis: Axis, axes: "Axes", side: str) -> None:
    own, rule = (axes.xaxis, axes.axvline) if side == "x" else (axes.yaxis, axes.axhline)
    own.set_label_text(_literal(axis.title), fontsize=9)
    if axis.labels:
        own.set_ticks(range(len(axis.labels)), list(map(_literal, axis.labels)))
    if axis.log:
        axes.set(**{f"{side}scale": "log"})
    for value in axis.guides:
        rule(value, color=GREY, linewidth=1, linestyle=":")
    for value in axis.covers:
        rule(value, linewidth=0)


def _mark(mark: Mark, axes: "Axes", across: bool) -> Any:
    if mark.kind == "band":
        return axes.fill_between(mark.x, mark.low, mark.high, color=mark.colour, alpha=0.16, lw=0)
    places, values = (mark.y, mark.x) if across else (mark.x, mark.y)
    if mark.kind == "bars":
        handle: Any = (axes.barh if across else axes.bar)(places, values, 0.6, color=mark.colour)
    else:
        (handle,) = axes.plot(mark.x, mark.y, color=mark.colour, **_STYLES[mark.kind])
    if mark.low is not None:
        colour = INK if mark.kind == "bars" else mark.colour
        (axes.hlines if across else axes.vlines)(places, mark.low, mark.high, colour, lw=1.2)
    return handle


def _literal(text: str) -> str:
    """Escape dollar signs, between which matplotlib would read a formula."""
    return printable(text).replace("$", r"\$")
