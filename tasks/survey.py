"""The first pass over a universe: its days, and the market's means."""

from collections.abc import Sequence

from nextclose.features.evaluate import Context
from nextclose.forecasting.settings import Settings
from nextclose.forecasting.universe import (
    Batch,
    Surroundings,
    Survey,
    Universe,
    merge_surveys,
    surroundings,
)
from nextclose.tasks.markets import Market
from nextclose.tasks.runtime import in_batches, run_each, task


@task
def survey_market(batches: Sequence[Batch], around: Surroundings) -> Survey:
    return merge_surveys(map(around.survey, batches))


def gather_context(market: Market, universe: Universe, presets: Sequence[Settings]) -> Context:
    around = surroundings(universe, presets, market.lookup)
    return around.context(run_each(survey_market, in_batches(universe.batches), around))
