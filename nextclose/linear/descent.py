"""Gradient descent on the sums, for every group at once."""

from dataclasses import dataclass

import numpy as np

from nextclose.arrays import Array, Index, Mask
from nextclose.linear.cost import Cost

# Converged means that no feature explains more of the residual than this, in standard deviations
# of the target. Rounding sets a floor for a target that is large beside its spread.
TOLERANCE = 1e-11
ROUNDING = 1e-13

ACCELERATED_STEPS = 2_000
PLAIN_STEPS = 100_000


@dataclass(frozen=True, eq=False)
class Descent:
    """`costs` is (groups, records), at the steps `recorded`: all of the first 200, then fewer."""

    theta: Array
    steps: Index
    converged: Mask
    diverged: Mask
    recorded: Index
    costs: Array


@np.errstate(over="ignore", invalid="ignore")  # as a diverging descent may
def descend(
    cost: Cost, learning_rate: float | None = None, max_steps: int | None = None, stop: bool = True
) -> Descent:
    """Minimise the cost from θ = 0. A group ends if it diverges, or with `stop` if it converges.

    With a learning rate, θ moves by that times the gradient, and a lasso then draws it towards
    zero. Without, the step and the momentum are the best ones for a quadratic cost: the method of
    conjugate gradients.
    """
    limit = max_steps or (PLAIN_STEPS if learning_rate else ACCELERATED_STEPS)
    theta = np.zeros_like(cost.cross)
    direction, steps = np.zeros_like(theta), np.zeros(len(theta), np.intp)
    allowed = _allowed_slope(cost)
    history: dict[int, Array] = {}
    for step in range(limit + 1):
        gradient = cost.gradient(theta)
        value = cost.value(theta, gradient)
        first = history.setdefault(0, value)
        slope = steepest_slope(theta, _centred(cost, gradient), cost.l1_weights)
        converged = (slope <= allowed).all(axis=1)
        diverged = ~(value <= 10 * first)
        moving = ~(converged & stop | diverged)
        last = step == limit or not moving.any()
        if last or step % (1 + step // 200) ** 2 == 0:
            history[step] = value
        if last:
            break
        if learning_rate:
            rate = learning_rate * moving[:, None]
            theta = shrunk(theta - rate * gradient, rate * cost.l1_weights)
        else:
            direction = _accelerated_step(cost, gradient, direction) * moving[:, None]
            theta += direction
        steps += moving
    costs = np.column_stack(list(history.values()))
    return Descent(theta, steps, converged & ~diverged, diverged, np.array(list(history)), costs)


def descend_at_once(cost: Cost, learning_rate: float, steps: int) -> Array:
    """θ after so many plain steps, from their geometric series. NaN where they diverge."""
    curvature, axes = np.linalg.eigh(cost.gram)
    shrink = np.maximum(learning_rate * curvature, 1e-300)
    with np.errstate(all="ignore"):
        done = np.where(
            shrink < 0.5, -np.expm1(steps * np.log1p(-shrink)), 1 - (1 - shrink) ** steps
        )
        along = np.where(shrink < 2, learning_rate * done / shrink, np.nan)
    return np.asarray(np.matvec(axes, along * np.matvec(axes.mT, cost.cross)))


def shrunk(values: Array, by: Array) -> Array:
    """Moved towards zero, and no further: the lasso's proximal step."""
    return np.asarray(values - np.clip(values, -by, by))


def steepest_slope(theta: Array, gradient: Array, l1_weights: Array) -> Array:
    """How steeply the cost falls along each term. At zero, a lasso takes off up to its weight."""
    slope = np.where(
        theta == 0, shrunk(gradient, l1_weights), gradient + l1_weights * np.sign(theta)
    )
    return np.abs(slope)


def largest_safe_rate(cost: Cost) -> Array:
    """Plain descent converges at this learning rate, and diverges beyond twice it: (groups,)."""
    return np.asarray(1 / np.maximum(np.linalg.eigvalsh(cost.gram)[:, -1], np.finfo(float).tiny))


def _accelerated_step(cost: Cost, gradient: Array, previous: Array) -> Array:
    """Downhill, with the momentum that undoes none of the last step, to the lowest cost."""
    bent = np.matvec(cost.gram, previous)
    momentum = _quotient(np.vecdot(gradient, bent), np.vecdot(previous, bent))
    direction = momentum[:, None] * previous - gradient
    curvature = np.vecdot(direction, np.matvec(cost.gram, direction))
    return np.asarray(_quotient(-np.vecdot(gradient, direction), curvature)[:, None] * direction)


def _centred(cost: Cost, gradient: Array) -> Array:
    """The gradient that centred features would have, so that the test is alike for all scalers."""
    centred = (gradient - cost.moments.mean[:, :-1] * gradient[:, :1]) * cost.free
    centred[:, 0] = gradient[:, 0]
    return centred


def _allowed_slope(cost: Cost) -> Array:
    deviation, size = np.sqrt(cost.moments.variance), np.sqrt(cost.moments.mean_square)
    deviation[:, 0] = 1.0
    deviation[:, 1:-1] = np.sqrt(cost.moments.variance[:, 1:-1] + cost.l2_diagonal)
    return deviation[:, :-1] * np.maximum(TOLERANCE * deviation[:, -1:], ROUNDING * size[:, -1:])


def _quotient(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
