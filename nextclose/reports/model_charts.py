"""The charts of a trained model: its coefficients, its descent, and a forecast's parts."""

from functools import lru_cache

import numpy as np

from nextclose.arrays import Array
from nextclose.charts.chart import Axis, Chart, Mark, named_axis, thinned
from nextclose.charts.colours import GREY, INK
from nextclose.model.contributions import Contributions
from nextclose.model.fitted import Model
from nextclose.model.regressions import in_money
from nextclose.text import number

_STEP = {
    "standard": ("one standard deviation", "its mean"),
    "mean": ("its whole range", "its mean"),
    "minmax": ("its whole range", "its lowest"),
    "none": ("one unit", "zero"),
}
_COST_POINTS = 200
# What effects are multiplied by and called, by whether the model forecasts money
_UNITS = {True: (1.0, "price"), False: (1e4, "basis points")}


def coefficients_chart(model: Model, symbol: str, margins: Array | None) -> Chart:
    """Chart the coefficients. `margins` are their intervals' half-widths, in raw units."""
    factor, unit = _UNITS[in_money(model.settings)]
    fit, group = model.price, model.group_of(symbol)
    settings, values = model.settings, factor * fit.theta[group, 1:]
    note = f"What the forecast gains when a feature rises by {_STEP[settings.scaler][0]}."
    low = high = None
    if margins is not None:
        reach = factor * margins * fit.scaler.spread[group]
        low, high = values - reach, values + reach
        note += " A 95% interval that crosses zero is no evidence of an effect."
        if settings.select:
            note += " After selection they are too narrow."
    if model.is_pool:
        note += f" All {len(model.symbols):,} symbols of the pool share these."
    mark = Mark("dots", values, np.arange(len(values)), low=low, high=high)
    x = Axis(f"Effect ({unit})", guides=(0,))
    return Chart("Coefficients", note, x, _feature_axis(model), [mark])


def contributions_chart(model: Model, shares: Contributions) -> Chart:
    """Chart each feature's contribution to a symbol's forecast."""
    factor, unit = _UNITS[in_money(model.settings)]
    parts, centre = factor * shares.parts, _STEP[model.settings.scaler][1]
    base, count = factor * shares.base, len(parts)
    note = f"With every feature at {centre}, the forecast would be the base"
    marks, y = [Mark("bars", parts, np.arange(count))], _feature_axis(model)
    if in_money(model.settings):
        start, end = (number(value, ".6g") for value in (base, base + parts.sum()))
        note += f", {start}. The bars add to it, and give {end}."
    else:
        note += ". The features add to that. 100 basis points are 1%."
        y = Axis(labels=(*y.labels, "Base", "Forecast"))
        marks.append(Mark("bars", np.array([base]), np.array([count]), colour=GREY))
        total = np.array([base + parts.sum()])
        marks.append(Mark("bars", total, np.array([count + 1]), colour=INK))
    x = Axis(f"Share ({unit})", guides=(0,))
    return Chart("Each feature's share of the forecast", note, x, y, marks)


def descent_chart(model: Model, symbol: str) -> Chart | None:
    """Chart the cost at each step of gradient descent. The exact solver has no chart."""
    descent, group = model.price.descent, model.group_of(symbol)
    if descent is None or not descent.costs[group, 0] > 0:
        return None
    steps = int(descent.steps[group])
    shown = thinned(int(np.searchsorted(descent.recorded, steps)) + 1, _COST_POINTS)
    costs = 100 * descent.costs[group, shown] / descent.costs[group, 0]
    return Chart(
        "Gradient descent",
        "The cost on the training rows, from coefficients of zero. "
        f"It {'stopped' if model.settings.steps else 'settled'} at step {steps:,}. "
        "A lower cost here is no sign of skill.",
        Axis("Step"),
        Axis("Cost (% of the first)", log=bool(0 < costs[-1] < 1)),
        [Mark("line", np.minimum(descent.recorded[shown], steps), costs)],
    )


@lru_cache(maxsize=16)  # a report needs it twice for each symbol
def _feature_axis(model: Model) -> Axis:
    return named_axis(model.features)
