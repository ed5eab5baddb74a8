"""What lies behind some symbols' forecasts: their prices, their record and their model."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

from toolz import groupby

from nextclose.bars.table import Bars
from nextclose.charts.chart import Chart
from nextclose.errors import InputError
from nextclose.evaluation.charts import PRICE_DAYS, price_chart
from nextclose.features.parser import within
from nextclose.features.registry import ACROSS
from nextclose.model.contributions import Contributions, feature_contributions
from nextclose.model.fitted import Model
from nextclose.model.regressions import inputs
from nextclose.model.settings import own_columns
from nextclose.pipeline.context import gather_context
from nextclose.pipeline.runner import Threads
from nextclose.pipeline.sources import StoreSource
from nextclose.pipeline.tracks import joined_track, scored_forecasts
from nextclose.pipeline.universe import by_calendar
from nextclose.reports.model_rows import margins
from nextclose.reports.symbols import Detail
from nextclose.storage.bars import read_bars
from nextclose.storage.events import stored_events
from nextclose.storage.models import find_model, read_model
from nextclose.storage.store import Store
from nextclose.storage.symbols import SymbolInfo, find_symbols
from nextclose.storage.working_files import working_rows
from nextclose.tabular import Row
from nextclose.text import printable

_RECORD = timedelta(days=365)  # of stored forecasts, in place of a walk-forward
_CHARTED = timedelta(days=PRICE_DAYS * 3 // 2)


@dataclass(frozen=True, eq=False)
class Gatherer:
    """`keep` is for a writer of the store, and keeps what need be computed only once a model."""

    store: Store
    infos: Mapping[str, SymbolInfo]
    keep: bool

    def details(self, forecasts: Sequence[Row]) -> list[Detail]:
        """In the order of these rows of forecasts/."""
        groups = groupby(["origin_date", "model_id"], forecasts)
        found: dict[str, Detail] = {}
        calendars = set()
        for key in sorted(groups, reverse=True):
            # Contributions take a pass over the universe, so only its newest day has them.
            calendar = groups[key][0]["calendar"]
            details = self._of_one_day(groups[key], explain=calendar not in calendars)
            found |= {detail.symbol: detail for detail in details}
            calendars.add(calendar)
        return [found[row["symbol"]] for row in forecasts]

    def _of_one_day(self, rows: list[Row], explain: bool) -> list[Detail]:
        symbols, origin = [row["symbol"] for row in rows], rows[0]["origin_date"]
        model, walks, widths, shares = None, {}, {}, {}
        with suppress(InputError):
            model = read_model(self.store, find_model(self.store, rows[0]["model_id"]))
        if model:
            walks = dict(working_rows(self.store, "walks", model.id, symbols))
            widths = margins(self.store, model, symbols, self.keep)
            # An outside series, or another security, may have gone since.
            with suppress(InputError, OSError):
                shares = self._contributions(model, rows) if explain else {}
        since = model.as_of if model and len(walks) == len(rows) else origin - _RECORD
        stored = scored_forecasts(self.store, rows[0]["preset"], symbols, since, origin)
        bars = self._bars(symbols, origin - _CHARTED, origin)
        return [
            Detail(
                forecast=row,
                days=bars.date[bars.rows_of(symbol)],
                closes=bars.close[bars.rows_of(symbol)],
                track=joined_track(walks.get(symbol), stored.get(symbol)),
                walked=symbol in walks,
                model=model,
                margins=widths.get(model.group_of(symbol)) if model else None,
                shares=shares.get(symbol),
            )
            for symbol, row in zip(symbols, rows, strict=True)
        ]

    def price_chart(self, row: Row) -> Chart:
        """A forecast after its symbol's last closes, with the stored forecasts that those had."""
        symbol, origin = row["symbol"], row["origin_date"]
        bars = self._bars([symbol], origin - _CHARTED, origin)
        stored = scored_forecasts(self.store, row["preset"], [symbol], origin - _CHARTED, origin)
        track = joined_track(None, stored.get(symbol))
        return price_chart(printable(symbol), bars.date, bars.close, track, row)

    def _bars(self, symbols: Sequence[str], start: date, end: date) -> Bars:
        return read_bars(self.store, [self.infos[each] for each in symbols], start=start, end=end)

    def _contributions(self, model: Model, rows: list[Row]) -> dict[str, Contributions]:
        """The price regression's features are computed again, from the newest bars alone."""
        settings = model.settings.model_copy(update={"outputs": ()})
        members = [self.infos[symbol] for symbol in model.symbols if symbol in self.infos]
        members = [replace(info, calendar=model.calendar) for info in members]
        others = {name: find_symbols(self.infos, [name])[0] for name in settings.named("of")}
        returns = {row["symbol"]: row["forecast_return"] for row in rows}
        if not within(inputs(settings), *ACROSS):
            members = [info for info in members if info.symbol in returns]
        source = StoreSource(self.store, own_columns([settings]))
        events = (
            stored_events(self.store) if any(f.reads_events for f in inputs(settings)) else None
        )
        (universe,) = by_calendar(source, members, others, rows[0]["origin_date"], events)
        recent = universe.recent(settings)
        bars = source.read([self.infos[symbol] for symbol in returns], recent.first, recent.last)
        context = gather_context(Threads(), recent, [settings])
        return feature_contributions(model, bars, context, returns)
