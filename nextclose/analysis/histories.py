"""Symbols' prices and returns, ready to compare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from toolz import groupby

from nextclose.arrays import Array, Days
from nextclose.bars.calendar_choice import choose_calendars
from nextclose.bars.checks import check_bars
from nextclose.bars.grouping import combine
from nextclose.bars.returns import log_returns
from nextclose.bars.rows import is_price, repeats
from nextclose.bars.table import Bars
from nextclose.calendars.trading_days import EVERY_DAY, Calendar, get_calendar
from nextclose.errors import InputError
from nextclose.symbols import find_symbol
from nextclose.text import counted


@dataclass(frozen=True, eq=False)
class PriceHistory:
    """One symbol's closes and log returns with dividends. A return that cannot be told is NaN."""

    symbol: str
    days: Days
    close: Array
    returns: Array

    def returns_between(self, days: Days) -> Array:
        """The log return from each of `days`, on which the symbol traded, to the next."""
        at = np.searchsorted(self.days, days)
        if len(at) < 2:
            return np.empty(0)
        return np.add.reduceat(self.returns[: at[-1] + 1], at[:-1] + 1)


@dataclass(frozen=True)
class PriceHistories:
    """The symbols of a file, a frame or the store, whose bars are read when asked for.

    `place` names the source in messages, as in "X is not in the store".
    """

    place: str
    symbols: Sequence[str]
    read: Callable[[Sequence[str]], Bars]

    @classmethod
    def of_received(cls, bars: Bars, place: str) -> "PriceHistories":
        """Take bars that have not been checked yet."""
        return cls(place, bars.symbols, lambda symbols: _checked(bars.select(symbols)))

    @classmethod
    def of_files(cls, path: str | Path, **options: Any) -> "PriceHistories":
        """Read a price file or a folder of them. `options` are those of `read_prices`."""
        from nextclose.io.prices import read_files  # slow, and a table needs none

        return cls.of_received(read_files(path, [], **options), str(path))

    def find(self, name: str) -> str:
        """The symbol that a user means by a name."""
        return find_symbol(name, self.symbols, self.place)

    def histories(self, symbols: Sequence[str]) -> list[PriceHistory]:
        bars = self.read(symbols)
        returns, spans = log_returns(bars), map(bars.rows_of, symbols)
        return [
            PriceHistory(symbol, bars.date[rows], bars.close[rows], returns[rows])
            for symbol, rows in zip(symbols, spans, strict=True)
        ]

    def history(self, name: str | None) -> PriceHistory:
        """The named symbol's history, or without a name that of the only symbol."""
        if name is None and len(self.symbols) != 1:
            raise InputError(
                f"{self.place} has {len(self.symbols)} symbols. Name one with --symbol."
            )
        return self.histories([self.symbols[0] if name is None else self.find(name)])[0]


def side_by_side(histories: Sequence[PriceHistory], returns: bool) -> pd.DataFrame:
    """A column for each symbol, over the first one's lifetime, with a gap where one lacks a day.

    Returns run from one common day to the next, so that those in a row span the same days.
    """
    days, holders = np.unique(np.concatenate([one.days for one in histories]), return_counts=True)
    common = np.flatnonzero(holders == len(histories))
    if len(common) < 2:
        shortest = min(histories, key=lambda one: len(one.days))
        raise InputError(
            f"The symbols have {counted(len(common), 'day')} in common; {shortest.symbol} has the "
            f"fewest bars, {len(shortest.days)}. Choose symbols that traded at the same time."
        )
    values, shared = np.full((len(histories), len(days)), np.nan), days[common]
    for column, one in zip(values, histories, strict=True):
        column[np.searchsorted(days, one.days)] = one.returns if returns else one.close
        if returns:
            column[common[0]] = np.nan
            column[common[1:]] = one.returns_between(shared)
    first, last = np.searchsorted(days, histories[0].days[[0, -1]])
    span = slice(first + returns, last + 1)
    index = pd.DatetimeIndex(days[span].astype("datetime64[s]"))
    return pd.DataFrame(values.T[span], index, [one.symbol for one in histories])


def _checked(received: Bars) -> Bars:
    """The bars as an ingest would store them.

    A calendar is slow to choose, and only decides whether a repeated bar is holiday filler.
    """
    priced = received.where(is_price(received.close))
    repeating = [priced.symbols[i] for i in np.unique(priced.owner[repeats(priced)])]
    choices = choose_calendars(received.select(repeating)) if repeating else {}
    groups = groupby(lambda s: choices[s].code if s in choices else "", received.symbols)
    parts = [
        check_bars(received.select(symbols), get_calendar(code) if code else Calendar(EVERY_DAY))
        for code, symbols in groups.items()
    ]
    return combine([part.bars for part in parts], received.symbols)
