import math
from xml.etree.ElementTree import fromstring

from nextclose.tabular import Column, DisplayTable

COLUMNS = [
    Column("Symbol", "symbol", kind="symbol"),
    Column("Close", "close", ".2f", in_terminal=".1f"),
    Column("Volume", "volume", ","),
]


def test_text_is_aligned_left_and_numbers_right():
    rows = [{"symbol": "A", "close": 1234.56, "volume": None}, {"symbol": "B", "close": math.nan}]
    assert DisplayTable(COLUMNS, rows).without_empty_columns().lines() == [
        "Symbol   Close",
        "A       1234.6",
        "B            -",
    ]


def test_a_record_takes_one_line_and_cannot_steer_the_terminal():
    table = DisplayTable([Column("", "why")], [{"why": "[b]a\nb\x1b[2J" + "c" * 500}])
    assert table.lines() == [r"[b]a b\x1b[2J" + "c" * 500]


def test_names_stay_text_in_html():
    name = '"><i>&amp;'
    table = DisplayTable([*COLUMNS, Column(name, "symbol")], [{"symbol": name, "close": 1.239}])
    root = fromstring(table.html(linked=True))
    assert root.find(".//i") is None
    assert root.find(".//td/a").get("data-symbol") == root.findall(".//th")[-1].text == name
    cells = root.findall(".//td")
    assert ["".join(cell.itertext()) for cell in cells] == [name, "1.24", "-", name]
    assert cells[1].get("data-value") == "1.239"
