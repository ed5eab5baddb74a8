"""A report as parts with words, tables and charts, and the one HTML file that holds them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from nextclose.analysis.document import Section
from nextclose.charts.chart import GREY, INK, Chart
from nextclose.errors import InputError
from nextclose.outfile import replacing
from nextclose.reports.packing import Pack
from nextclose.text import printable


@dataclass(frozen=True)
class Field:
    """A column, sorted by the value under `key`. `show` is a format, or takes the whole row."""

    title: str
    key: str
    show: str | Callable[[Mapping[str, Any]], str] = ""
    kind: Literal["number", "text", "symbol", "verdict", "words"] = "number"

    def cell(self, row: Mapping[str, Any]) -> tuple[Any, str]:
        """The value, or None if there is none, and its text."""
        value = row.get(self.key)
        if value is None or value != value:
            return None, "-"
        return value, printable(self.show(row) if callable(self.show) else format(value, self.show))


@dataclass(frozen=True)
class Table:
    """Columns without any value are left out. A `sortable` one also filters.

    A table with a `fold` is hidden behind those words, until they are clicked.
    """

    name: str
    fields: Sequence[Field]
    rows: Sequence[Mapping[str, Any]]
    sortable: bool = True
    fold: str = ""

    @property
    def columns(self) -> dict[Field, list[tuple[Any, str]]]:
        every = {field: list(map(field.cell, self.rows)) for field in self.fields}
        return {f: cells for f, cells in every.items() if any(v is not None for v, _ in cells)}


class Tile(NamedTuple):
    """A headline figure."""

    title: str
    figure: str
    remark: str = ""


@dataclass(frozen=True)
class Part:
    """What it has is shown in the order of these fields."""

    title: str = ""
    tiles: Sequence[Tile] = ()
    words: Sequence[str] = ()
    cautions: Sequence[str] = ()
    table: Table | None = None
    small_print: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    sections: Sequence[Section] = ()


@dataclass(frozen=True)
class Page:
    """`details` has each symbol's parts, of which the reader sees one symbol's at a time.

    They follow the first `details_after` of the parts.
    """

    title: str
    subtitle: str
    parts: Sequence[Part]
    details: Mapping[str, Sequence[Part]] | None = None
    details_after: int = 1


def render(page: Page) -> bytes:
    pack = Pack()

    def packed(part: Part) -> dict[str, Any]:
        lists = {name: getattr(part, name) for name in ("tiles", "words", "cautions")}
        return {"title": part.title, **lists, "charts": list(map(pack.chart, part.charts))}

    details = [(name, list(map(packed, parts))) for name, parts in (page.details or {}).items()]
    charts = [list(map(pack.chart, part.charts)) for part in page.parts]
    data = {"pool": pack.pool, "details": details, "ink": INK, "grey": GREY}
    html = _template().render(page=page, charts=charts, data=data)
    # The library is most of the file, so it is joined as bytes and never passes through Jinja.
    before, after = html.encode(errors="replace").split(b"<!--plotly-->")
    library = files("plotly").joinpath("package_data/plotly.min.js").read_bytes()
    return b"".join([before, b"<script>", library, b"</script>", after])


def report_file(name: str | Path, option: str = "--report") -> Path:
    """Checked before the work, not after it."""
    file = Path(name).expanduser().absolute()
    if file.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{option} {name}: a report is a web page. End the name in .html.")
    if not file.parent.is_dir() or file.is_dir():
        raise InputError(f"{option} {name}: name a file in a folder that exists.")
    return file


def write_page(page: Page, file: Path) -> None:
    """The file changes at a stroke, and not at all if it would be the same."""
    content = render(page)
    if file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content:
        return
    with replacing(file) as new:
        new.write_bytes(content)


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("nextclose.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"zip": zip, "as_html": lambda section: Markup(section.html())}
    return environment.get_template("page.html")
