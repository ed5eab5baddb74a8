"""Users' text, made safe to show, and the figures and phrases that messages share."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

from nextclose.errors import InputError

MOST_NAMED = 20


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a name cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def text_encoding(name: str) -> str:
    """The name, once it is seen to be that of an encoding of text."""
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise InputError(f"encoding {name!r} is unknown. Give one such as cp1250 or gbk.") from None
    return name


def one_line(text: str) -> str:
    """Printable text, with a space for each line break."""
    return printable(text).replace("\n", " ")


def first_line(error: BaseException) -> str:
    """The first line of an error's message, or else its kind."""
    return str(error).partition("\n")[0] or type(error).__name__


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short_date(day: date) -> str:
    """A day as in "8 Mar 2024"."""
    return f"{day.day} {day:%b %Y}"


def days_ahead(horizons: Iterable[int]) -> str:
    """What forecasts of these horizons are for, as in "the next 5 trading days"."""
    longest = max(horizons)
    return f"the next {longest} trading days" if longest > 1 else "the next trading day"


def some(names: Sequence[str]) -> str:
    """The first names, and how many more there are."""
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def by_reason(reasons: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each reason with `some` of its symbols, from pairs of a symbol and a reason."""
    symbols: dict[str, dict[str, None]] = {}
    for symbol, reason in reasons:
        symbols.setdefault(reason, {})[symbol] = None
    return {reason: some(list(named)) for reason, named in symbols.items()}


def with_reasons(reasons: Iterable[tuple[str, str]], most: int = 3) -> str:
    """Symbols and what befell them, as in "A, B: stale. C: too short."."""
    told = [
        f"{symbols}{symbols and ': '}{why.rstrip('.')}."
        for why, symbols in by_reason(reasons).items()
    ]
    more = [f"And {counted(len(told) - most, 'more reason')}."] if len(told) > most else []
    return " ".join(told[:most] + more)


def number(value: Any, style: str = ".4g") -> str:
    """A value in a format, or a dash for NaN. Zero has no minus sign.

    A "g" format has no exponent below a billion.
    """
    if value != value:
        return "-"
    if not style.endswith("g"):
        text = format(value, style)
        return text.lstrip("+-") if style.endswith(("f", "%")) and not text.strip("+-0.%") else text
    text = format(value, style.replace(".", ",."))
    return f"{value:,.0f}" if "e+" in text and abs(value) < 1e9 else text.rstrip(".")


def pvalue(value: float) -> str:
    """A p-value for a table, as in "0.042" or "<0.001"."""
    return "<0.001" if value < 0.001 else number(value, ".3f")


def p_clause(value: float) -> str:
    """A p-value for a sentence, as in "p = 0.042" or "p < 0.001"."""
    return "p < 0.001" if value < 0.001 else f"p = {pvalue(value)}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """Names for a sentence, as in "A, B and C" or "A, B and 7 more"."""
    shown = [*names[: most - 1], f"{len(names) - most + 1} more"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
