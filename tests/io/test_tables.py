import csv
import datetime as dt
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nextclose import InputError, limits
from nextclose.io.tables import read_table


@pytest.fixture
def table(tmp_path):
    def table(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "t.csv", **options)

    return table


@pytest.fixture
def column(tmp_path):
    def column(*cells, separator=",", **options):
        with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator).writerows([("n", "x"), *enumerate(cells)])
        return read_table(tmp_path / "t.csv", **options)

    return column


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return workbook


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,2.5\n3,4\n",
        "\ufeffx;y\r\n1;2,5\r\n3;4",
        "sep=|\nx|y\n1|2.5\n\n3|4\n|\n",
        "Results\n\nSource,lab\nRuns,2\n\nx,y\nm,kg\n1,2.5\n3,4\nTotal,6.5\nMeasured by hand\n",
        ",,,\n, x , y ,\n,1,2.5,\n, x , y ,\n,3,4,\n",
        'x, y\n1, "2.5"\n3, "4"\n',
        "  x    y\n  1  2.5\n  3  4.0\n",
    ],
)
def test_the_table_is_found(table, text):
    found = table(text)
    assert found.names == ["x", "y"]
    assert (found.numbers("x").tolist(), found.numbers("y").tolist()) == ([1, 3], [2.5, 4])


def test_rows_before_the_usual_kind_of_row_are_kept(table):
    found = table("name,x,y\nann,,\nbob,1,\n" + "cy,2,3\n" * 5)
    assert found.text("name").tolist() == ["ann", "bob", *["cy"] * 5]
    assert len(table("1,,\n,2,3\n" + "1,2,3\n" * 5)) == 7


def test_names_are_found_forgivingly(table):
    found = table("Ticker,Trade Date,Adj Close,adj_close\nNA,2024-01-16,1,2\n")
    assert (found.date_column, found.symbol_column) == ("Trade Date", "Ticker")
    assert found.find(" adj close") == "Adj Close"
    assert found.text("ticker").tolist() == ["NA"]
    assert [found.is_numeric(name) for name in found.names] == [False, False, True, True]
    with pytest.raises(InputError, match="Did you mean 'Ticker'"):
        found.find("Tickr")
    with pytest.raises(InputError, match="could be"):
        found.find("ADJ-CLOSE")


def test_a_no_break_space_is_a_space(column):
    assert column("\xa0BRK\xa0B").text("x").tolist() == ["BRK B"]


def test_a_count_named_time_is_no_date(table):
    assert table("time,y\n1,2\n2,3\n").date_column is None


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["", "null", "N/A", "-", ".", "1"], ",", [np.nan] * 5 + [1]),
        (["$1,234.50", "20,53,847", "68.9M", "2.46%"], ",", [1234.5, 2053847, 68.9e6, 0.0246]),
        (["(3.5)", "3.5-", "\N{MINUS SIGN}3.5", "-$3.5", "$-3.5"], ",", [-3.5] * 5),
        (["45.483", "1\xa0234,5 €", "4,87M"], ",", [45483, 1234.5, 4.87e6]),
        (["1.234"] * 6000 + ["1,5"], ";", [1234] * 6000 + [1.5]),
        (["1'234.5", "1e-3"], ";", [1234.5, 0.001]),
        (["1.234", "7"], ",", [1.234, 7]),
        (["1,234", "7"], ",", [1234, 7]),
        (["1,234", "123456"], ";", [1.234, 123456]),
        (["113.23005676269533", "0.1"], ",", [113.23005676269533, 0.1]),
    ],
)
def test_numbers(column, cells, separator, numbers):
    assert_array_equal(column(*cells, separator=separator).numbers("x"), numbers)


@pytest.mark.parametrize("cell", ["abc", "1,5", "12 m", "inf", "#DIV/0!", "1.2.3"])
def test_other_text_is_refused_with_its_place(table, cell):
    found = table(f'Title\n\nnote,x\n"two\nlines",1.5\n\na,2.5\nb,"{cell}"\nc,3.5\n')
    with pytest.raises(InputError, match=f"t.csv, line 8, column 'x': '{cell}' is no"):
        found.numbers("x")


