"""Tables of earnings reports and dividends, from a file or a frame."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial, reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from nextclose import limits
from nextclose.arrays import Days
from nextclose.bars.event_merge import displacing
from nextclose.bars.events import AFTER_CLOSE, BEFORE_OPEN, DIVIDEND, EARNINGS, NOTICE
from nextclose.errors import InputError
from nextclose.io.cells import BLANKS, CellError, refuse
from nextclose.io.columns import fold, pick_headers
from nextclose.io.dates import Stamps, parse_dates
from nextclose.io.folders import price_files
from nextclose.io.prices import read_symbols_column
from nextclose.io.tables import Table, frame_as_table, read_parts

EventsLike = pd.DataFrame | str | Path | Sequence[pd.DataFrame | str | Path] | None

# Headers and words as `fold` spells them. A header of the first two says what its dates are.
_HEADERS = {
    EARNINGS: "earningsdate reportdate",
    DIVIDEND: "exdate exdividenddate exdivdate",
    "date": "date eventdate",
    "kind": "kind type event eventtype",
    "time": "time timing when timeofday",
    "amount": "amount dividend dividends cash cashamount dividendamount",
    "announced": "announced announcedon declared declarationdate",
}
_KINDS = {EARNINGS: "earnings earning report results", DIVIDEND: "dividend dividends exdividend"}
_TIMES = {
    BEFORE_OPEN: "beforeopen bmo beforemarketopen beforemarket premarket timepremarket",
    AFTER_CLOSE: "afterclose amc aftermarketclose aftermarket afterhours postmarket timeafterhours",
    None: "unknown tas tns tbd tba timenotsupplied",
}

_ZONES = {
    "America/New_York": "et est edt",
    "America/Chicago": "ct cst cdt",
    "America/Denver": "mt mst mdt",
    "America/Los_Angeles": "pt pst pdt",
    "Europe/London": "bst",
    "Europe/Berlin": "cet cest",
    "Asia/Tokyo": "jst",
}
_KEY = ["symbol", "date", "kind"]


def read_events(given: EventsLike, last_bars: Mapping[str, date] = {}) -> pd.DataFrame | None:
    """The events of frames, files or folders, with the columns of events/ but `source`.

    Of two parts' dates for one event, the later part's counts, as in a store with these last bars.
    """
    parts: list[pd.DataFrame] = []
    for each in given if isinstance(given, list | tuple) else [] if given is None else [given]:
        if isinstance(each, pd.DataFrame):
            parts.append(_each_once(_events(frame_as_table(each, "events"))))
        elif isinstance(each, str | Path):
            parts += map(read_events_file, price_files(each))
        else:
            raise InputError(f"events must be a DataFrame or a path, not a {type(each).__name__}.")
    if not parts:
        return None
    events = reduce(partial(displacing, last_bars=last_bars), parts)
    return events.sort_values(_KEY, ignore_index=True)


def read_events_file(path: Path, **formats: str | None) -> pd.DataFrame:
    """One file's events. `formats` are as for `read_table`."""
    (table,) = read_parts(path, None, False, **formats)
    return _each_once(_events(table))


def _events(table: Table) -> pd.DataFrame:
    limits.check_limit(table.path, len(table), limits.MAX_EVENTS, "events")
    own = pick_headers(_HEADERS, {fold(name): name for name in table.names})
    implied = [kind for kind in _KINDS if kind in own]
    dated = own.get(implied[0]) if len(implied) == 1 else own.get("date")
    if not (dated and table.symbol_column and (len(implied) == 1 or "kind" in own)):
        raise InputError(
            f"{table.path}: a table of events needs the columns symbol, date and kind "
            f"(earnings or dividend), and this has: {', '.join(table.names[:20]) or 'none'}."
            + table.sheet.encoding_hint
        )
    nothing, stamps = np.full(len(table), None), table.times(dated)
    with table.blaming(dated):
        refuse(np.isnat(stamps.local), "is no date. Give every event its date.")
    kinds = _read(table, own["kind"], _kind) if "kind" in own else implied[0]
    times = _read(table, own["time"], _time) if "time" in own else nothing
    times = np.where(pd.isna(times), _clocks(stamps), times)
    for column in (own.get("time"), dated):
        times = _with_offsets(table, column, times, stamps.days) if column else times
    amounts = table.numbers(own["amount"]) if "amount" in own else nothing.astype(float)
    announced = table.days(own["announced"]) if "announced" in own else nothing
    events = pd.DataFrame(
        {
            "symbol": pd.array(read_symbols_column(table, table.symbol_column), "str"),
            "date": stamps.days,
            "kind": kinds,
            "time": pd.array(times, "str"),
            "amount": amounts,
            "announced": announced.astype("datetime64[D]"),
        }
    )
    pays = events["kind"] == DIVIDEND
    with table.blaming(own.get("amount", dated)):
        refuse((pays & (events["amount"] < 0)).to_numpy(), "is no dividend. Give its cash.")
    return events.assign(time=events["time"].mask(pays), amount=events["amount"].where(pays))


