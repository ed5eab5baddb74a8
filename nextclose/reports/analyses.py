"""The reports of `regress` and `seasonality`: their summaries, with charts."""

from collections.abc import Sequence

from nextclose.analysis import charts
from nextclose.analysis.document import Note, Section
from nextclose.analysis.result import RegressionResult
from nextclose.analysis.seasons import Seasonality
from nextclose.analysis.study import Study
from nextclose.reports.page import Page, PagePart, Tile
from nextclose.text import number


def study_page(study: Study, prediction: Sequence[Section] = ()) -> Page:
    """The report of `regress`, for one target or many. One target may have a `prediction`."""
    if study.only:
        return regression_page(study.only, prediction)
    sections = study.summary().sections
    skipped = [f"Skipped {target}: {reason}" for target, reason in study.skipped.items()]
    parts = [
        PagePart(cautions=skipped, charts=charts.study_charts(study.table)),
        PagePart(sections=sections),
    ]
    return Page(sections[0].title, "Each target is fitted by itself.", parts)


def regression_page(result: RegressionResult, prediction: Sequence[Section] = ()) -> Page:
    heading, *sections = result.summary().sections
    facts, *notes = (part for part in heading.parts if isinstance(part, Note))
    tiles = [
        Tile("Rows", f"{result.nobs:,}"),
        Tile(
            "R² on these rows",
            number(result.rsquared, ".3f"),
            "flattered by the trend" if result.spurious else "fit, not skill at forecasting",
        ),
        Tile("Typical error", number(result.standard_error), "standard error of the estimate"),
    ]
    words = [note.words for note in notes if not note.mark]
    cautions = [note.words for note in notes if note.mark]
    parts = [
        PagePart(tiles=tiles, words=words, cautions=cautions, sections=prediction),
        PagePart(charts=charts.fit_charts(result)),
        PagePart("The figures", sections=sections),
        PagePart("The residuals", charts=charts.diagnostic_charts(result)),
    ]
    return Page(heading.title, facts.words, parts)


def seasons_page(result: Seasonality) -> Page:
    heading, *sections = result.summary().sections
    facts = " ".join(part.words for part in heading.parts if isinstance(part, Note))
    means = charts.season_charts(result.weekdays, result.months)
    parts = [PagePart(charts=means), PagePart("The figures", sections=sections)]
    return Page(heading.title, facts, parts)
