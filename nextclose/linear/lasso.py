"""The lasso and the elastic net, by proximal gradient descent on the sums."""

import numpy as np

from nextclose.arrays import Array
from nextclose.linear.cost import Cost
from nextclose.linear.descent import TOLERANCE, Descent, shrunk, steepest_slope

MOST_STEPS = 500
_DAMPING = 1e-12  # on the diagonal, for features that depend on each other


def descend_lasso(cost: Cost, max_steps: int | None = None) -> Descent:
    """Minimise the cost from θ = 0, in standard scores, for every group at once.

    Each proximal step chooses the features and their signs. It is followed by a move to the lowest
    cost that those allow, so that a few steps suffice however the features are correlated.
    """
    mean, deviation = cost.moments.mean, np.sqrt(cost.moments.variance)
    scale = np.divide(1, deviation[:, 1:-1], np.zeros_like(mean[:, 1:-1]), where=cost.free[:, 1:])
    gram = cost.gram[:, 1:, 1:] - mean[:, 1:-1, None] * mean[:, None, 1:-1]
    gram *= scale[:, :, None] * scale[:, None, :]
    cross = (cost.cross[:, 1:] - mean[:, 1:-1] * cost.cross[:, :1]) * scale
    weights, slopes = cost.l1_weights[:, 1:] * scale, np.zeros_like(cross)
    # No eigenvalue is above a row's absolute sum, so this rate is safe.
    rate = 1 / np.maximum(np.abs(gram).sum(axis=2).max(axis=1, initial=0), 1)[:, None]
    steps, moving, costs = np.zeros(len(cross), np.intp), np.arange(len(cross)), []
    theta = np.zeros_like(cost.cross)
    while True:
        costs.append(cost.value(theta, cost.gradient(theta)))
        gradient = np.matvec(gram[moving], slopes[moving]) - cross[moving]
        slope = steepest_slope(slopes[moving], gradient, weights[moving])
        goes_on = (slope > TOLERANCE * deviation[moving, -1:]).any(axis=1) | (len(costs) == 1)
        moving, gradient = moving[goes_on], gradient[goes_on]
        if not len(moving) or len(costs) > (max_steps or MOST_STEPS):
            break
        tried = shrunk(slopes[moving] - rate[moving] * gradient, (rate * weights)[moving])
        slopes[moving] = _lowest_with_signs(tried, gram[moving], cross[moving], weights[moving])
        steps[moving] += 1
        theta[:, 1:] = slopes * scale
        theta[:, 0] = cost.cross[:, 0] - np.vecdot(theta[:, 1:], mean[:, 1:-1])
    converged, never = ~np.isin(np.arange(len(theta)), moving), np.zeros(len(theta), bool)
    return Descent(theta, steps, converged, never, np.arange(len(costs)), np.column_stack(costs))


def _lowest_with_signs(slopes: Array, gram: Array, cross: Array, weights: Array) -> Array:
    """Go to the minimum over the features in use. One that reaches zero on the way drops out."""
    going, identity = np.arange(len(slopes)), np.eye(slopes.shape[1])
    while len(going):
        now, own = slopes[going], gram[going]
        signs, used = np.sign(now), now != 0
        downhill = (cross[going] - np.matvec(own, now) - weights[going] * signs) * used
        curvature = np.where(used[:, :, None] & used[:, None, :], own, identity)
        move = np.linalg.solve(curvature + _DAMPING * identity, downhill[..., None])[..., 0]
        reach = np.divide(-now, move, np.full_like(now, np.inf), where=move * signs < 0)
        share = reach.min(axis=1, initial=1, keepdims=True)
        slopes[going] = np.where(reach <= share, 0, now + share * move)
        going = going[share[:, 0] < 1]
    return slopes
