"""A portfolio's holdings, from a broker's export, a frame or a mapping."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nextclose import limits
from nextclose.arrays import Array, Mask
from nextclose.errors import InputError
from nextclose.io.cells import BLANKS, is_text, refuse
from nextclose.io.columns import fold, named, pick_headers
from nextclose.io.numerals import looks_numeric
from nextclose.io.tables import Table, frame_as_table, read_parts
from nextclose.symbols import spelt_as
from nextclose.text import listed

HoldingsLike = Mapping[str, float] | pd.Series | pd.DataFrame | str | Path

# Headers and words as `fold` spells them, the surest first. A unit in brackets does not count.
_HEADERS = {
    "symbol": "symbol ticker symbolcusip symbolisin financialinstrument holding",
    "shares": "shares quantity qty sharesheld numberofshares noofshares units position",
    "value": """value marketvalue currentvalue positionvalue totalvalue localvalue mktvalue mktval
        exposure notional""",
    "side": "side longshort direction ls buysell",
    "currency": "currency ccy",
}
_VAGUE = ("amount", "weight")  # values only in a table that has nothing else
_SIDES = {1: "long buy l b", -1: "short sell s"}
_TOTAL = re.compile(r"(\w+ )?(sub)?totals?( \S+){0,2}:?|sum|summe|gesamt", re.IGNORECASE)
_CASH = re.compile(r"cash\b.*|.* cash|pending activity|\w+\*\*", re.IGNORECASE)
_DERIVATIVES = ("put", "call", "option", "options", "opt", "future", "futures")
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


def read_holdings(given: HoldingsLike, known: Collection[str], **formats: str | None) -> Holdings:
    """Symbols are spelt as the `known` ones. Totals and cash are passed over, with a note.

    `formats` are as for `read_table`.
    """
    table = _table(given, formats)
    limits.check_limit(table.path, len(table), limits.MAX_HOLDINGS, "holdings")
    _refuse_a_second_table(table)
    _refuse_a_holding_in_the_header(table, known)
    own = _columns(table := _without_lots(table))
    amounts = [own[field] for field in ("shares", "value") if field in own]
    is_holding, titles = _are_holdings(table, own["symbol"], amounts, known)
    others = [title[:30] for title in dict.fromkeys(titles[~is_holding]) if title]
    labels = (table := table.where(is_holding)).text(own["symbol"])
    with table.blaming(own["symbol"]):
        refuse(labels == "", "is no symbol. Name the holding, or remove its row.")
    shares, value = _amounts(table, own)
    _refuse_other_units(table, own)
    symbols = [spelt_as(label, known) for label in labels]
    lots = pd.DataFrame({"symbol": symbols, "shares": shares, "value": value})
    lots.loc[(shares == 0) & (np.abs(value) > 0), "shares"] = np.nan
    if (lots := lots[lots["shares"].fillna(lots["value"]) != 0]).empty:
        raise InputError(f"{table.path}: there are no holdings in it.")
    notes = [f"Not counted, as cash, totals or remarks: {listed(others)}."] if others else []
    if repeated := list(lots["symbol"][lots["symbol"].duplicated()].unique()):
        notes.append(f"Several rows of {listed(repeated)} are added up.")
    return Holdings(str(table.path), lots.replace({"value": {0: np.nan}}), notes)


def mixed_currencies(units: Collection[str]) -> InputError:
    return InputError(
        f"The holdings are in {listed(sorted(units))}. Exchange rates carry a risk that is not "
        "modelled, so give each currency's holdings by themselves."
    )


def _table(given: HoldingsLike, formats: Mapping[str, str | None]) -> Table:
    if isinstance(given, str | Path):
        return next(read_parts(given, None, True, **formats))
    if isinstance(given, Mapping | pd.Series):
        given = pd.DataFrame(list(given.items()), columns=["symbol", "value"])
    if not isinstance(given, pd.DataFrame):
        raise InputError("holdings must map symbols to values, or be a DataFrame or a path.")
    return frame_as_table(given, "holdings")


def _fields(names: Sequence[str]) -> dict[str, str]:
    """Of these headers, the one for each field. A percentage is no amount."""
    folded = {_bare(name): name for name in reversed(names) if "%" not in name}
    return pick_headers(_HEADERS, folded)


def _bare(name: str) -> str:
    return fold(re.sub(r"(?<=.)[(\[].*", "", name))


def _columns(table: Table) -> dict[str, str]:
    """The file's name for each field that it has."""
    own = _fields(table.names)
    symbol = own.get("symbol") or table.symbol_column
    for name, words in _words(table, symbol).items():
        if words & {"short", "sell"} or words == {"long"}:
            own = {field: other for field, other in own.items() if other != name} | {"side": name}
    vague = [name for name in table.names if _bare(name) in _VAGUE]
    is_priced = named("close", table.names) and _bare(vague[0]) == "amount" if vague else False
    if not own.keys() & {"shares", "value"} and vague and not is_priced:
        own["value"] = vague[0]
    if not (symbol and own.keys() & {"shares", "value"}):
        raise InputError(
            f"{table.path}: a table of holdings needs the columns symbol, and shares or value, "
            f"and this has: {', '.join(table.names[:20]) or 'none'}." + table.sheet.encoding_hint
        )
    return own | {"symbol": symbol}


