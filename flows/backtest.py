"""The flow that replays the past, day by day."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from prefect import State, flow
from prefect.states import Completed

from nextclose.config import Config, load_config
from nextclose.errors import InputError, NextcloseError
from nextclose.evaluation.comparison import compared
from nextclose.evaluation.evidence import ErrorSums, Evidence, evaluate
from nextclose.evaluation.trading import USUAL_COST, Terms, Trading, weigh_trading
from nextclose.export import check_rows
from nextclose.flows.fetch import fetch_new
from nextclose.model.configured import configured_presets
from nextclose.outfile import PAGES, check_out, check_spares, writing
from nextclose.pipeline.backtest_file import Parked, join_files, most_rows, score_and_park
from nextclose.pipeline.backtesting import Period, Replay, replay
from nextclose.pipeline.scope import scope
from nextclose.progress import caution, progress, tell_reasons
from nextclose.storage.inputs import inputs_of
from nextclose.storage.store import Store
from nextclose.tasks.artifacts import show_evidence, skipped_artifact, summary_artifact
from nextclose.tasks.forms import for_forms
from nextclose.tasks.notify import PARTIAL
from nextclose.tasks.report import report_backtest
from nextclose.tasks.runner import flow_runner
from nextclose.tasks.runtime import FLOW_OPTIONS, with_temporary_server
from nextclose.text import counted, some, with_reasons

_UNSCORED = "too few bars before or within the period, or it did not trade, or lacks a feature"


@dataclass(frozen=True, eq=False)
class Backtested:
    """`skipped` has the reason for each symbol that got no forecast in the whole period.

    `trading` is empty unless it was asked for, and else the result or why there is none.
    """

    evidence: Evidence
    skipped: dict[str, str]
    trading: Trading | str = ""


@with_temporary_server
@flow(**FLOW_OPTIONS)
@for_forms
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
    cost_bps: float | None = None,
    entry: Literal["open", "close"] | None = None,
    train_until: date | None = None,
    against: str | None = None,
) -> Backtested | State[Backtested]:
    """Forecast each past day from the stored bars before it, and weigh the evidence of skill.

    Args:
        symbols: The symbols to report, such as "AAPL MSFT". Empty means all.
        preset: One preset, or several to compare, such as "default autoregression".
        start: The first target date. Empty means as early as the bars allow.
        end: The last target date.
        as_of: Hide every bar after this date.
        refit_every: The number of days between refits.
        out: A .csv, .xlsx or .parquet file to write each forecast and its outcome to.
        report: An HTML file to write a report with charts to.
        store: The store's folder. Empty means that of the settings.
        config: The settings file. Empty means ./nextclose.toml.
        cost_bps: Also trade on the forecasts, at this cost in basis points. A report does, at 5.
        entry: The price to trade at. Empty means the next open.
        train_until: Fit once, to the bars up to this date, and test on the later ones.
        against: A preset to test each other one against, such as "default".
    """
    project = load_config(config, store)
    presets = configured_presets(project, preset)
    if against and against not in (each.name for each in presets):
        presets += configured_presets(project, against)
    if against and len(presets) < 2:
        raise InputError(f"Name another preset, to compare with {against}.")
    last = min(filter(None, (end, as_of)), default=None)
    period = Period(start, last, refit_every, train_until=train_until)
    file = check_out(out) if out else None
    page = check_out(report, "--report", PAGES) if report else None
    check_spares(file, inputs_of(project) if file else ())
    terms = Terms(USUAL_COST if cost_bps is None else cost_bps, entry or "open")
    trades = cost_bps is not None or bool(entry or page)
    opened = Store.open(project.store, create=bool(symbols.strip()))
    with (
        opened.at_rest(progress),
        _scratch(opened, file, project) as folder,
        flow_runner(project) as run,
    ):
        failures = fetch_new(run, opened, project, symbols)
        found = scope(opened, project, presets, symbols, period.end, failures)
        if file and file.suffix.lower() == ".xlsx":
            check_rows(file, most_rows(found, start or train_until) * len(presets))
        keep = partial(score_and_park, found.wanted, folder, trades, bool(against))
        parts: list[Replay[Parked]] = []
        for universe in found.universes:
            count = counted(len(universe.infos), "symbol")
            progress(f"Backtesting {count} of {universe.calendar.code}")
            parts += run.result(replay(run, universe, presets, period, keep))
        unfit = {s: why for part in parts for s, why in part.unfit.items() if s in found.wanted}
        tell_reasons("No backtest", (found.absences | unfit).items())
        if not parts:
            raise NextcloseError(
                f"No symbol could be backtested. {with_reasons(found.absences.items())}"
            )
        kept = [each for part in parts for each in part.kept]
        evidence = _evaluate([each.errors for each in kept], found.wanted, unfit, period)
        if against:
            evidence = compared(evidence, [each.losses for each in kept if each.losses], against)
        for words in evidence.cautions:
            caution(words)
        if file:
            join_files(kept, file)
            progress(f"Wrote {file}")
    unscored = {symbol: _UNSCORED for symbol in evidence.unscored if symbol not in unfit}
    tell_reasons("No backtest", unscored.items())
    skipped = found.absences | unfit | unscored
    show_evidence(presets[0].name, evidence)
    skipped_artifact(f"backtest-{presets[0].name}", skipped.items())
    trading = _trade(kept, terms, presets[0].name) if trades else ""
    run.call(report_backtest, evidence, skipped, trading, page)
    result = Backtested(evidence, skipped, trading)
    summary = f"{len(skipped):,} skipped. {with_reasons(skipped.items())}"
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


def _trade(kept: Sequence[Parked], terms: Terms, name: str) -> Trading | str:
    try:
        trading = weigh_trading([each.signals for each in kept if each.signals], terms)
    except InputError as error:
        caution(f"No trading: {error}")
        return str(error)
    summary_artifact(f"trading-{name}", trading.summary())
    return trading


def _evaluate(
    errors: Sequence[ErrorSums], wanted: frozenset[str], unfit: Mapping[str, str], period: Period
) -> Evidence:
    evidence = evaluate(errors, wanted) if errors else None
    if evidence is None or not evidence.symbols["forecasts"].any():
        raise InputError(f"No backtest for {some(sorted(wanted))}. {period.emptiness(unfit)}")
    return evidence
