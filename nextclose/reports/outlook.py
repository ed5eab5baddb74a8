"""A preset's newest forecasts, and the report that the store keeps of them."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from nextclose.errors import InputError
from nextclose.reports.columns import shown_forecasts
from nextclose.reports.details import Gatherer
from nextclose.reports.forecasts import Outlook, forecast_page
from nextclose.reports.page import write_page
from nextclose.storage.record import read_forecasts
from nextclose.storage.runs import read_skipped
from nextclose.storage.scores import live_record
from nextclose.storage.store import Store
from nextclose.storage.symbols import (
    SymbolInfo,
    active_symbols,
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
    """Detail goes to `only`; or else to `first`, and then to the most traded.

    A caller that holds the store's lock should `keep` what is computed once for each model.
    """
    infos = read_symbols(store)
    named = [info.symbol for info in find_symbols(infos, only)]
    forecasts, skipped = _standing(store, preset, infos)
    if not (forecasts or skipped):
        raise InputError(f"The store has no forecasts of preset {preset}. Run `nextclose run`.")
    if len(named) > MOST_DETAILS:
        raise InputError(f"A report has charts for {MOST_DETAILS} symbols at most. Name fewer.")
    for symbol in named:
        if symbol not in forecasts and symbol not in skipped:
            skipped[symbol] = {"symbol": symbol, "reason": "it is retired, or was in no run"}
    chosen = [forecasts[s] for s in named or _most_wanted(forecasts, first) if s in forecasts]
    live, live_total = live_record(store, preset)
    details = Gatherer(store, infos, keep).details(chosen)
    models = dict.fromkeys(detail.model for detail in details if detail.model)
    return Outlook(
        preset=preset,
        forecasts=list(forecasts.values()),
        skipped=[skipped[symbol] for symbol in sorted(skipped)],
        live=[{"symbol": symbol, **live[symbol]} for symbol in sorted(live)],
        live_total=live_total,
        details=details,
        cautions=[
            *chain(*(m.cautions for m in models)),
            *holiday_warnings(infos[s] for s in forecasts),
        ],
    )


def write_outlook(store: Store, outlook: Outlook, out: Path | None = None) -> Path:
    """To `out`, or else to the store's own file for the preset."""
    file = out or store.root / "reports" / f"{outlook.preset}.html"
    file.parent.mkdir(exist_ok=True)
    write_page(forecast_page(outlook), file)
    return file


def _standing(
    store: Store, preset: str, infos: Mapping[str, SymbolInfo]
) -> tuple[dict[str, Row], dict[str, Row]]:
    """Each symbol's newest forecast, or the reason why a later run gave it none."""
    newest = shown_forecasts(read_forecasts(store, preset=preset, latest=True).to_pylist())
    active = active_symbols(infos)
    forecasts = {row["symbol"]: row for row in newest if row["symbol"] in active}
    today = max((row["origin_date"] for row in newest), default=None)
    skipped = {}
    for row in read_skipped(store, preset=preset).sort_by("as_of").to_pylist():
        symbol, info = row["symbol"], infos.get(row["symbol"])
        # A name that was never stored, such as a typo, is listed until the next day's run.
        since = forecasts[symbol]["origin_date"] if symbol in forecasts else None if info else today
        if not (info and info.retired) and (since is None or row["as_of"] >= since):
            skipped[symbol] = row
    return {s: row for s, row in forecasts.items() if s not in skipped}, skipped


def _most_wanted(forecasts: Mapping[str, Row], first: Sequence[str]) -> list[str]:
    def turnover(symbol: str) -> float:
        row = forecasts[symbol]
        return float(row["origin_close"] * (row["origin_volume"] or 0))

    asked = [spelt_as(name, forecasts) for name in first]
    ranked = [*(s for s in asked if s in forecasts), *sorted(forecasts, key=turnover, reverse=True)]
    most = MOST_DETAILS if len(forecasts) <= MOST_DETAILS else FEW_DETAILS
    return list(dict.fromkeys(ranked))[:most]
