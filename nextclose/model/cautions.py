"""What a model's user must be told, in sentences."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from nextclose.arrays import Array
from nextclose.text import counted, listed

_AT_MINIMUM = 1e-6


def read_suspects(suspects: Mapping[str, str]) -> list[str]:
    """Of the symbols whose skill is too good to be true, each given with its features."""
    if not suspects:
        return []
    ((features, _),) = Counter(suspects.values()).most_common(1)
    return [
        f"The skill on {listed(list(suspects))} is too good to be true. It comes from {features}, "
        "which probably knows something from after that day's close, unless the price is pegged."
    ]


def read_excess(steps: int | None, excess: Array) -> list[str]:
    """Of a descent that has taken a fixed number of steps, unless it has reached the minimum."""
    if not (steps and (excess > _AT_MINIMUM).any()):
        return []
    worst, whose = np.nanmax(excess), " for the symbol that is furthest" * (len(excess) > 1)
    gap = f"{100 * worst:.3g}% above" if worst < 1 else f"{1 + worst:,.1f} times"
    return [
        f"After {counted(steps, 'step')} of descent, the cost is {gap} its minimum{whose}. More "
        "steps, a higher learning_rate or another scaler would come nearer."
    ]
