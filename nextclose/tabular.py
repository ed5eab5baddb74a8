"""The layout of a table, as lines for a terminal or as HTML for a report or a notebook.

The lines are padded here, because rich takes 2 s for 5,000 rows of ten columns, 40 times as long.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Any, Literal, Self
from urllib.parse import quote

from nextclose.text import number, one_line, printable, pvalue

Row = Mapping[Any, Any]
Format = str | Callable[[Row], str]


@dataclass(frozen=True)
class Column:
    """A column that shows each row's value under `key`, and a dash for None or NaN.

    `show` is a format for the value, or a function of the whole row, and `in_terminal` takes its
    place there. `kind` is the cells' CSS class: by default "number" if there is a format, and
    else "text". Only numbers are aligned to the right. A report sorts them by `sort_key`, or else
    by their own values.
    """

    title: str
    key: str | int
    show: Format = ""
    kind: Literal["", "number", "text", "symbol", "verdict", "words"] = ""
    in_terminal: Format = ""
    sort_key: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", self.kind or ("number" if self.show else "text"))

    def value(self, row: Row) -> Any:
        """The row's value, or None if it has none."""
        value = row.get(self.key)
        return value if value == value else None

    def rank(self, row: Row) -> Any:
        """What the row is sorted by, or None."""
        return row.get(self.sort_key) if self.sort_key else self.value(row)

    def text(self, row: Row, show: Format = "") -> str:
        """The row's cell, in the column's own format unless `show` gives another."""
        value, show = self.value(row), show or self.show
        if value is None:
            return "-"
        return printable(show(row) if callable(show) else number(value, show))


@dataclass(frozen=True)
class DisplayTable:
    """Rows laid out under columns. It has a header if any column has a title.

    In a report, `name` is its id, and the reader can sort and filter a `sortable` one.
    """

    columns: Sequence[Column]
    rows: Sequence[Row]
    name: str = ""
    sortable: bool = False

    def without_empty_columns(self) -> Self:
        filled = [c for c in self.columns if any(c.value(row) is not None for row in self.rows)]
        return replace(self, columns=filled)

    def lines(self) -> list[str]:
        """The header, and then one line for each row, never cut or wrapped."""
        padded = []
        for column in self.columns:
            cells = [one_line(column.title)] if self._has_header else []
            cells += [column.text(row, column.in_terminal).replace("\n", " ") for row in self.rows]
            align, width = str.rjust if column.kind == "number" else str.ljust, max(map(len, cells))
            padded.append([align(cell, width) for cell in cells])
        return ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]

    def html(self, linked: bool = False) -> str:
        """A table element, with all text escaped. If `linked`, its symbols are links."""
        head = "".join(map(self._heading, self.columns)) if self._has_header else ""
        rows = ("".join(self._cell(c, row, linked) for c in self.columns) for row in self.rows)
        body = "".join(f"<tr>{row}</tr>\n" for row in rows)
        return f"<table>{head and f'<thead><tr>{head}</tr></thead>'}<tbody>{body}</tbody></table>"

    @property
    def _has_header(self) -> bool:
        return any(column.title for column in self.columns)

    def _heading(self, column: Column) -> str:
        title = escape(printable(column.title))
        key = f' data-key="{escape(str(column.key))}"' if self.sortable else ""
        content = f"<button>{title}</button>" if self.sortable else title
        return f'<th scope="col" class="{column.kind}"{key}{self._style(column)}>{content}</th>'

    def _cell(self, column: Column, row: Row, linked: bool) -> str:
        value, content = column.rank(row), escape(column.text(row))
        # page.js sorts by data-value, and filters by the cells that have a class.
        attribute = f' class="{column.kind}"'
        if column.kind == "number":
            attribute = "" if value is None else f' data-value="{escape(str(value))}"'
        elif column.kind == "symbol" and linked:
            content = symbol_link(value)
        elif column.kind == "verdict" and value:
            content = f'<span class="{escape(value)}">{content}</span>'
        return f"<td{attribute}{self._style(column)}>{content}</td>"

    def _style(self, column: Column) -> str:
        """The alignment, for a notebook. A report's own tables get it from page.css."""
        side = "right" if column.kind == "number" else "left"
        return "" if self.name else f' style="text-align:{side}"'


def symbol_link(symbol: str) -> str:
    """The link to a symbol's details in a report."""
    name = escape(printable(symbol))
    return f'<a href="#symbol={quote(symbol, safe="")}" data-symbol="{name}">{name}</a>'


def frame_table(frame: Any, *columns: Column, title: str = "") -> DisplayTable:
    """A pandas frame's index, under `title`, and then some of its columns."""
    return DisplayTable(
        [Column(title, ""), *columns], frame.reset_index(names="").to_dict("records")
    )


def side_by_side(figures: Sequence[Column], overall: Sequence[Row], name: str = "") -> DisplayTable:
    """A column for each preset and a row for each figure that any has."""
    filled = DisplayTable(figures, overall).without_empty_columns().columns
    rows = [{"": f.title} | {row["preset"]: f.text(row) for row in overall} for f in filled]
    presets = (Column(row["preset"], row["preset"], kind="number") for row in overall)
    return DisplayTable([Column("", ""), *presets], rows, name)


def p_column(title: str, key: str) -> Column:
    return Column(title, key, lambda row: pvalue(row[key]))


def interval_columns(style: str) -> tuple[Column, Column]:
    return Column("95% from", "lower", style), Column("to", "upper", style)
