"""The `regress` command as a flow, with its summary as an artifact."""

from datetime import date
from pathlib import Path
from typing import Any, Literal

from prefect import State, flow
from prefect.states import Completed

from nextclose.analysis.study import StudyRequest
from nextclose.tasks.notify import PARTIAL
from nextclose.tasks.regress import fit_regressions
from nextclose.tasks.runtime import FLOW_OPTIONS, with_temporary_server

Records = list[dict[Any, Any]]


@with_temporary_server
@flow(**FLOW_OPTIONS)
def regress(
    y: str,
    x: str = "",
    file: Path | None = None,
    on: Literal["returns", "prices"] | None = None,
    start: date | None = None,
    end: date | None = None,
    select: Literal["forward", "backward", "both", "exhaustive"] | None = None,
    criterion: Literal["aic", "bic", "adjr2"] | None = None,
    cov_type: Literal["nonrobust", "HC0", "HC1", "HC2", "HC3", "HAC"] | None = None,
    maxlags: int | None = None,
    intercept: bool = True,
    dates: Literal["day-first", "month-first"] | None = None,
    out: Path | None = None,
    config: str | None = None,
    store: str | None = None,
) -> Records | State[Records]:
    """Fit a regression on stored symbols or on a file's columns, and test its assumptions.

    Args:
        y: What to explain, such as "AAPL". A list with commas, or "*" for all, fits each in turn.
        x: The regressors, such as "JNJ,SPY". Empty means all the rest.
        file: A table file. Empty means that the names are stored symbols.
        on: Empty means returns for symbols, and a file's columns as they are.
        start: The first date, inclusive.
        end: The last date, inclusive.
        select: How to choose among the regressors. Empty keeps them all.
        criterion: What the choice goes by. Empty means AIC.
        cov_type: The kind of standard errors. HAC is Newey-West.
        maxlags: Newey-West's lags.
        intercept: Whether to fit a constant.
        dates: How to read a date such as 03/04/2024, where the file leaves it open.
        out: A .csv, .xlsx or .parquet file for the table of coefficients.
        config: The settings file. Empty means ./nextclose.toml.
        store: The store's folder. Empty means that of the settings.
    """
    options: dict[str, Any] = {"select": select, "criterion": criterion, "out": out}
    options |= {"cov_type": cov_type, "maxlags": maxlags, "intercept": intercept}
    request = StudyRequest([y], [x] if x else [], file, on, start, end, dates, **options)
    study = fit_regressions(request, config, store)
    records = study.table.to_dict("records")
    if study.skipped:
        return Completed(name=PARTIAL, message=f"{len(study.skipped)} skipped", data=records)
    return records
