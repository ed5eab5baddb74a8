"""The cost's exact minimiser, for thousands of groups at once.

Groups lie along the last axis here, so that each line of Cholesky's method is one array operation.
"""

from contextlib import suppress

import numpy as np

from nextclose.arrays import Array, Mask
from nextclose.linear.cost import Cost
from nextclose.linear.lasso import descend_lasso
from nextclose.linear.moments import Moments

# A feature with less of its variance than this left unexplained depends on the earlier ones.
DEPENDENT_SHARE = 1e-10
_MANY_TERMS = 48  # from about here on, LAPACK on each group is the faster way


def solve(cost: Cost) -> Array:
    """(groups, terms). Dependent features share their effect, as in descent on standard scores."""
    if np.any(cost.lasso):
        return descend_lasso(cost).theta
    lower, dependent = factor(cost)
    theta = lower[-1, :-1].copy()
    for j in reversed(range(len(theta))):
        theta[j] -= np.einsum("pg,pg->g", lower[j + 1 : -1, j], theta[j + 1 :])
        theta[j] *= _reciprocal(lower[j, j])
    if dependent.any():
        theta[:, dependent] = _minimum_norm(cost[dependent]).T
    theta[0] -= cost.intercept_shrinkage
    return theta.T


def square_root(moments: Moments) -> Array:
    """Upper triangular R with RᵀR equal to the sums: (groups, terms + 1, terms + 1)."""
    return factor(Cost(moments))[0].transpose(2, 1, 0)


def factor(cost: Cost) -> tuple[Array, Mask]:
    """Cholesky's factor of the penalised sums, with a zero column for a term that adds nothing.

    Also the groups in which such a term is a feature that varies.
    """
    moments = cost.moments
    sums = moments.sums.transpose(1, 2, 0)
    spread = moments.variance.T * moments.weight
    size, _, groups = sums.shape
    floors = DEPENDENT_SHARE * spread + 1e-14 * sums.diagonal().T
    dependent = np.zeros(groups, bool)
    if size > _MANY_TERMS and (spread[1:] > 0).all():
        with suppress(np.linalg.LinAlgError):
            lower = _factor_each(cost)
            if (floors < lower.diagonal().T ** 2).all():
                return lower, dependent
    lower, is_penalised = np.zeros(sums.shape), cost.penalty.any()
    for j in range(size):
        column = sums[j:, j] - np.einsum("ipg,pg->ig", lower[j:, :j], lower[j, :j])
        pivot, feature = column[0], 0 < j < size - 1
        if feature:
            if is_penalised:
                pivot += cost.l2_diagonal[:, j - 1] * moments.weight
            dependent |= (pivot <= floors[j]) & (spread[j] > 0)
            pivot *= (pivot > floors[j]) & (spread[j] > 0)
        np.multiply(column, _reciprocal(np.sqrt(np.maximum(pivot, 0))), out=lower[j:, j])
    return lower, dependent


def _factor_each(cost: Cost) -> Array:
    """The same factor by LAPACK, which needs every term to add something."""
    sums = cost.moments.sums.copy()
    features = np.arange(1, sums.shape[1] - 1)
    sums[:, features, features] += cost.l2_diagonal * cost.moments.weight[:, None]
    return np.asarray(np.linalg.cholesky(sums.mT).transpose(1, 2, 0))


def _minimum_norm(cost: Cost) -> Array:
    """The solution that is smallest in standard scores, before the prior moves the constant."""
    moments = cost.moments
    mean, scale = moments.mean[:, 1:], _reciprocal(np.sqrt(moments.variance[:, 1:-1]))
    centred = moments.sums[:, 1:, 1:] / moments.weight[:, None, None]
    centred -= mean[:, :, None] * mean[:, None, :]
    correlation = centred[:, :-1, :-1] * scale[:, :, None] * scale[:, None, :]
    correlation += (cost.l2_diagonal * scale**2)[:, :, None] * np.eye(scale.shape[1])
    noise = 1e-14 * (moments.mean_square[:, 1:-1] * scale**2).max(axis=1)
    inverse = np.linalg.pinv(correlation, hermitian=True, rtol=np.maximum(DEPENDENT_SHARE, noise))
    slopes = np.matvec(inverse, centred[:, :-1, -1] * scale) * scale
    return np.column_stack([mean[:, -1] - np.vecdot(slopes, mean[:, :-1]), slopes])


def _reciprocal(values: Array) -> Array:
    return 1.0 / np.where(values > 0, values, np.inf)
