"""Tables of events as people write them."""

import datetime

import pandas as pd
import pytest

from nextclose import InputError
from nextclose.io.events import read_events

CLEAN = """symbol,date,kind,time,amount,announced
A,2024-01-25,earnings,after_close,,
A,2024-02-09,dividend,,0.24,2024-01-25
B,2024-04-16,earnings,06:45,,
"""


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "events.csv").write_text(text)
        return read_events(tmp_path / "events.csv")

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "Ticker;Date;Type;When;Cash;Declared\nB;16.04.2024;Earnings;6:45 AM;1,5;\n"
        "A;25.01.2024; EARNINGS ;AMC;;\nA;09.02.2024;Ex-Dividend;-;0,24;25.01.2024\n",
        "My events\n\nsymbol,date,event,timing,amount,announced\n"
        "A,1/25/2024,earnings,After Market Close,,\n"
        "A,2/9/2024,dividend,n/a,$0.24,1/25/2024\nB,4/16/2024 06:45,earnings,,,\n",
        CLEAN
        + CLEAN.partition("\n")[2]
        + "A,2024-01-25,earnings,,,\nA,2024-02-09,dividend,,,2024-01-25",
    ],
    ids=["european", "american", "repeats"],
)
def test_other_spellings_give_the_clean_files_events(read, text):
    pd.testing.assert_frame_equal(read(text), read(CLEAN))


def test_a_frame_gives_what_its_file_gives(read, tmp_path):
    expected = read(CLEAN)
    frame = pd.read_csv(tmp_path / "events.csv")
    typed = frame.assign(
        date=pd.to_datetime(frame.date).dt.date, kind=frame.kind.astype("category")
    )
    typed["time"] = ["after_close", None, datetime.time(6, 45)]
    for given in (
        frame,
        typed,
        frame.set_index(["symbol", "date"]),
        frame.set_index("symbol", drop=False),
        frame.assign(date=pd.PeriodIndex(frame.date, freq="D")),
        expected,
        [frame[:1], frame[1:]],
    ):
        pd.testing.assert_frame_equal(read_events(given), expected)
    assert read_events(frame[:0]).empty and read(CLEAN.partition("\n")[0] + "\n").empty


def test_a_zones_name_is_that_days_offset(read):
    rows = "A,2024-01-25,1:05 PM PT\nB,2024-07-25,9:00 CET\nC,2024-07-25 16:00 EDT,"
    times = read(f"symbol,earnings_date,time\n{rows}\nD,2024-07-25,16:00").time.tolist()
    assert times == ["13:05-08:00", "09:00+02:00", "16:00-04:00", "16:00"]


def test_the_name_of_the_dates_can_say_their_kind(read):
    assert read("symbol,ex_date,amount\nA,2024-02-09,0.24").kind.tolist() == ["dividend"]
    assert read("symbol,report_date,kind\nA,2024-02-09,dividend").kind.tolist() == ["dividend"]
    timed = read("symbol,Earnings Date\nA,2024-01-25 16:00:00-05:00\nB,2024-01-25 00:00:00-05:00")
    assert timed.kind.tolist() == ["earnings"] * 2
    assert timed.time.fillna("").tolist() == ["16:00-05:00", ""]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kind", "sort", "needs the columns symbol, date and kind"),
        (",dividend", ",split", "line 3, column 'kind': 'split' is no kind of event"),
        ("06:45", "teatime", "line 4, column 'time': 'teatime' is no time"),
        ("06:45", "06:45 XYT", "line 4, column 'time': '06:45 XYT' has an unknown zone"),
        ("kind,time", "ex_date,report_date", "needs the columns symbol, date and kind"),
        ("0.24", "-0.24", "line 3, column 'amount': '-0.24' is no dividend"),
        ("2024-02-09", "", "line 3, column 'date': '' is no date"),
        ("\nB,", "\n,", "line 4, column 'symbol': '' is no symbol"),
    ],
)
def test_a_fault_is_named_with_its_place(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN.replace(old, new))


def test_a_last_event_without_its_date_is_no_footer(read):
    with pytest.raises(InputError, match=r"line 5.*Give every event its date"):
        read(CLEAN + "C,,earnings,,,\n")
