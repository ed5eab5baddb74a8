"""New events laid over the stored ones, so that a date which has moved or gone leaves no trace."""

from collections.abc import Mapping
from datetime import date

import pandas as pd

from nextclose.bars.events import DIVIDEND, EARNINGS, SAME_DIVIDEND, SAME_REPORT

YAHOO = "yahoo"  # as a `source`; any other is a file's path

_KEY = ["symbol", "kind", "date"]
# Two sources mean the same event by dates this near. Once a dividend is paid, they must be nearer,
# since some funds pay every week.
_SAME = {EARNINGS: pd.Timedelta(SAME_REPORT), DIVIDEND: pd.Timedelta(SAME_DIVIDEND)}
_SAME_ONCE_PAID = pd.Timedelta(days=5)
_LATELY = pd.Timedelta(days=14)


def with_file(
    stored: pd.DataFrame, new: pd.DataFrame, source: str, last_bars: Mapping[str, date]
) -> pd.DataFrame:
    """A file's events in place of those that it gave before, and of other dates for the same ones.

    A file with no history, that is with at most one old date of a kind for each symbol, is a
    rolling calendar. It leaves the past events before each symbol's first date alone.
    """
    is_old = new["date"] <= pd.Timestamp(max(last_bars.values(), default=date.max)) - _LATELY
    is_rolling = not new[is_old].drop_duplicates(_KEY).duplicated(_KEY[:2]).any()
    firsts = new.groupby(_KEY[:2])["date"].min().reindex(pd.MultiIndex.from_frame(stored[_KEY[:2]]))
    stays = is_rolling & has_passed(stored, last_bars) & ~(stored["date"] >= firsts.to_numpy())
    return displacing(
        stored[stays | (stored["source"] != source)], new.assign(source=source), last_bars
    )


def with_yahoo(
    stored: pd.DataFrame, new: pd.DataFrame, last_bars: Mapping[str, date]
) -> pd.DataFrame:
    """Yahoo's events, except those for which a user's file has a date."""
    from_files = stored[stored["source"] != YAHOO]
    new = new[~_is_among(new, _rivals(new, from_files, last_bars))].assign(source=YAHOO)
    return pd.concat([from_files, displacing(stored[stored["source"] == YAHOO], new, last_bars)])


def has_passed(events: pd.DataFrame, last_bars: Mapping[str, date]) -> pd.Series:
    """Whether each event's symbol has a bar on or after its date."""
    newest = pd.Series(last_bars, dtype="datetime64[s]").reindex(events["symbol"]).to_numpy()
    return events["date"] <= newest


def displacing(
    stored: pd.DataFrame, new: pd.DataFrame, last_bars: Mapping[str, date]
) -> pd.DataFrame:
    """The new events, and the stored ones for which those have no date."""
    rivals = _rivals(new, stored, last_bars)
    return pd.concat(
        [stored[~_is_among(stored, rivals.assign(date=rivals["rival"]))], new], ignore_index=True
    )


def _rivals(new: pd.DataFrame, stored: pd.DataFrame, last_bars: Mapping[str, date]) -> pd.DataFrame:
    """The new events that a stored one stands for too, with that one's date as `rival`."""
    kinds = {"symbol": "str", "kind": "str", "date": "datetime64[s]"}
    new, stored = (each[_KEY].astype(kinds).sort_values("date") for each in (new, stored))
    stored = stored.assign(rival=stored["date"], passed=has_passed(stored, last_bars))
    pairs = pd.merge_asof(new, stored, on="date", by=_KEY[:2], direction="nearest").dropna()
    is_paid = pairs["passed"].astype(bool) & (pairs["kind"] == DIVIDEND)
    reach = pd.to_timedelta(pairs["kind"].map(_SAME)).mask(is_paid, _SAME_ONCE_PAID)
    return pairs[(pairs["date"] - pairs["rival"]).abs() <= reach]


def _is_among(events: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    found = pd.MultiIndex.from_frame(events[_KEY]).isin(pd.MultiIndex.from_frame(others[_KEY]))
    return pd.Series(found, events.index)
