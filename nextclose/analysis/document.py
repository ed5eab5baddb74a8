"""A summary as headings, tables and sentences, for a terminal or a notebook."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Self

from nextclose.text import printable

_WIDTH = 100
_UNBROKEN = re.compile(r"\bp [<=] |--\w+ ")  # a line does not end inside "p = 0.2" or an option


@dataclass(frozen=True)
class Grid:
    """Rows of cells. `align` has an l or an r for each column."""

    rows: Sequence[Sequence[str]]
    align: str
    header: bool = True

    def text(self) -> str:
        rows = [[_one_line(cell) for cell in row] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        pads = [str.ljust if side == "l" else str.rjust for side in self.align]
        lines = ("  ".join(p(c, w) for p, c, w in zip(pads, r, widths, strict=True)) for r in rows)
        return "\n".join(f"  {line}".rstrip() for line in lines)

    def html(self) -> str:
        lines = []
        for number, row in enumerate(self.rows):
            tag = "th" if self.header and number == 0 else "td"
            cells = (
                f'<{tag} style="text-align:{"left" if side == "l" else "right"}">'
                f"{escape(cell)}</{tag}>"
                for side, cell in zip(self.align, row, strict=True)
            )
            lines.append(f"<tr>{''.join(cells)}</tr>")
        return f"<table>{''.join(lines)}</table>"


@dataclass(frozen=True)
class Note:
    """A few sentences, which may hang from a short mark."""

    words: str
    mark: str = ""

    def text(self) -> str:
        lead = f"  {self.mark:<6}" if self.mark else "  "
        words = _UNBROKEN.sub(lambda found: found[0].replace(" ", "\0"), _one_line(self.words))
        lines = textwrap.wrap(words, _WIDTH - len(lead), break_on_hyphens=False)
        return lead + f"\n{' ' * len(lead)}".join(lines).replace("\0", " ")

    def html(self) -> str:
        return f"<p>{f'<b>{escape(self.mark)}</b> ' if self.mark else ''}{escape(self.words)}</p>"


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Grid | Note]

    def text(self) -> str:
        """A blank line follows each table."""
        parts = (part.text() + "\n" * isinstance(part, Grid) for part in self.parts)
        return "\n".join([_one_line(self.title), *parts]).rstrip()

    def html(self) -> str:
        return f"<h4>{escape(self.title)}</h4>{''.join(part.html() for part in self.parts)}"


class Summary(str):
    """Plain text that a notebook shows as HTML."""

    sections: Sequence[Section]

    @classmethod
    def of(cls, sections: Sequence[Section]) -> Self:
        summary = cls("\n\n".join(section.text() for section in sections))
        summary.sections = sections
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        # The class stops a notebook from reading the dollar signs in two names as a formula.
        body = "".join(section.html() for section in self.sections)
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def number(value: float, style: str = ".4g") -> str:
    """A dash for a figure that is not defined, and no exponent for thousands or millions."""
    if math.isnan(value):
        return "-"
    if not style.endswith("g"):
        return format(value, style)
    text = format(value, style.replace(".", ",."))
    return f"{value:,.0f}" if "e+" in text and abs(value) < 1e9 else text.rstrip(".")


def pvalue(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value, ".3f")


def p_clause(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {pvalue(value)}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """As in "A, B and C"."""
    shown = [*names[: most - 1], f"{len(names) - most + 1} more"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")
