"""What a symbol may be."""

import re
from collections.abc import Collection, Container, Iterable
from typing import Literal

from nextclose.errors import InputError, suggestion

SourceKind = Literal["yahoo", "file"]  # where a symbol's bars come from

_WORD = re.compile(r"[^\s,]+")
_YAHOO_SYMBOL = re.compile(r"[A-Z0-9^][A-Z0-9^=.&_-]{0,31}")


def spelt_as(name: str, known: Container[str]) -> str:
    """The symbol that a user means: the known one of that name, or else its upper case."""
    return name if name in known else name.upper()


def find_symbol(name: str, known: Collection[str], place: str) -> str:
    """As `spelt_as`, for a symbol that must be among the `known` ones, which are in `place`."""
    if (symbol := spelt_as(name, known)) in known:
        return symbol
    hint = suggestion(symbol, known) if known else "It has no symbols."
    raise InputError(f"{name!r} is not in {place}. {hint}")


def join_symbols(names: Iterable[str]) -> str:
    """Symbols as the one string that flows take."""
    return ", ".join(names)


def split_symbols(text: str, known: Iterable[str] = ()) -> list[str]:
    """The symbols in a list typed with commas or spaces, each once.

    A known symbol that holds either, such as "AAPL US Equity", stays whole. So does a name that
    only looks like one, such as "MSFT US Equity", whose words are not meant as three symbols.
    """
    known = set(known)
    phrases = {symbol.upper(): symbol for symbol in known if _WORD.fullmatch(symbol) is None}
    if not phrases:
        return list(dict.fromkeys(_WORD.findall(text)))
    longest_first = "|".join(map(re.escape, sorted(phrases, key=len, reverse=True)))
    pieces = re.split(rf"(?<![^\s,])({longest_first})(?![^\s,])", text, flags=re.IGNORECASE)
    inner = {word for phrase in phrases for word in _WORD.findall(phrase)[1:]} - known
    names = []
    for position, piece in enumerate(pieces):
        if position % 2:
            names.append(piece if piece in known else phrases.get(piece.upper(), piece))
            continue
        for words in map(str.split, piece.split(",")):
            is_one = not inner.isdisjoint(map(str.upper, words[1:]))
            names += [" ".join(words)] if is_one else words
    return list(dict.fromkeys(names))


def yahoo_symbol(symbol: str) -> str:
    """Yahoo's upper-case spelling. Anything that could steer a URL is refused."""
    if not _YAHOO_SYMBOL.fullmatch(symbol.upper()):
        raise InputError(
            f"{symbol!r} is no Yahoo symbol. Use up to 32 letters, digits and ^ = . - & _"
        )
    return symbol.upper()
