"""The rows that a universe's price regression learns from, as one table."""

import numpy as np
import pandas as pd

from nextclose.features.evaluate import Context
from nextclose.model.design import build_rows, evaluator_for
from nextclose.model.regressions import PRICE, Regression, regressions
from nextclose.model.settings import Settings
from nextclose.pipeline.context import gather_context
from nextclose.pipeline.runner import Threads
from nextclose.pipeline.universe import Batch, Universe


def training_table(universe: Universe, settings: Settings) -> pd.DataFrame:
    """symbol, origin_date, target_date, a column for each feature, target and weight."""
    run, price = Threads(), regressions(settings)[0]
    context = gather_context(run, universe, [settings])
    return pd.concat(
        run.map(_rows, universe.batches([settings]), context, price), ignore_index=True
    )


def _rows(batch: Batch, context: Context, price: Regression) -> pd.DataFrame:
    rows, grid = (
        build_rows(evaluator_for(batch.load(), context, [price]), [price])[PRICE],
        context.grid,
    )
    end = int(grid.settled[-1])
    used = rows.used & (np.arange(len(grid.days)) >= end - (price.window or end))
    columns = {
        "symbol": np.array(batch.symbols, object)[:, None],
        "origin_date": grid.days.astype("datetime64[s]"),
        "target_date": grid.targets.astype("datetime64[s]"),
        **dict(zip(map(str, price.features), rows.columns, strict=True)),
        "target": rows.target,
        "weight": rows.weight.astype(float),
    }
    return pd.DataFrame({name: np.broadcast_to(v, used.shape)[used] for name, v in columns.items()})
