"""The flow that replays the past, day by day."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from prefect import State, flow
from prefect.states import Completed

from nextclose.config import Config, load_config
from nextclose.errors import NextcloseError
from nextclose.evaluation.evidence import ErrorSums, Evidence, evaluate
from nextclose.flows.fetch import fetch_new
from nextclose.model.settings import configured_presets
from nextclose.outfile import check_out, writing
from nextclose.pipeline.backtest_file import join_files, score_and_park
from nextclose.pipeline.backtesting import Period, Replay, replay
from nextclose.pipeline.scope import scope
from nextclose.progress import progress, tell_reasons
from nextclose.storage.store import Store
from nextclose.tasks.artifacts import skipped_artifact, table_artifact
from nextclose.tasks.notify import PARTIAL
from nextclose.tasks.report import report_backtest
from nextclose.tasks.runner import flow_runner
from nextclose.tasks.runtime import FLOW_OPTIONS, with_temporary_server
from nextclose.text import counted

_UNSCORED = "too few bars before or within the period, or it did not trade, or lacks a feature"


@dataclass(frozen=True, eq=False)
class Backtested:
    """`skipped` has the reason for each symbol that got no forecast in the whole period."""

    evidence: Evidence
    skipped: dict[str, str]


@with_temporary_server
@flow(**FLOW_OPTIONS)
def backtest(
    symbols: str = "",
    preset: str | None = None,
    start: date | None = None,
    end: date | None = None,
    as_of: date | None = None,
    refit_every: int = 1,
    out: str | None = None,
    report: Path | None = None,
    store: str | None = None,
    config: str | None = None,
) -> Backtested | State[Backtested]:
    """Forecast each past day from the stored bars before it, and weigh the evidence of skill.

    Args:
        symbols: The symbols to report, such as "AAPL MSFT". Empty means all.
        preset: One preset, or several to compare, such as "default autoregression".
        start: The first target date. Empty means as early as the bars allow.
        end: The last target date.
        as_of: Hide every bar after this date.
        refit_every: The number of days between refits.
        out: A Parquet file to write each forecast and its outcome to.
        report: An HTML file to write a report with charts to.
        store: The store's folder. Empty means that of the settings.
        config: The settings file. Empty means ./nextclose.toml.
    """
    project = load_config(config, store)
    presets = configured_presets(project, preset)
    period = Period(start, min(filter(None, (end, as_of)), default=None), refit_every)
    file = check_out(out) if out else None
    page = check_out(report, "--report", ".html") if report else None
    opened = Store.open(project.store, create=bool(symbols.strip()))
    with (
        opened.at_rest(progress),
        _scratch(opened, file, project) as folder,
        flow_runner(project) as run,
    ):
        failures = fetch_new(run, opened, project, symbols)
        found = scope(opened, project, presets, symbols, period.end, failures)
        keep = partial(score_and_park, found.wanted, folder)
        parts: list[Replay[tuple[ErrorSums, Path | None]]] = []
        for universe in found.universes:
            count = counted(len(universe.infos), "symbol")
            progress(f"Backtesting {count} of {universe.calendar.code}")
            parts += run.result(replay(run, universe, presets, period, keep))
        unfit = {s: why for part in parts for s, why in part.unfit.items() if s in found.wanted}
        tell_reasons("No backtest", (found.absences | unfit).items())
        if not parts:
            raise NextcloseError("No symbol could be backtested.")
        kept = [each for part in parts for each in part.kept]
        evidence = _evaluate([errors for errors, _ in kept], found.wanted, unfit, period)
        if file:
            join_files([name for _, name in kept if name], file)
            progress(f"Wrote {file}")
    unscored = {symbol: _UNSCORED for symbol in evidence.unscored if symbol not in unfit}
    tell_reasons("No backtest", unscored.items())
    skipped = found.absences | unfit | unscored
    table_artifact("backtest", presets[0].name, evidence.records()[0])
    skipped_artifact(f"backtest-{presets[0].name}", skipped.items())
    run.call(report_backtest, evidence, skipped, page)
    result, summary = Backtested(evidence, skipped), f"{len(skipped):,} skipped"
    return Completed(name=PARTIAL, message=summary, data=result) if skipped else result


@contextmanager
def _scratch(store: Store, out: Path | None, project: Config) -> Iterator[Path | None]:
    """A folder for the rows on their way to `out`. Dask's workers see only the store."""
    if out is None:
        yield None
    elif project.dask:
        with store.scratch() as folder:
            yield folder
    else:
        with writing(out), TemporaryDirectory(prefix=".", dir=out.parent) as name:
            yield Path(name)


def _evaluate(
    errors: Sequence[ErrorSums], wanted: frozenset[str], unfit: Mapping[str, str], period: Period
) -> Evidence:
    evidence = evaluate(errors, wanted) if errors else None
    if evidence is None or not evidence.symbols["forecasts"].any():
        raise period.emptiness(unfit)
    return evidence
