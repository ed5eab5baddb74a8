"""What a symbol may be."""

import re

from nextclose.errors import InputError

_YAHOO_SYMBOL = re.compile(r"[A-Z0-9^][A-Z0-9^=.&_-]{0,31}")


def split_symbols(text: str) -> list[str]:
    """The symbols in a list typed with commas or spaces, each once."""
    return list(dict.fromkeys(text.replace(",", " ").split()))


def yahoo_symbol(symbol: str) -> str:
    """Yahoo's upper-case spelling. Anything that could steer a URL is refused."""
    if not _YAHOO_SYMBOL.fullmatch(symbol.upper()):
        raise InputError(
            f"{symbol!r} is no Yahoo symbol. Use up to 32 letters, digits and ^ = . - & _"
        )
    return symbol.upper()
