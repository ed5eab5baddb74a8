"""The `regress` command as a flow, with its summary as an artifact."""

from datetime import date
from pathlib import Path
from textwrap import indent
from typing import Any, Literal

from prefect.artifacts import create_markdown_artifact

from nextclose.analysis.study import Request
from nextclose.tasks.regress import fit_regressions
from nextclose.tasks.runtime import ending, flow, progress, task

_fit_regressions = task(fit_regressions)


@flow
def regress(
    y: list[str],
    x: list[str] | None = None,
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
) -> list[dict[Any, Any]]:
    """Regress each of `y` on `x`: stored symbols, or the columns of `file`."""
    request = Request(
        y=y,
        x=x or (),
        file=file,
        on=on,
        start=start,
        end=end,
        select=select,
        criterion=criterion,
        cov_type=cov_type,
        maxlags=maxlags,
        intercept=intercept,
        dates=dates,
        out=out,
    )
    study = _fit_regressions(request, config, store)
    # An indented block is code in Markdown, and no name can end it.
    create_markdown_artifact(indent(study.summary(), "    "), key="regression")
    for target, reason in study.skipped.items():
        progress(f"Skipped {target}: {reason}")
    records = study.table.to_dict("records")
    return ending("Partial", records, f"{len(study.skipped)} skipped") if study.skipped else records