def test_a_file_that_starts_plain_may_go_on_in_any_spelling(table):
    rows = "".join(f"2024-01-16,0700,{n}.5\n" for n in range(300))
    plain, mixed = table("d,code,x\n" + rows), table(f'd,code,x\n{rows}2024/1/17,7,"$1,000"\n')
    assert_array_equal(mixed.numbers("x"), [*plain.numbers("x"), 1000])
    assert_array_equal(mixed.days("d")[:-1], plain.days("d"))
    assert plain.text("code")[0] == "0700"


def test_an_open_decimal_mark_is_asked_for(column):
    with pytest.raises(InputError, match=r"line 2, .*'1\.234' fits both .* decimal = "):
        column("1.234", separator=";").numbers("x")
    assert column("1.234", separator=";", decimal=",").numbers("x") == [1234]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-16", "2024/1/16", "20240116", "16.01.24", "1/16/24 4:00 PM", "16-Jan-24"),
        *("Tue, January 16th, 2024", "16 de enero de 2024", "16 janv. 2024", "16JAN2024"),
        *("2024-01-16T00:00:00+09:00", "2024-01-16 23:30:00.5-0500", "45307", "1705363200000"),
    ],
)
def test_days(column, cell):
    assert_array_equal(column(cell, "").days("x"), np.array(["2024-01-16", "NaT"], "datetime64[D]"))


def test_the_whole_file_settles_the_order_of_dates(column, table):
    april = dt.date(2024, 4, 3)
    assert column("03/04/2024", "13/04/2024", dates="month-first").days("x")[0] == april
    assert column("03/04/2024", dates="day-first").days("x")[0] == april
    assert column("03.04.2024").days("x")[0] == april
    assert table("a,b\n03/04/2024,13/04/2024\n").days("a")[0] == april
    with pytest.raises(InputError, match=r"\(03/04/2024\). Pass --dates day-first"):
        column("03/04/2024").days("x")


@pytest.mark.parametrize(
    "cells",
    [
        ("13/04/2024", "14/04/2024", "04/15/2024"),
        ("13/04/2024", "14/04/2024", "2024-01-05"),
        ("2024-02-27", "2024-02-28", "2024-02-30"),
        ("2024-02-27", "2024-02-28", "0024-02-29"),
        ("2024-02-27", "2024-02-28", "2024-02-29 25:00"),
        ("45307", "45308", "12"),
    ],
)
def test_a_date_unlike_the_others_is_refused(column, cells):
    with pytest.raises(InputError, match=f"line 4, column 'x': '{cells[-1]}'"):
        column(*cells).days("x")


def test_a_short_year_in_front_is_not_taken_for_the_day(column):
    with pytest.raises(InputError, match="start with a two-digit year"):
        column(*pd.bdate_range("2024-01-16", periods=30).strftime("%y-%m-%d")).days("x")


@pytest.mark.parametrize(
    ("cells", "utc", "has_offset"),
    [
        (["2024-01-16T20:30:00-05:00", ""], "2024-01-17T01:30", True),
        (["2024-01-16 12:15 am Z"], "2024-01-16T00:15", True),
        (["2024-01-16 08:30"], "2024-01-16T08:30", False),
        (["2024-01-16 08:30Z", "2024-01-17"], "2024-01-16T08:30", False),
        (["2024-01-16 00:00:00"], "2024-01-16T00:00", False),
    ],
)
def test_times(column, cells, utc, has_offset):
    times = column(*cells).times("x")
    assert times.utc[0] == np.datetime64(utc)
    assert times.has_offset == has_offset


def test_times_in_parquet_honour_their_zone(tmp_path):
    at = pd.to_datetime(["2024-01-16 20:30", None]).tz_localize("America/New_York")
    pd.DataFrame({"at": at}).to_parquet(tmp_path / "t.parquet")
    times = read_table(tmp_path / "t.parquet").times("at")
    assert_array_equal(times.utc, np.array(["2024-01-17T01:30", "NaT"], "datetime64[s]"))
    assert times.has_offset


@pytest.mark.parametrize("row", ["2,1,234.5,7", "2,17"])
def test_a_row_of_another_width_is_refused(table, row):
    with pytest.raises(InputError, match=r"line 3: \d cells, where the table has 3"):
        table(f"a,b,c\n1,2,3\n{row}\n4,5,6\n")


def test_an_open_quote_swallows_no_rows(table):
    with pytest.raises(InputError, match=r"line 3.*quote"):
        table('x,note\n1,a\n2,"b\n3,c\n4,d\n')


