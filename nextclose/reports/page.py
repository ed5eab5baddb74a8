"""A report as parts with words, tables and charts, and the one HTML file that holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from nextclose.analysis.document import Section
from nextclose.charts.chart import Chart
from nextclose.charts.colours import GREY, INK
from nextclose.outfile import replacing
from nextclose.reports.packing import Pack
from nextclose.tabular import DisplayTable, symbol_link


class Link(NamedTuple):
    """A symbol that leads to its details, with a few words."""

    symbol: str
    words: str


class Tile(NamedTuple):
    """A headline figure. It may list some symbols, and then say how many `more` there are."""

    title: str
    figure: str
    remark: str = ""
    links: Sequence[Link] = ()
    more: str = ""


@dataclass(frozen=True)
class PagePart:
    """A section of a report, which shows what it has in the order of these fields.

    With a `fold`, the table and small print are hidden behind those words until they are clicked.
    """

    title: str = ""
    tiles: Sequence[Tile] = ()
    words: Sequence[str] = ()
    cautions: Sequence[str] = ()
    table: DisplayTable | None = None
    small_print: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    sections: Sequence[Section] = ()
    fold: str = ""


@dataclass(frozen=True)
class Page:
    """A whole report.

    `details` has each symbol's parts, of which the reader sees one symbol's at a time. They follow
    the first `details_after` of the parts. `siblings` names the reports in this one's folder, with
    True for itself. From the time `expires`, in seconds since 1970, the page says that it is old.
    """

    title: str
    subtitle: str
    parts: Sequence[PagePart]
    details: Mapping[str, Sequence[PagePart]] | None = None
    details_after: int = 1
    siblings: Mapping[str, bool] | None = None
    expires: int | None = None


def render(page: Page) -> bytes:
    """The page as one HTML file, with its scripts, styles and data."""
    pack = Pack()

    def packed(part: PagePart) -> dict[str, Any]:
        lists = {
            "tiles": [t[:3] for t in part.tiles],
            "words": part.words,
            "cautions": part.cautions,
        }
        return {"title": part.title, **lists, "charts": list(map(pack.chart, part.charts))}

    details = [(name, list(map(packed, parts))) for name, parts in (page.details or {}).items()]
    charts = [list(map(pack.chart, part.charts)) for part in page.parts]
    data = {"pool": pack.pool, "details": details, "ink": INK, "grey": GREY}
    html = _template().render(page=page, charts=charts, data=data, symbol_link=symbol_link)
    # The library is most of the file, so it is joined as bytes and never passes through Jinja.
    before, after = html.encode(errors="replace").split(b"<!--plotly-->")
    library = files("plotly").joinpath("package_data/plotly.min.js").read_bytes()
    return b"".join([before, b"<script>", library, b"</script>", after])


def write_page(page: Page, file: Path) -> None:
    """Write the page atomically. A file that would be the same is left alone."""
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
    return environment.get_template("page.html")
