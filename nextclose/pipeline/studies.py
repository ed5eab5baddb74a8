"""The work of `regress` and `seasonality` on a file or the store, for commands and flows alike."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from nextclose.analysis.histories import PriceHistories, PriceHistory
from nextclose.analysis.sources import ColumnSource, SymbolSource, open_file
from nextclose.analysis.study import Study, StudyRequest, run_study
from nextclose.export import export
from nextclose.io.tables import EXTENSIONS
from nextclose.outfile import check_out, check_spares

_FORMAT_SETTING = re.compile(rb"(?m)^[^#\n]*(dates|decimal|encoding|columns)")


def carry_out(request: StudyRequest, config: str | None, store: str | None) -> Study:
    """Fit the regressions that a request asks for, and write their table if it names a file."""
    out, file = request.out and check_out(request.out), request.file
    check_spares(out, [file])
    study = run_study(request, _source(request, config, store, out))
    if out:
        export([pa.Table.from_pandas(study.table, preserve_index=False)], out)
    return study


def find_history(
    source: str, symbol: str | None, dates: str | None, config: str | None, store: str | None
) -> PriceHistory:
    """The prices of a stored symbol, or those of `symbol` in a price file or a folder."""
    path = Path(source).expanduser()
    if path.is_file() or path.suffix.lower() in EXTENSIONS or (symbol and path.is_dir()):
        return PriceHistories.of_files(path, **_formats(dates, config)).history(symbol)
    return _stored_prices(config, store).history(source)


def _stored_prices(
    config: str | None, store: str | None, out: Path | None = None
) -> PriceHistories:
    # A regression on a file needs none of these, and they take a while to load.
    from nextclose.config import load_config
    from nextclose.storage.bars import read_bars
    from nextclose.storage.inputs import inputs_of
    from nextclose.storage.store import Store
    from nextclose.storage.symbols import read_symbols

    project = load_config(config, store)
    check_spares(out, inputs_of(project) if out else ())
    opened = Store.open(project.store)
    opened.check()
    infos = read_symbols(opened)
    return PriceHistories(
        "the store", list(infos), lambda s: read_bars(opened, [infos[n] for n in s])
    )


def _source(
    request: StudyRequest, config: str | None, store: str | None, out: Path | None
) -> ColumnSource:
    if request.file is None:
        return SymbolSource(_stored_prices(config, store, out), request.on != "prices")
    names, formats = [*request.y, *request.x], _formats(request.dates, config)
    return open_file(request.file, names, request.on, request.weights, **formats)


def _formats(dates: str | None, config: str | None) -> dict[str, Any]:
    """How to read a file. The settings are loaded only if they may say, since pydantic is slow."""
    default = Path("nextclose.toml")
    if not (config or (default.is_file() and _FORMAT_SETTING.search(default.read_bytes()))):
        return {"dates": dates}
    from nextclose.config import load_config

    given = load_config(config)
    return {**given.formats, "dates": dates or given.dates, "columns": given.columns}
