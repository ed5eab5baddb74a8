"""The `regress` command as a flow, with its summary as an artifact."""

from datetime import date
from pathlib import Path
from typing import Any, Literal

from prefect import State, flow
from prefect.states import Completed

from nextclose.analysis.study import StudyRequest
from nextclose.config import load_config
from nextclose.errors import InputError
from nextclose.tasks.forms import for_forms
from nextclose.tasks.notify import PARTIAL
from nextclose.tasks.regress import fit_regressions, show_regressions
from nextclose.tasks.runtime import FLOW_OPTIONS, with_temporary_server
from nextclose.text import with_reasons

Records = list[dict[Any, Any]]


@with_temporary_server
@flow(**FLOW_OPTIONS)
@for_forms
def regress(
    y: str = "",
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
    symbols: str = "",
    preset: str | None = None,
    as_of: date | None = None,
) -> Records | State[Records]:
    """Fit a regression on stored symbols or on a file's columns, and test its assumptions.

    Args:
        y: What to explain, such as "AAPL". Several, or "*" for all, are fitted in turn. Empty
            shows the regression of a preset's trained model instead.
        x: The regressors, such as "JNJ SPY". Empty means all the rest.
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
        symbols: Use only these symbols, such as "AAPL JNJ SPY". Empty means all.
        preset: With no y, the preset whose model is shown. Empty means that of the settings.
        as_of: Hide every bar after this date. With no y, the newest model that saw none is shown.
    """
    if not y:
        if x or file or out or select:
            raise InputError("Say what to explain, with --y.")
        return show_regressions(load_config(config, store), preset, symbols, as_of)
    if preset:
        raise InputError("--preset shows a trained model's own regression. Leave it out, or --y.")
    end = min(filter(None, (end, as_of)), default=None)
    options: dict[str, Any] = {"select": select, "criterion": criterion, "out": out}
    options |= {"cov_type": cov_type, "maxlags": maxlags, "intercept": intercept}
    options |= {"among": [symbols] if symbols else []}
    request = StudyRequest([y], [x] if x else [], file, on, start, end, dates, **options)
    study = fit_regressions(request, config, store)
    records = study.table.to_dict("records")
    if study.skipped:
        message = f"{len(study.skipped)} skipped. {with_reasons(study.skipped.items())}"
        return Completed(name=PARTIAL, message=message, data=records)
    return records