def _read(table: Table, column: str, meaning: Callable[[str], str | None]) -> np.ndarray:
    """What each cell of a column of words means. `meaning` raises ValueError with its complaint."""
    codes, texts = pd.factorize(table.text(column))
    meanings = []
    for code, text in enumerate(texts):
        try:
            meanings.append(meaning(text))
        except ValueError as complaint:
            with table.blaming(column):
                raise CellError(int((codes == code).argmax()), str(complaint)) from None
    return np.array(meanings, object)[codes]


def _kind(text: str) -> str:
    for kind, words in _KINDS.items():
        if fold(text) in words.split():
            return kind
    raise ValueError("is no kind of event. Write earnings or dividend.")


def _time(text: str) -> str | None:
    for time, words in _TIMES.items():
        if fold(text) in words.split():
            return time
    if text in BLANKS:
        return None
    with_minutes = re.sub(r"^(\d\d?) ?(?=[aApP][mM])", r"\1:00 ", text)
    try:
        return _clocks(parse_dates(pa.chunked_array([[f"2000-01-03 {with_minutes}"]])))[0]  # type: ignore[no-any-return]
    except CellError:
        raise ValueError(
            "is no time. Write before_open, after_close, or one such as 16:05."
        ) from None


def _clocks(stamps: Stamps) -> np.ndarray:
    """Times of day as "16:05" or "16:05-05:00". Midnight is what programs add to a bare day."""
    clocks = np.full(len(stamps.local), None)
    for row in np.flatnonzero(stamps.local > stamps.days):
        clocks[row] = f"{stamps.local[row].item():%H:%M}"
        if not np.isnan(offset := stamps.offset[row]):
            hours, minutes = divmod(abs(int(offset)) // 60, 60)
            clocks[row] += f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"
    return clocks


def _with_offsets(table: Table, column: str, times: np.ndarray, days: Days) -> np.ndarray:
    """The times, with that day's offset where a cell of the column ends in a zone's name."""
    cells = pd.Series(table.text(column), dtype="str").str.lower()
    names = cells.str.extract(r"(?:\d|[ap]m) ([a-z]{1,3}t)$")[0]
    names = names[pd.Series(times, dtype="str").str.len() == len("16:00")]
    for name, own in names.groupby(names):
        zone = next((zone for zone, words in _ZONES.items() if name in words.split()), None)
        if not zone:
            with table.blaming(column):
                raise CellError(own.index[0], "has an unknown zone. Give an offset, as in +05:30.")
        noons = pd.DatetimeIndex(days[own.index] + np.timedelta64(12, "h")).tz_localize(zone)
        times[own.index] += [noon.isoformat()[-len("+05:30") :] for noon in noons]
    return times


def _each_once(events: pd.DataFrame) -> pd.DataFrame:
    """Without repeats. Two amounts on one day are two dividends, such as a special one.

    A row that became known later is no repeat. It takes what it leaves blank from the earlier.
    """
    events = events.assign(known=events["announced"].fillna(events["date"] - NOTICE))
    events = events.sort_values([*_KEY, "known", "amount", "time"])
    is_vague = events.duplicated([*_KEY, "known"]) & events["amount"].isna()
    is_afterthought = events.duplicated(_KEY) & (events["known"] > events["date"])
    events = events[~is_vague & ~is_afterthought]
    events = events.assign(
        **{name: events.groupby(_KEY)[name].ffill() for name in ("time", "amount")}
    )
    events = events.drop_duplicates([*_KEY, "known", "amount"], ignore_index=True)
    return events.drop(columns="known")
