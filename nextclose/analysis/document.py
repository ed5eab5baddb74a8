"""A summary as headings, tables and sentences, for a terminal or a notebook."""

import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Self

from nextclose.tabular import DisplayTable
from nextclose.text import one_line

_WIDTH = 98  # with the indent, lines of 100 characters
_UNBROKEN = re.compile(r"\bp [<=] |--\w+ ")  # a line does not end inside "p = 0.2" or an option


@dataclass(frozen=True)
class Note:
    """A few sentences, which may hang from a short mark."""

    words: str
    mark: str = ""

    def lines(self) -> list[str]:
        lead = f"{self.mark:<6}" if self.mark else ""
        words = _UNBROKEN.sub(lambda found: found[0].replace(" ", "\0"), one_line(self.words))
        wrapped = textwrap.wrap(words, _WIDTH - len(lead), break_on_hyphens=False)
        return (lead + f"\n{' ' * len(lead)}".join(wrapped).replace("\0", " ")).split("\n")

    def html(self) -> str:
        return f"<p>{f'<b>{escape(self.mark)}</b> ' if self.mark else ''}{escape(self.words)}</p>"


@dataclass(frozen=True)
class Section:
    """A heading with its tables and notes."""

    title: str
    parts: Sequence[DisplayTable | Note]

    def text(self) -> str:
        """The title, and under it the parts indented, with a blank line after each table."""
        lines = [one_line(self.title)]
        for part in self.parts:
            lines += [*part.lines(), ""] if isinstance(part, DisplayTable) else part.lines()
        return "\n".join([lines[0], *(f"  {line}".rstrip() for line in lines[1:])]).rstrip()

    def markdown(self) -> str:
        """Tables are indented, which makes them code, so that no name in one is read as markup."""
        blocks = [f"#### {_literal(self.title)}"]
        for part in self.parts:
            if isinstance(part, DisplayTable):
                blocks.append(textwrap.indent("\n".join(part.lines()), "    "))
            else:
                blocks.append(_literal(f"{part.mark} {part.words}".strip()))
        return "\n\n".join(blocks)

    def html(self) -> str:
        return f"<h4>{escape(self.title)}</h4>{''.join(part.html() for part in self.parts)}"


def _literal(text: str) -> str:
    """One line of text, with a backslash before each sign that Markdown could act on."""
    return re.sub(r"[\\`*_<>\[\]#&~|$@]|:(?=//)|(?<=www)\.|^[-+]", r"\\\g<0>", one_line(text))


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


class Summarised(ABC):
    """A result that prints as its summary, in a terminal or a notebook."""

    @abstractmethod
    def summary(self) -> Summary: ...

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
