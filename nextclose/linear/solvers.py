"""The ways to minimise the cost. A new solver is a function, and an entry in SOLVERS."""

from collections.abc import Callable

import numpy as np

from nextclose.arrays import Array
from nextclose.linear.cost import Cost
from nextclose.linear.descent import Descent, descend
from nextclose.linear.exact import solve
from nextclose.linear.lasso import descend_lasso

# From the cost, the learning rate and the most steps, to the coefficients, (groups, terms).
# One that takes steps gives a Descent instead, which also says whether each group converged.
Solver = Callable[[Cost, float | None, int | None], Array | Descent]


def _by_descent(cost: Cost, learning_rate: float | None, max_steps: int | None) -> Descent:
    if np.any(cost.lasso) and not learning_rate:
        return descend_lasso(cost, max_steps)
    return descend(cost, learning_rate, max_steps)


SOLVERS: dict[str, Solver] = {
    "descent": _by_descent,
    "exact": lambda cost, learning_rate, max_steps: solve(cost),
}
