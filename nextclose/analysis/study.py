"""The work of `regress`: one target's regression, or a table of many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nextclose.analysis.document import Note, Section, Summary
from nextclose.analysis.linear import ols, stepwise
from nextclose.analysis.regression import Wording
from nextclose.analysis.result import RegressionResult
from nextclose.analysis.sources import EVERY, ColumnSource, TableSource
from nextclose.errors import InputError
from nextclose.tabular import Column, DisplayTable, Row
from nextclose.text import counted, listed, number

_MOST_SHOWN = 6  # slopes in the overview of many fits


@dataclass(frozen=True)
class StudyRequest:
    """The options of `regress`. An entry of `y`, `x` or `keep` may list several names."""

    y: Sequence[str]
    x: Sequence[str] = ()
    file: Path | None = None
    on: str | None = None
    start: date | None = None
    end: date | None = None
    dates: str | None = None
    intercept: bool = True
    weights: str | None = None
    cov_type: str | None = None
    maxlags: int | None = None
    select: str | None = None
    criterion: str | None = None
    keep: Sequence[str] = ()
    out: Path | None = None
    among: Sequence[str] = ()  # what "*" and "all the rest" cover, if not every name


@dataclass(frozen=True, eq=False)
class Study:
    """The regressions of one or more targets.

    `table` has a row for each target and term. `only` is the fit, if there was one target.
    """

    table: pd.DataFrame
    skipped: dict[str, str]
    wording: Wording
    only: RegressionResult | None

    def summary(self) -> Summary:
        return self.only.summary() if self.only else Summary.of([_overview(self)])


def run_study(request: StudyRequest, source: ColumnSource) -> Study:
    """Fit each target. Of many, one that cannot be fitted is skipped, with the reason."""
    targets, regressors, weights = _choose(request, source)
    request = replace(request, keep=_find_all(source, request.keep), weights=weights)
    wording = source.wording(None if request.x else [*targets, *regressors])
    bases: dict[str, None] = {}
    records, skipped, result = [], {}, None
    for target, read in source.frames(targets, [*regressors, *filter(None, [weights])]):
        try:
            others = [name for name in regressors if name != target]
            result = replace(_fit(request, read(), target, others), wording=wording)
            records += _records(result)
            bases |= dict.fromkeys(result.columns.base_notes())
        except InputError as error:
            if len(targets) == 1:
                raise
            skipped[target] = str(error)
    if not records:
        raise InputError(f"None of the {len(targets)} could be fitted. {skipped[targets[0]]}")
    wording = replace(wording, notes=(*wording.notes, *bases))
    return Study(pd.DataFrame(records), skipped, wording, result if len(targets) == 1 else None)


def _find_all(source: ColumnSource, typed: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for entry in typed for name in source.find(entry)))


def _choose(request: StudyRequest, source: ColumnSource) -> tuple[list[str], list[str], str | None]:
    """The targets, the regressors and the column of weights, as the source spells them."""
    if (request.criterion or request.keep) and not request.select:
        raise InputError("--criterion and --keep steer a selection. Add --select forward.")
    if request.start and request.end and request.start > request.end:
        raise InputError(f"--start {request.start} is after --end {request.end}.")
    weights = source.weights if isinstance(source, TableSource) else None
    if request.weights and not weights:
        raise InputError("--weights names a column of a table file, and these are symbols.")

    def all_but(taken: list[str]) -> list[str]:
        return [
            name
            for name in _find_all(source, request.among) or source.names()
            if name not in (*taken, weights)
        ]

    regressors = _find_all(source, request.x)
    targets = all_but(regressors) if EVERY in request.y else _find_all(source, request.y)
    if not regressors:
        regressors = all_but(targets)
        taken = (*targets, *regressors, weights)
        regressors += [name for name in _find_all(source, request.keep) if name not in taken]
    if not targets or not regressors:
        raise InputError(f"Nothing is left to use as --{'x' if targets else 'y'}. Name it.")
    if len(targets) == 1 and targets[0] in regressors:
        raise InputError(f"{targets[0]!r} is both --y and --x. Leave it out of --x.")
    return targets, regressors, weights


def _fit(
    request: StudyRequest, frame: pd.DataFrame, target: str, regressors: list[str]
) -> RegressionResult:
    frame = _within(frame, request.start, request.end)
    options: dict[str, Any] = {
        "intercept": request.intercept,
        "weights": frame[request.weights] if request.weights else None,
        "cov_type": request.cov_type,
        "maxlags": request.maxlags,
    }
    if not regressors:
        raise InputError(f"{target!r} is the only regressor.")
    if not request.select:
        return ols(frame[target], frame[regressors], **options)
    options |= {"direction": request.select, "keep": [n for n in request.keep if n != target]}
    return stepwise(frame[target], frame[regressors], request.criterion or "aic", **options)


def _within(frame: pd.DataFrame, start: date | None, end: date | None) -> pd.DataFrame:
    if not (start or end):
        return frame
    if not isinstance(frame.index, pd.DatetimeIndex):
        raise InputError("--start and --end need a column with a date in every row.")
    days = frame.index.to_numpy().astype("datetime64[D]")
    wanted = (days >= np.datetime64(start or date.min)) & (days <= np.datetime64(end or date.max))
    if len(days) and not wanted.any():
        raise InputError(
            f"No rows are within --start and --end. The data run from {days.min()} to {days.max()}."
        )
    return frame.loc[wanted]


def _records(result: RegressionResult) -> list[dict[Any, Any]]:
    start, end = (day and date.fromisoformat(day[:10]) for day in result.span or (None, None))
    shared: dict[str, Any] = {**result.statistics(), "start": start, "end": end}
    shared |= {"dropped": result.dropped, "cov_type": result.cov_type}
    shared |= {"selected": result.search is not None, "spurious": result.spurious}
    return [
        {"y": result.y_name, "term": term} | figures | shared
        for term, figures in result.coefficients.to_dict("index").items()
    ]


def _overview(study: Study) -> Section:
    table = study.table
    fits = table.drop_duplicates("y")
    terms = list(table["term"].value_counts(sort=False).nlargest(_MOST_SHOWN).index)
    rows = {fit["y"]: fit for fit in fits.to_dict("records")}
    for y, term, value, p in table[["y", "term", "params", "pvalues"]].to_numpy():
        rows[y][f"slope {term}"] = number(value, "#.3g") + ("*" if p < 0.05 else " ")
    blanks: Row = {f"slope {term}": "" for term in terms}
    columns = [
        Column("", "y"),
        Column("Rows", "nobs", ","),
        *(Column(f"{term} ", f"slope {term}", kind="number") for term in terms),
        Column("R²", "rsquared", ".3f"),
        Column("Durbin-Watson", "durbin_watson", ".2f"),
        Column("", "spurious", lambda row: "likely spurious" if row["spurious"] else "", "text"),
    ]
    overview = DisplayTable(columns, [{**blanks, **row} for row in rows.values()])
    hidden = [term for term in table["term"].unique() if term not in terms]
    notes = [
        (True, "* p < 0.05. By chance alone, one true zero in 20 gets a star."),
        (fits["selected"].any(), "The p-values are optimistic: the same rows chose the columns."),
        (fits["spurious"].any(), f"Some fits are likely spurious. {study.wording.on_returns}"),
        (hidden, f"Not shown here, but in --out and --json: {listed(hidden)}."),
    ]
    words = [*(note for applies, note in notes if applies), *study.wording.notes]
    title = " of ".join(filter(None, [counted(len(fits), "regression"), study.wording.values]))
    return Section(title, [overview, *map(Note, words)])