def _words(table: Table, but: str | None = None) -> dict[str, set[str]]:
    """The distinct cells of each column of text, folded."""
    texts = (n for n in table.names if n != but and table.names.count(n) == 1)
    return {n: set(map(fold, set(table.text(n)))) - {""} for n in texts if is_text(table.cells(n))}


def _refuse_a_holding_in_the_header(table: Table, known: Collection[str]) -> None:
    """A first row with words for its amounts looks like a row of units."""
    column = _fields(table.names).get("symbol")
    for row in table.sheet.header.below:
        label = dict(zip(table.sheet.header.names, row, strict=False)).get(column or "", "")
        if label and spelt_as(label, known) in known:
            raise InputError(f"{table.path}: the row of {label} has no number. Give its amount.")


def _refuse_a_second_table(table: Table) -> None:
    headers = {word for field in ("symbol", "shares") for word in _HEADERS[field].split()}
    is_above = any(len(_fields(row)) > 1 for row in table.sheet.header.above)
    if is_above or sum(bool(words & headers) for words in _words(table).values()) > 1:
        raise InputError(
            f"{table.path}: it has several tables, such as holdings and transactions. Save the "
            "holdings by themselves."
        )


def _without_lots(table: Table) -> Table:
    """Where a broker lists each position and then its lots, only the positions."""
    for name, words in _words(table).items():
        if {"summary", "lot"} <= words:
            return table.where(np.array([fold(text) != "lot" for text in table.text(name)]))
    return table


def _refuse_other_units(table: Table, own: Mapping[str, str]) -> None:
    units = set(table.text(own["currency"])) - {""} if "currency" in own else set()
    amounts = "".join(table.text(own["value"])) if "value" in own else ""
    for found in (units, {c for c in set(amounts) if unicodedata.category(c) == "Sc"}):
        if len(found) > 1:
            raise mixed_currencies(found)
    for name, words in _words(table, own["symbol"]).items():
        if words.intersection(_DERIVATIVES):
            with table.blaming(name):
                marked = np.array([fold(text) in _DERIVATIVES for text in table.text(name)])
                refuse(marked, "is a contract, and no share. Remove the row, or give its exposure.")


def _are_holdings(
    table: Table, symbol: str, amounts: list[str], known: Collection[str]
) -> tuple[Mask, np.ndarray]:
    """Which rows are holdings, and what each calls itself.

    A known symbol always is one, even CASH. A remark has no amount, and is no ticker.
    """
    has_amount = np.any([looks_numeric(table.strings(name)) for name in amounts], axis=0)
    texts = [table.text(name) for name in _words(table, symbol) if name not in amounts]

    def judged(label: str, has_amount: bool, *cells: str) -> tuple[bool, str]:
        if spelt_as(label, known) in known:
            return True, label
        for words in cells if label in BLANKS else [label]:
            if _TOTAL.fullmatch(words) or _CASH.fullmatch(words):
                return False, words
        return bool(has_amount or _TICKER.fullmatch(label)), label

    rows = np.array([*map(judged, table.text(symbol), has_amount, *texts)], object).reshape(-1, 2)
    return rows[:, 0].astype(bool), rows[:, 1]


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
