"""A portfolio's holdings, from a broker's export, a frame or a mapping."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nextclose import limits
from nextclose.arrays import Array, Mask
from nextclose.errors import InputError
from nextclose.io.cells import BLANKS, refuse
from nextclose.io.columns import fold
from nextclose.io.numerals import looks_numeric
from nextclose.io.tables import Table, frame_as_table, read_parts
from nextclose.symbols import spelt_as
from nextclose.text import listed

HoldingsLike = Mapping[str, float] | pd.Series | pd.DataFrame | str | Path

# Headers and words as `fold` spells them, the surest first. A unit in brackets does not count.
_HEADERS = {
    "symbol": "symbol ticker symbolcusip financialinstrument holding",
    "shares": "shares quantity qty sharesheld numberofshares noofshares units position",
    "value": """value marketvalue currentvalue positionvalue mktvalue mktval exposure notional
        amount weight""",
    "side": "side longshort direction",
    "currency": "currency ccy",
}
_SIDES = {1: "long l buy b", -1: "short s sell"}
_TOTAL = re.compile(r"(\w+ )?(sub)?totals?\b.*|sum|summe|gesamt", re.IGNORECASE)
_CASH = re.compile(r"cash\b.*|.* cash", re.IGNORECASE)
_TICKER = re.compile(r"[A-Z0-9^][A-Z0-9^=./&_-]{0,11}")
_AT_ODDS = 1.8  # short of the smallest common split, and more than prices move between exports


@dataclass(frozen=True, eq=False)
class Holdings:
    """`lots` has symbol, shares and value. One of the two may be NaN, and a short is negative."""

    source: str
    lots: pd.DataFrame
    notes: list[str]

    @property
    def symbols(self) -> list[str]:
        return list(self.lots["symbol"].unique())

    def values(self, closes: Mapping[str, float]) -> pd.Series:
        """What is held of each of these symbols, in money. Shares count at these closes."""
        lots = self.lots[self.lots["symbol"].isin(closes)]
        worth = lots["shares"] * lots["symbol"].map(closes)
        ratios = worth / lots["value"]
        if (at_odds := (ratios > _AT_ODDS) | (ratios < 1 / _AT_ODDS)).any():
            symbol, shares, value = lots[at_odds].iloc[0]
            raise InputError(
                f"{self.source}: {shares:,g} shares of {symbol} at {closes[symbol]:,g} are not "
                f"worth {value:,.2f}, as after a split or in another currency. Remove the column "
                "of shares or that of values, whichever is wrong."
            )
        return worth.fillna(lots["value"]).groupby(lots["symbol"], sort=False).sum()


def read_holdings(
    given: HoldingsLike, known: Collection[str], decimal: str | None = None
) -> Holdings:
    """Symbols are spelt as the `known` ones. Totals and cash are passed over, with a note."""
    table = _table(given, decimal)
    limits.check_limit(table.path, len(table), limits.MAX_HOLDINGS, "holdings")
    own = _columns(table)
    amounts = [own[field] for field in ("shares", "value") if field in own]
    labels = table.text(own["symbol"])
    is_holding = _are_holdings(table, labels, amounts, known)
    others = [label[:30] for label in dict.fromkeys(labels[~is_holding]) if label]
    table, labels = table.where(is_holding), labels[is_holding]
    with table.blaming(own["symbol"]):
        refuse(labels == "", "is no symbol. Name the holding, or remove its row.")
    shares, value = _amounts(table, own)
    if "currency" in own and len(units := set(table.text(own["currency"])) - {""}) > 1:
        raise mixed_currencies(units)
    symbols = [spelt_as(label, known) for label in labels]
    lots = pd.DataFrame({"symbol": symbols, "shares": shares, "value": value})
    if (lots := lots[lots["shares"].fillna(lots["value"]) != 0]).empty:
        raise InputError(f"{table.path}: there are no holdings in it.")
    notes = [f"Not counted, as cash, totals or remarks: {listed(others)}."] if others else []
    return Holdings(str(table.path), lots.replace({"value": {0: np.nan}}), notes)


def mixed_currencies(units: Collection[str]) -> InputError:
    return InputError(
        f"The holdings are in {listed(sorted(units))}. Exchange rates carry a risk that is not "
        "modelled, so give each currency's holdings by themselves."
    )


def _table(given: HoldingsLike, decimal: str | None) -> Table:
    if isinstance(given, str | Path):
        return next(read_parts(given, None, decimal=decimal, footer=True))
    if isinstance(given, Mapping | pd.Series):
        given = pd.DataFrame(list(given.items()), columns=["symbol", "value"])
    if not isinstance(given, pd.DataFrame):
        raise InputError("holdings must map symbols to values, or be a DataFrame or a path.")
    return frame_as_table(given, "holdings")


def _columns(table: Table) -> dict[str, str]:
    """The file's name for each field that it has."""
    folded = {fold(re.sub(r"(?<=.)[(\[].*", "", name)): name for name in reversed(table.names)}
    own = {
        field: found[0]
        for field, names in _HEADERS.items()
        if (found := [folded[name] for name in names.split() if name in folded])
    }
    if (
        "shares" in own
        and fold(own["shares"]) == "position"
        and not table.is_numeric(own["shares"])
    ):
        own["side"] = own.pop("shares")
    if not (
        (symbol := own.get("symbol") or table.symbol_column) and own.keys() & {"shares", "value"}
    ):
        raise InputError(
            f"{table.path}: a table of holdings needs the columns symbol, and shares or value, "
            f"and this has: {', '.join(table.names[:20]) or 'none'}."
        )
    return own | {"symbol": symbol}


def _are_holdings(
    table: Table, labels: np.ndarray, amounts: list[str], known: Collection[str]
) -> Mask:
    """A known symbol always is one, even CASH. A remark has no amount, and is no ticker."""
    has_amount = np.any([looks_numeric(table.strings(name)) for name in amounts], axis=0)
    titles = table.text(table.names[0])  # where a row without a symbol says what it is

    def is_holding(label: str, title: str, has_amount: bool) -> bool:
        if spelt_as(label, known) in known:
            return True
        words = title if label in BLANKS else label
        is_other = _TOTAL.fullmatch(words) or _CASH.fullmatch(words)
        return not is_other and bool(has_amount or _TICKER.fullmatch(label))

    return np.array([*map(is_holding, labels, titles, has_amount)], bool)


def _amounts(table: Table, own: Mapping[str, str]) -> tuple[Array, Array]:
    """Each row's shares and value. A minus sign on either, or its side, makes it a short."""
    nothing = np.full(len(table), np.nan)
    shares, value = (table.numbers(own[f]) if f in own else nothing for f in ("shares", "value"))
    with table.blaming(own.get("shares") or own["value"]):
        refuse(np.isinf(shares) | np.isinf(value), "is no finite number.")
        refuse(np.isnan(shares) & np.isnan(value), "is no amount. Give one, or remove the row.")
    is_short = (shares < 0) | (value < 0)
    if "side" in own:
        sides = np.array([fold(text) for text in table.text(own["side"])], object)
        with table.blaming(own["side"]):
            refuse(
                ~np.isin(sides, ["", *" ".join(_SIDES.values()).split()]), "is not long or short."
            )
            refuse(is_short & np.isin(sides, _SIDES[1].split()), "does not fit a negative amount.")
        is_short |= np.isin(sides, _SIDES[-1].split())
    return np.where(is_short, -1, 1) * np.abs(shares), np.where(is_short, -1, 1) * np.abs(value)
