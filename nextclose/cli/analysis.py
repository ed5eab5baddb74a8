"""`regress` and `seasonality`. Neither starts Prefect."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nextclose.cli import options
from nextclose.cli.output import exit_if_partial, print_json, print_summary, say
from nextclose.cli.report import report_option, write_report
from nextclose.errors import InputError

if TYPE_CHECKING:
    from nextclose.analysis.result import RegressionResult

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("file", required=False, type=_PATH)
@click.option(
    "--y",
    required=True,
    multiple=True,
    metavar="NAME",
    help="What to explain. A list, or '*' for all, fits each in turn.",
)
@click.option(
    "--x",
    multiple=True,
    metavar="A,B",
    help="The regressors: numbers, True/False or categories.  [default: the other numbers]",
)
@options.choice(
    "--on",
    ["returns", "prices"],
    "[default: returns for symbols, and a file's columns as they are]",
)
@click.option("--intercept/--no-intercept", default=True, help="[default: an intercept]")
@click.option("--weights", metavar="COLUMN", help="Weigh the rows by this column of the file.")
@click.option(
    "--cov-type",
    type=click.Choice(["nonrobust", "HC0", "HC1", "HC2", "HC3", "HAC"], case_sensitive=False),
    help="Standard errors. HAC is Newey-West.  [default: nonrobust]",
)
@click.option("--maxlags", type=click.IntRange(0), metavar="N", help="Newey-West's lags.")
@options.choice(
    "--select", ["forward", "backward", "both", "exhaustive"], "Choose among the regressors."
)
@options.choice("--criterion", ["aic", "bic", "adjr2"], "What the choice goes by.  [default: aic]")
@click.option("--keep", multiple=True, metavar="A,B", help="Regressors that always stay.")
@options.span
@click.option(
    "--at",
    multiple=True,
    metavar="NAME=VALUE",
    help="Predict, with intervals. Give it once for each regressor.",
)
@options.out("the table of coefficients")
@report_option
@options.dates
@options.project
@options.as_json
def regress(at: tuple[str, ...], report: Path | None, as_json: bool, **request: Any) -> None:
    """Fit a regression, and test its assumptions.

    The names are columns of FILE, symbols in it, or with no FILE stored symbols.

    \b
      nextclose regress --y AAPL --x JNJ,SPY --start 2019-01-01
      nextclose regress sales.csv --y revenue --select forward
      nextclose regress --y '*' --x SPY --out betas.parquet
    """
    from nextclose.analysis.study import StudyRequest
    from nextclose.analysis.summary import prediction_summary
    from nextclose.pipeline.studies import carry_out

    config, store = request.pop("config"), request.pop("store")
    study = carry_out(StudyRequest(**request), config, store)
    prediction = _predict(study.only, at) if at else None
    predicted = (
        prediction_summary(study.only.y_name, prediction) if study.only and prediction else None
    )
    if report:
        from nextclose.reports.analyses import study_page

        write_report(study_page(study, predicted.sections if predicted else ()), report)
    if not as_json:
        print_summary(study.summary())
        if predicted:
            click.echo()
            print_summary(predicted)
    elif study.only:
        print_json(study.only.to_dict() | ({"prediction": prediction} if prediction else {}))
    else:
        print_json(study.table.to_dict("records"))
    for target, reason in study.skipped.items():
        say(f"Skipped {target}: {reason}")
    if request["out"]:
        say(f"Wrote {request['out']}")
    exit_if_partial(study.skipped)


@click.command()
@click.argument("source", metavar="SYMBOL_OR_FILE")
@options.span
@click.option(
    "--split",
    "splits",
    type=int,
    multiple=True,
    metavar="YEAR",
    help="Start an era in this year. May be repeated.  [default: the middle year]",
)
@click.option("--symbol", metavar="NAME", help="Which symbol, of a file that has several.")
@report_option
@options.dates
@options.project
@options.as_json
def seasonality(splits: tuple[int, ...], report: Path | None, as_json: bool, **rest: Any) -> None:
    """Compare returns by weekday and by month.

    Tests the weekend and September effects, over all the years and in each era.
    """
    from nextclose.analysis.seasons import find_seasons
    from nextclose.pipeline.studies import find_history

    start, end = rest.pop("start"), rest.pop("end")
    result = find_seasons(find_history(**rest), start, end, splits)
    if report:
        from nextclose.reports.analyses import seasons_page

        write_report(seasons_page(result), report)
    if as_json:
        print_json(result.to_dict())
    else:
        print_summary(result.summary())


def _predict(fit: "RegressionResult | None", at: tuple[str, ...]) -> dict[str, Any]:
    if fit is None:
        raise InputError("--at predicts from one regression. Give one --y.")
    inputs, given = fit.columns.inputs, {}
    spellings = {name.casefold(): name for name in inputs}
    for entry in at:
        if "=" not in entry:
            raise InputError(f"--at {entry!r} has no value. Write it as SPY=0.01 or region=North.")
        # A name may hold "=", and so may a level, such as ">=65".
        for cut in reversed([place for place, mark in enumerate(entry) if mark == "="]):
            typed = entry[:cut]
            if name := typed if typed in inputs else spellings.get(typed.strip().casefold()):
                given[name] = entry[cut + 1 :].strip()
                break
    if missing := [name for name in inputs if not given.get(name)]:
        raise InputError(f"A prediction needs every regressor. Add --at {missing[0]}=VALUE.")
    point = {name: _read_value(fit, name, given[name]) for name in inputs}
    return {"at": point, **dict(fit.predict_intervals(point).iloc[0])}


def _read_value(fit: "RegressionResult", name: str, typed: str) -> str | float:
    from nextclose.analysis.flags import TRUTH

    if name in fit.columns.categories:
        return typed
    if typed.lower() in TRUTH and fit.regressors[name].isin([0, 1]).all():
        return TRUTH[typed.lower()]
    try:
        return float(typed)
    except ValueError:
        entry = f"{name}={typed}"
        raise InputError(f"--at {entry!r} has no number. Write it as SPY=0.01.") from None
