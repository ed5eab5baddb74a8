"""Where each stored symbol stands in one preset: current, expired, or without a forecast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from nextclose.storage.symbols import SymbolInfo
from nextclose.tabular import Row

_NO_RUN = "it was in no run of this preset"
_OUTSIDE = "it is stored only because a feature reads it"


@dataclass(frozen=True, eq=False)
class Standing:
    """Rows by symbol. Each symbol that is not retired is in just one of the three.

    A forecast has expired once a later trading day has closed. `missing` has the `reason`.
    """

    current: dict[str, Row]
    expired: dict[str, Row]
    missing: dict[str, Row]

    @classmethod
    def of(
        cls,
        infos: Mapping[str, SymbolInfo],
        newest: Sequence[Row],
        skips: Sequence[Row],
        now: datetime,
    ) -> Self:
        """From each symbol's newest forecast, and the rows of skipped/, oldest first."""
        active = {symbol: info for symbol, info in infos.items() if not info.retired}
        forecasts = {row["symbol"]: row for row in newest if row["symbol"] in active}
        today = max((row["origin_date"] for row in newest), default=None)
        missing: dict[str, Row] = {
            symbol: {"symbol": symbol, "reason": _OUTSIDE if info.outside else _NO_RUN}
            for symbol, info in active.items()
            if symbol not in forecasts
        }
        for row in skips:
            symbol, info = row["symbol"], infos.get(row["symbol"])
            # A name that was never stored, such as a typo, is listed until the next day's run.
            since = forecasts.get(symbol, {}).get("origin_date") if info else today
            if not (info and info.retired) and (since is None or row["as_of"] >= since):
                missing[symbol] = row
        found = cls({}, {}, dict(sorted(missing.items())))
        for symbol, row in forecasts.items():
            if symbol not in missing:
                info = active[symbol]
                is_over = row["origin_date"] < info.last_date or info.is_behind(now)
                (found.expired if is_over else found.current)[symbol] = row
        return found

    @property
    def forecasts(self) -> dict[str, Row]:
        return self.current | self.expired

    @property
    def freshest(self) -> list[Row]:
        """The current forecasts or, if all have expired, those from the last day."""
        last = max((row["origin_date"] for row in self.expired.values()), default=None)
        old = (row for row in self.expired.values() if row["origin_date"] == last)
        return list(self.current.values() or old)