def test_a_workbook_s_numbers_are_read_beside_text_with_decimal_commas(workbook):
    file = workbook(notes=[["Read me"]], data=[[], [None, "x"], [None, 1.234], [None, "2,5"]])
    assert read_table(file).numbers("x").tolist() == [1.234, 2.5]


def test_no_sheet_with_a_table_is_passed_over(workbook):
    rows = [["x", "y"], [1, 2]]
    with pytest.raises(InputError, match="'A' and 'B' both hold a table"):
        read_table(workbook(A=rows, B=rows))


def test_a_zip_bomb_is_refused_unopened(workbook, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 100_000)
    file = workbook(A=[["x"], [1]])
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", b" " * 200_000)
    with pytest.raises(InputError, match="bytes unpacked is over the limit"):
        read_table(file)


@pytest.mark.parametrize(
    ("limit", "things"),
    [
        ("MAX_TEXT_BYTES", "bytes"),
        ("MAX_CELLS", "cells"),
        ("MAX_COLUMNS", "columns"),
        ("MAX_LINE_LENGTH", "in a line"),
    ],
)
def test_limits(table, monkeypatch, limit, things):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=f"{things} is over the limit of 2"):
        table("a,b,c\n1,2,3\n")


def test_text_that_parquet_stores_once_counts_in_full(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 100_000)
    pd.DataFrame({"note": ["x" * 1000] * 200}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="200,000 bytes of text is over the limit"):
        read_table(tmp_path / "t.parquet")


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *((unicode, "Clôture 終値") for unicode in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
        ("cp1252", "Eröffnung"),
        ("gbk", "收盘价"),
        ("cp932", "終値"),
    ],
)
def test_the_encoding_is_guessed(tmp_path, encoding, name):
    rows = "".join(f"{n};{n},5\r\n" for n in range(200))
    (tmp_path / "t.csv").write_bytes(f"Nr;{name}\r\n{rows}".encode(encoding))
    assert read_table(tmp_path / "t.csv").numbers(name).tolist() == [n + 0.5 for n in range(200)]


def test_a_wrong_guess_is_named_and_can_be_overruled(tmp_path):
    (file := tmp_path / "t.csv").write_text("Nr;Закрытие\n1;2\n", "cp1251")
    with pytest.raises(InputError, match=r"no column 'Закрытие'.*is a guess.*`encoding`"):
        read_table(file).numbers("Закрытие")
    assert read_table(file, encoding="cp1251").numbers("Закрытие").tolist() == [2]
    with pytest.raises(InputError, match=r"no text in utf-8.*`encoding`"):
        read_table(file, encoding="utf-8")
    for unknown in ("cyril", "hex"):
        with pytest.raises(InputError, match=f"encoding '{unknown}' is unknown"):
            read_table(file, encoding=unknown)


def test_a_first_accent_far_down_is_utf_8_or_a_clear_error(tmp_path):
    text = "n,name\n" + "1,Acme\n" * 40_000 + "2,Nestlé\n"
    (file := tmp_path / "t.csv").write_text(text, "utf-8")
    assert read_table(file).text("name")[-1] == "Nestlé"
    file.write_text(text, "cp1252")
    with pytest.raises(InputError, match="`encoding`"):
        read_table(file)


@pytest.mark.parametrize("content", [b"PK\x03\x04 cut short", b"\xd0\xcf\x11\xe0" + bytes(600)])
def test_a_damaged_workbook_is_refused(tmp_path, content):
    (tmp_path / "t.xls").write_bytes(content)
    with pytest.raises(InputError, match="no readable workbook"):
        read_table(tmp_path / "t.xls")


def test_a_stray_cell_in_a_far_corner_is_refused_at_once(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "t.xlsx")


def test_a_workbook_s_error_is_named_and_its_missing_value_is_blank(workbook):
    table = read_table(workbook(A=[["x", "y"], [1, 1], ["#N/A", "#DIV/0!"], [3, 3]]))
    assert np.isnan(table.numbers("x")[1])
    with pytest.raises(InputError, match="row 3, column 'y': '#DIV/0!'"):
        table.numbers("y")


def test_text_that_is_called_xls_is_text(tmp_path):
    (tmp_path / "t.xls").write_text("x\ty\n1\t2\n")
    assert read_table(tmp_path / "t.xls").numbers("y").tolist() == [2]
