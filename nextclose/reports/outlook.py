"""A preset's newest forecasts, and the report that the store keeps of them."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from toolz import groupby, interleave

from nextclose import clock
from nextclose.errors import InputError, NextcloseError
from nextclose.progress import caution, progress
from nextclose.reports.columns import largest_first, shown_forecasts
from nextclose.reports.details import Gatherer
from nextclose.reports.forecasts import Outlook, forecast_page
from nextclose.reports.horizons import Horizons
from nextclose.reports.page import write_page
from nextclose.reports.standing import Standing
from nextclose.storage.model_registry import list_models
from nextclose.storage.record import read_forecasts
from nextclose.storage.runs import read_skipped
from nextclose.storage.scores import live_record, read_scores
from nextclose.storage.store import Store
from nextclose.storage.symbols import (
    SymbolInfo,
    find_symbols,
    holiday_warnings,
    read_symbols,
)
from nextclose.symbols import spelt_as
from nextclose.tabular import Row

MOST_DETAILS = 250  # which keeps the file under 15 MB
FEW_DETAILS = 30  # in a larger universe, whose evening has no time to spare


def gather_outlook(
    store: Store,
    preset: str,
    *,
    first: Sequence[str] = (),
    only: Sequence[str] = (),
    keep: bool = False,
) -> Outlook:
    """Detail goes to `only`; or else to `first`, and then to the most wanted.

    A caller that holds the store's lock should `keep` what is computed once for each model.
    """
    infos = read_symbols(store)
    named = [info.symbol for info in find_symbols(infos, only)]
    newest = groupby("preset", read_forecasts(store, latest=True).to_pylist())
    skips = read_skipped(store, preset=preset).sort_by("as_of").to_pylist()
    if not (preset in newest or skips):
        raise InputError(
            f"The store has no forecasts of preset {preset}. Run `nextclose run --preset {preset}`."
        )
    if len(named) > MOST_DETAILS:
        raise InputError(f"A report has charts for {MOST_DETAILS} symbols at most. Name fewer.")
    standing = Standing.of(infos, shown_forecasts(newest.get(preset, [])), skips, clock.now())
    forecasts = standing.forecasts
    if named and forecasts.keys().isdisjoint(named):
        why = standing.missing.get(named[0], {}).get("reason", "it is retired")
        raise InputError(f"{named[0]} has no forecast to chart: {why.rstrip('.')}.")
    chosen = [forecasts[s] for s in named or _most_wanted(standing, first) if s in forecasts]
    live, live_total = live_record(store, preset)
    details = Gatherer(store, infos, keep).details(chosen)
    models = dict.fromkeys(detail.model for detail in details if detail.model)
    return Outlook(
        preset=preset,
        standing=standing,
        horizons=_from_the_same_closes(newest, forecasts),
        outcomes=_last_outcomes(store, preset, infos),
        live=[{"symbol": symbol, **live[symbol]} for symbol in sorted(live)],
        live_total=live_total,
        details=details,
        cautions=[
            *chain(*(m.cautions for m in models)),
            *holiday_warnings(infos[s] for s in forecasts),
        ],
        expires=min((infos[symbol].next_due for symbol in standing.current), default=None),
    )


def write_outlook(
    store: Store, outlook: Outlook, out: Path | None = None, coming: Sequence[str] = ()
) -> Path:
    """To `out`, or else to the store's own file for the preset.

    That one links to the other presets' reports, and to those that are `coming`.
    """
    file = out or store.root / "reports" / f"{outlook.preset}.html"
    file.parent.mkdir(exist_ok=True)
    kept = {*kept_reports(store), *coming, outlook.preset}
    siblings = [p for p in dict.fromkeys([*outlook.horizons, *sorted(kept)]) if p in kept]
    write_page(forecast_page(outlook, () if out else siblings), file)
    return file


def rewrite_reports(store: Store) -> None:
    """Write the store's reports again, as after a symbol is retired."""
    with store.locked(progress):
        for preset in kept_reports(store):
            try:
                write_outlook(store, gather_outlook(store, preset))
            except (NextcloseError, OSError) as error:
                caution(f"The report of {preset} could not be written again: {error}")


def kept_reports(store: Store) -> list[str]:
    """The presets that have been trained, and whose report is in the store."""
    presets = sorted({model.preset for model in list_models(store)})
    return [preset for preset in presets if (store.root / "reports" / f"{preset}.html").is_file()]


def _from_the_same_closes(newest: Mapping[str, list[Row]], own: Mapping[str, Row]) -> Horizons:
    origins = {symbol: row["origin_date"] for symbol, row in own.items()}
    found = {}
    for preset, rows in sorted(newest.items(), key=lambda pair: (pair[1][0]["horizon"], pair[0])):
        if same := [row for row in rows if origins.get(row["symbol"]) == row["origin_date"]]:
            found[preset] = {row["symbol"]: row for row in shown_forecasts(same)}
    return found


def _last_outcomes(store: Store, preset: str, infos: Mapping[str, SymbolInfo]) -> list[Row]:
    """The scores of the forecasts for the last close of each calendar."""
    active = [info for info in infos.values() if not info.retired]
    last = {
        c: max(i.last_date for i in own) for c, own in groupby(lambda i: i.calendar, active).items()
    }
    days = {info.symbol: last[info.calendar] for info in active}
    scores = (read_scores(store, preset=preset, start=day, end=day) for day in {*last.values()})
    rows = (row for table in scores for row in table.to_pylist() if row["error"] is not None)
    found = (row for row in rows if days.get(row["symbol"]) == row["target_date"])
    return sorted(found, key=lambda row: row["symbol"])


def _most_wanted(standing: Standing, first: Sequence[str]) -> list[str]:
    """The `first`, then in turn the most traded and those that may move most, then the rest."""
    forecasts = standing.forecasts

    def turnover(symbol: str) -> float:
        row = forecasts[symbol]
        return float(row["origin_close"] * (row["origin_volume"] or 0))

    asked = [spelt_as(name, forecasts) for name in first]
    movers = [row["symbol"] for row in largest_first(standing.freshest)]
    traded = sorted(movers, key=turnover, reverse=True)
    ranked = [*(s for s in asked if s in forecasts), *interleave([traded, movers]), *forecasts]
    most = MOST_DETAILS if len(forecasts) <= MOST_DETAILS else FEW_DETAILS
    return list(dict.fromkeys(ranked))[:most]
