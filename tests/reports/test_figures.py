"""How figures are worded."""

from datetime import date

import pytest

from nextclose.reports.columns import forecast_column
from nextclose.text import number, short_date


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        (-1e-6, "+.2%", "0.00%"),
        (-1e-4, "+.2%", "-0.01%"),
        (-0.01, ".1f", "0.0"),
        (19_600.0, ".3g", "19,600"),
    ],
)
def test_no_minus_zero_and_no_exponent(value, style, text):
    assert number(value, style) == text


def test_a_price_has_its_currency_and_a_date_its_year():
    row = {"origin_close": 71.5, "currency": "GBp"}
    assert forecast_column("origin_close").text(row) == "71.500 GBp"
    assert short_date(date(2020, 12, 31)) == "31 Dec 2020"
