"""The pooled regressions' coefficients at each past origin, for training and for a backtest."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from nextclose.arrays import Index
from nextclose.evaluation.walk_forward import CoefficientHistory, refit_pool
from nextclose.linear.moments import Rows
from nextclose.model.regressions import Regression
from nextclose.model.sums import Sums, add_sums
from nextclose.pipeline.runner import Runner


class Refitting(Protocol):
    """A job that needs some pooled regressions refitted at consecutive origins."""

    @property
    def refitted(self) -> Sequence[Regression]: ...

    @property
    def refit_days(self) -> Index:
        """For each origin, how many days' rows its fit may use."""

    def rows(self, regression: Regression) -> Iterator[Rows]:
        """Each batch's rows, for a regression whose daily sums would not fit in memory."""


def pool_sums(groups: Sequence[Sums]) -> Sums:
    """Add up the whole universe's sums."""
    return add_sums(groups)


def refit_history(run: Runner, job: Refitting, sums: Sums) -> CoefficientHistory:
    """Refit at every origin, with a span of them for each slot. The result may be a future."""
    return run.submit(join_refits, run.map(refit_daily, range(run.slots), run.slots, job, sums))


def refit_daily(span: int, spans: int, job: Refitting, sums: Sums) -> CoefficientHistory:
    """Solve each pooled regression exactly at the origins of one of so many spans."""
    first = min((each.first_walked for each in sums.values()), default=0)
    seen = np.array_split(job.refit_days[first:], spans)[span]
    chosen = job.refitted if len(seen) else ()
    return {
        r: refit_pool(r, seen, sums[r].daily, partial(job.rows, r), sums[r].ledger) for r in chosen
    }


def join_refits(spans: Sequence[CoefficientHistory]) -> CoefficientHistory:
    """Put the spans' coefficients end to end."""
    return {each: np.hstack([span[each] for span in spans if span]) for each in spans[0]}
