"""The cost that both solvers minimise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextclose.arrays import Array, Mask
from nextclose.linear.moments import Moments


@dataclass(frozen=True, eq=False)
class Cost:
    """Half of: the weighted mean squared error, plus ridge times Σ varianceⱼ θⱼ² over features.

    `prior` acts like that many days on which the target was 0 whatever the features. It adds
    prior / days to the ridge, and draws the target's mean towards 0, so it fades as days gather.
    On those days a feature varied by at least its `usual_spread`, so that one which has hardly
    varied yet cannot get a huge coefficient.

    `lasso` times Σ deviationⱼ |θⱼ| is added whole. It and `ridge` may differ by group.
    """

    moments: Moments
    ridge: Array | float = 0.0
    prior: float = 0.0
    usual_spread: Array | float = 0.0  # broadcasts to (groups, features)
    lasso: Array | float = 0.0

    def __getitem__(self, groups: slice | Mask) -> "Cost":
        spread = np.broadcast_to(self.usual_spread, self.moments.variance[:, 1:-1].shape)
        ridge, lasso = (np.broadcast_to(v, len(spread))[groups] for v in (self.ridge, self.lasso))
        return Cost(self.moments[groups], ridge, self.prior, spread[groups], lasso)

    @cached_property
    def penalty(self) -> Array:
        """The ridge with the prior's part: (groups,)."""
        return np.asarray(self.ridge + self.prior / np.maximum(self.moments.days, 1))

    @cached_property
    def l2_diagonal(self) -> Array:
        """What the penalty adds to each feature's mean square: (groups, features)."""
        variance = self.moments.variance[:, 1:-1]
        l2_diagonal = self.penalty[:, None] * variance
        if np.any(self.usual_spread):
            shortfall = np.maximum(np.square(self.usual_spread) - variance, 0)
            l2_diagonal += (self.penalty - self.ridge)[:, None] * shortfall
        return l2_diagonal

    @cached_property
    def l1_weights(self) -> Array:
        """What the lasso charges for a unit of each term: (groups, terms)."""
        return np.asarray(np.reshape(self.lasso, (-1, 1)) * np.sqrt(self.moments.variance[:, :-1]))

    @cached_property
    def intercept_shrinkage(self) -> Array:
        """The part of the target's mean that the prior takes away: (groups,)."""
        return self.moments.mean[:, -1] * self.prior / np.maximum(self.moments.days + self.prior, 1)

    @cached_property
    def free(self) -> Mask:
        """The terms that get a coefficient: the constant, and the features that vary."""
        free = self.moments.variance[:, :-1] > 0
        free[:, 0] = self.moments.rows > 0
        return free

    @cached_property
    def gram(self) -> Array:
        """The cost's second derivatives: (groups, terms, terms)."""
        gram = self.moments.sums[:, :-1, :-1] / self.moments.weight[:, None, None]
        features = np.arange(1, gram.shape[1])
        gram[:, features, features] += self.l2_diagonal
        return gram * self.free[:, :, None] * self.free[:, None, :]

    @cached_property
    def cross(self) -> Array:
        """The mean of each term times the target: (groups, terms)."""
        cross = self.moments.sums[:, :-1, -1] / self.moments.weight[:, None]
        return (cross - self.moments.mean[:, :-1] * self.intercept_shrinkage[:, None]) * self.free

    def gradient(self, theta: Array) -> Array:
        """Without the lasso's part, for every group at once: (groups, terms)."""
        return np.asarray(np.matvec(self.gram, theta) - self.cross)

    def value(self, theta: Array, gradient: Array) -> Array:
        """The cost at `theta`, given the gradient there: (groups,)."""
        mean, shift = self.moments.mean[:, -1], self.intercept_shrinkage
        at_zero = self.moments.mean_square[:, -1] - 2 * mean * shift + shift**2
        smooth = np.maximum(at_zero + np.vecdot(theta, gradient - self.cross), 0) / 2
        return np.asarray(smooth + np.vecdot(self.l1_weights, np.abs(theta)))
