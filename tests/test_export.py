"""Exported tables, as other programs read them."""

from datetime import UTC, date, datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from nextclose import InputError, limits
from nextclose.export import export

TEXTS = ["=1+1", "{=A1}", "+A", "-B", "@C", "0700", "http://127.0.0.1/", 'Ünï, "quoted"']
TABLE = pa.table(
    {
        "text": TEXTS,
        "number": [-1.5, None] * 4,
        "day": [date(2024, 3, 8)] * 8,
        "time": [datetime(2024, 3, 8, 21, 30, tzinfo=UTC)] * 8,
    }
)


def test_text_stays_text_in_a_workbook(tmp_path):
    export([TABLE[:3], TABLE[3:]], tmp_path / "out.XLSX")
    header, *rows = openpyxl.load_workbook(tmp_path / "out.XLSX").active.rows
    assert [cell.value for cell in header] == TABLE.column_names
    assert [(r[0].value, r[0].data_type, r[0].hyperlink) for r in rows] == [
        (t, "s", None) for t in TEXTS
    ]
    assert [cell.value for cell in rows[0][1:]] == [
        -1.5,
        datetime(2024, 3, 8),
        datetime(2024, 3, 8, 21, 30),
    ]
    assert rows[1][1].value is None


def test_a_csv_file_has_no_formula_and_keeps_its_negative_numbers(tmp_path):
    export([TABLE[:3], TABLE[3:]], tmp_path / "out.csv")
    found = pd.read_csv(tmp_path / "out.csv", dtype={"text": str})
    assert found.text.tolist() == ["'=1+1", "{=A1}", "'+A", "'-B", "'@C", *TEXTS[5:]]
    assert (found.number[0], found.day[0]) == (-1.5, "2024-03-08")


def test_too_many_rows_for_a_sheet_leave_the_old_file(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SHEET_ROWS", 10)
    (out := tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(InputError, match="16 rows is over the limit"):
        export([TABLE, TABLE], out)
    assert out.read_text() == "old" and list(tmp_path.iterdir()) == [out]
