"""The layout of a regression's summary."""

from itertools import zip_longest
from typing import Any

from nextclose.analysis.assumptions import AssumptionCheck, notes
from nextclose.analysis.document import Note, Section, Summary
from nextclose.analysis.regression import CRITERION_NAMES, FittedRegression, Search
from nextclose.tabular import Column, DisplayTable, frame_table, interval_columns, p_column
from nextclose.text import counted, listed, number, pvalue

_DIRECTION_NAMES = {"both": "Two-way"}
_MARKS = {True: "ok", False: "FAILS", None: "-"}


def regression_sections(
    result: FittedRegression, checks: dict[str, AssumptionCheck]
) -> list[Section]:
    """The sections of a regression's summary, given the tests of its assumptions."""
    sections = [_heading(result, checks["not_spurious"].reading)]
    if result.search:
        sections.append(_selection(result.search))
    sections += [_coefficients(result), _statistics(result), _assumptions(checks)]
    if len(result.x_names) > 1:
        sections.append(_confounding(result))
    return sections


def prediction_summary(y_name: str, prediction: dict[str, Any]) -> Summary:
    """The summary of a row of `predict_intervals`, with the regressors' values under "at"."""
    rows = [
        {"": title, "mean": prediction["mean"]}
        | {side: prediction[f"{kind}_ci_{side}"] for side in ("lower", "upper")}
        for title, kind in (("On average", "mean"), ("One new value", "obs"))
    ]
    table = DisplayTable(
        [Column("", ""), Column(y_name, "mean", "#.6g"), *interval_columns("#.6g")], rows
    )
    point = ", ".join(
        f"{name} = {value if isinstance(value, str) else format(value, 'g')}"
        for name, value in prediction["at"].items()
    )
    return Summary.of([Section(f"Prediction at {point or 'any point'}", [table])])


def _heading(result: FittedRegression, on_trends: str) -> Section:
    facts = [result.wording.values, counted(result.nobs, "row")]
    if result.span:
        facts.append(" to ".join(result.span))
    if result.fit.sample.weights is not None:
        facts.append("weighted")
    line = ", ".join(filter(None, facts))
    parts = [Note(f"{line[0].upper()}{line[1:]}."), *map(Note, notes(result))]
    if result.spurious:
        parts.append(Note(on_trends, "!"))
    regressors = listed(result.x_names) or "no regressor"
    return Section(f"Regression of {result.y_name} on {regressors}", parts)


def _selection(search: Search) -> Section:
    title, key = CRITERION_NAMES[search.criterion]
    columns = [Column("Step", 0), Column(title[0].upper() + title[1:], 1, kind="number")]
    rows = []
    for step in search.steps.to_dict("records"):
        names = step["column"] or listed(step["columns"]) or "no regressor"
        actions = {"start": "start with", "best": f"best {len(step['columns'])}:"}
        action = actions.get(step["action"], step["action"])
        value = number(step[key], ".4f" if search.criterion == "adjr2" else ",.2f")
        rows.append({0: f"{action} {names}", 1: "perfect fit" if step["ssr"] == 0 else value})
    direction = _DIRECTION_NAMES.get(search.direction, search.direction.capitalize())
    left_out = Note(f"Left out: {listed(search.left_out, most=12) or 'nothing'}.")
    return Section(f"{direction} selection by {title}", [DisplayTable(columns, rows), left_out])


def _coefficients(result: FittedRegression) -> Section:
    vif = [number(result.vif[t], "#.3g") if t in result.vif else "" for t in result.columns.terms]
    table = frame_table(
        result.coefficients.assign(vif=vif),
        Column("Coefficient", "params", "#.6g"),
        Column("Std. error", "bse", "#.4g"),
        Column("t" if result.cov_type == "nonrobust" else "z", "tvalues", ".2f"),
        p_column("p", "pvalues"),
        *interval_columns("#.4g"),
        Column("VIF", "vif", kind="number"),
    )
    return Section(f"Coefficients (standard errors: {_describe_errors(result)})", [table])


def _statistics(result: FittedRegression) -> Section:
    df = f"{number(result.df_model)} and {number(result.df_resid)}"
    of_fit = {
        "R²": number(result.rsquared, ".4f"),
        "Adjusted R²": number(result.rsquared_adj, ".4f"),
        "Std. error of estimate": number(result.standard_error),
        "F": _tested(result.fvalue, result.f_pvalue),
        "Degrees of freedom": df,
        "Log-likelihood": number(result.llf, ",.2f"),
        "AIC": number(result.aic, ",.2f"),
        "BIC": number(result.bic, ",.2f"),
    }
    of_errors = {
        "Durbin-Watson": number(result.durbin_watson, ".3f"),
        "Omnibus": _tested(result.omnibus, result.omnibus_pvalue),
        "Jarque-Bera": _tested(result.jarque_bera, result.jarque_bera_pvalue),
        "Skew": number(result.skew, ".3f"),
        "Kurtosis": number(result.kurtosis, ".3f"),
        "Condition number": number(result.condition_number),
    }
    pairs = zip_longest(of_fit.items(), of_errors.items(), fillvalue=("", ""))
    rows = [dict(enumerate([*left, "", *right])) for left, right in pairs]
    columns = [Column("", at, kind="number" if at in (1, 4) else "text") for at in range(5)]
    return Section("Fit", [DisplayTable(columns, rows)])


def _tested(statistic: float, p: float) -> str:
    return "-" if number(p) == "-" else f"{number(statistic)} (p {pvalue(p)})"


def _assumptions(checks: dict[str, AssumptionCheck]) -> Section:
    lines = []
    for name, check in checks.items():
        above = name == "not_spurious" and check.holds is False
        reading = "See the warning at the top." if above else check.reading
        lines.append(Note(f"{check.title}. {reading}", _MARKS[check.holds]))
    return Section("Assumptions", lines)


def _confounding(result: FittedRegression) -> Section:
    slopes = Column("Alone", "alone", "#.6g"), Column("Others held fixed", "held_fixed", "#.6g")
    return Section("Slopes", [frame_table(result.confounding, *slopes, Column("", "reading"))])


def _describe_errors(result: FittedRegression) -> str:
    errors = result.fit.errors
    clusters = counted(errors.cluster_count, "group")
    return {
        "nonrobust": "classical",
        "HAC": f"Newey-West, {counted(errors.maxlags, 'lag')}",
        "cluster": f"clustered by {result.wording.cluster}, {clusters}",
    }.get(errors.kind, f"robust ({errors.kind})")
