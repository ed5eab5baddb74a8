"""A date that moves or is withdrawn leaves no trace, and nothing else is lost."""

from datetime import date

import pytest

from nextclose.bars.event_merge import with_file, with_yahoo
from nextclose.io.events import read_events
from tests.simulate import events_of

LAST_BARS = {"A": date(2024, 3, 8)}
PAST, COMING = "A 2023-11-02 earnings", "A 2024-04-25 earnings"
OLD, MOVED = "A 2023-08-03 earnings", "A 2024-05-02 earnings"


def after(*deliveries):
    """The events once each source in turn has given its rows."""
    stored = read_events(events_of(PAST))[:0].assign(source="")
    for source, *rows in deliveries:
        new = read_events(events_of(*rows or [PAST]))[: len(rows)]
        is_yahoo = source == "yahoo"
        stored = (
            with_yahoo(stored, new, LAST_BARS)
            if is_yahoo
            else with_file(stored, new, source, LAST_BARS)
        )
    return sorted(f"{row.symbol} {row.date:%Y-%m-%d} {row.kind}" for row in stored.itertuples())


@pytest.mark.parametrize(
    ("deliveries", "expected"),
    [
        ([("a", PAST, COMING), ("a", PAST, MOVED)], [PAST, MOVED]),
        ([("a", PAST, COMING), ("a", PAST)], [PAST]),
        ([("a", "A 2023-02-02 earnings", OLD, PAST), ("a", OLD, PAST)], [OLD, PAST]),
        ([("a", PAST, COMING), ("a", MOVED)], [PAST, MOVED]),
        ([("a", PAST, COMING), ("a",)], [PAST]),
        ([("a", PAST, COMING), ("b", MOVED)], [PAST, MOVED]),
        ([("a", PAST), ("b", COMING)], [PAST, COMING]),
        ([("a", COMING), ("yahoo", PAST, MOVED)], [PAST, COMING]),
        ([("yahoo", PAST, MOVED), ("a", COMING)], [PAST, COMING]),
        ([("yahoo", PAST, COMING), ("yahoo", MOVED)], [PAST, MOVED]),
    ],
    ids=[
        *(
            "moved",
            "withdrawn",
            "corrected",
            "a rolling calendar",
            "emptied",
            "moved by another file",
        ),
        *("two files", "a file wins", "a later file wins", "moved by Yahoo"),
    ],
)
def test_earnings(deliveries, expected):
    assert after(*deliveries) == expected


def test_a_rolling_calendar_with_each_symbols_last_dates_keeps_the_history():
    last = "A 2023-01-20 dividend"
    found = after(("a", OLD, PAST), ("a", last, COMING))
    assert found == [last, OLD, PAST, COMING]


def test_a_coming_dividend_moves_and_a_paid_one_stays():
    paid, due, moved = (f"A 2024-03-{day} dividend" for day in ("06", "13", "22"))
    assert after(("a", paid), ("b", due), ("c", moved), ("d", "A 2024-03-22 earnings"))[:2] == [
        paid,
        moved,
    ]
    both = [f"{paid} amount=1", f"{paid} amount=5"]
    assert after(("a", *both), ("b", *both)) == [paid, paid]
