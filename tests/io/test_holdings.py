"""Holdings as brokers export them, and as people type them."""

import pandas as pd
import pytest

from nextclose import InputError
from nextclose.io.holdings import read_holdings

CLOSES = {"A": 10.0, "SUM": 20.0, "CASH": 50.0}
EXPECTED = {"A": 12_000, "SUM": -500}


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "held.csv").write_text(text)
        return read_holdings(tmp_path / "held.csv", CLOSES)

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "symbol,shares\nA,1200\nSUM,-25",
        'Ticker,Market Value\n a ,"$12,000.00"\nSUM,($500.00)\nTotal,"$11,500.00"\n',
        "Symbol;Quantity;Side\nA;1.000,0;Long\nSUM;25;SHORT\nA;200;long\nGONE;0;long\n",
        "symbol,position,value\nA,long,12000\nSUM,short,500",
        "symbol,position,quantity,weight\nA,Long,1200,104%\nSUM,Short,25,-4%",
        "Level,Symbol,Quantity\nSummary,A,1200\nLot,A,700\nLot,A,500\nSummary,SUM,-25\nTotal,,1175",
        "Symbol,Amount,Market Value (%),Market Value ($)\nA,1200,104,12000\nSUM,-25,-4,-500",
        "symbol,shares,value\nA,0,12000\nSUM,-25,\nSPAXX**,,70\nPending Activity,,5",
        "symbol,shares,value\nA,,12000\nSUM,25,-510",
        '"Positions as of 09:15 PM ET, 2024/03/08"\n\n'
        "Account,Symbol,Description,Qty (Quantity),Price,Mkt Val (Market Value)\n"
        'X1,A,A Inc,"1,200",$9.90,"$11,880.00"\nX1,SUM,Summit,-25,$20.00,-$500.00\n'
        "X1,Cash & Cash Investments,--,--,--,$70.00\nAccount Total,,,,,$11450.00\n\n"
        '"Prices are delayed, and are for information only."\n',
    ],
    ids=[
        "plain",
        "values",
        "lots",
        "sides",
        "positions",
        "detail",
        "percentages",
        "zero",
        "either",
        "a broker",
    ],
)
def test_each_form_gives_the_same_book(read, text):
    held = read(text)
    assert held.symbols == list(EXPECTED) and held.values(CLOSES).to_dict() == EXPECTED


def test_python_can_give_a_mapping_a_series_or_a_frame():
    frame = pd.DataFrame({"shares": [1200, -25]}, pd.Index(["a", "SUM"], name="symbol"))
    for given in (EXPECTED, pd.Series(EXPECTED), frame, frame.reset_index()):
        assert read_holdings(given, CLOSES).values(CLOSES).to_dict() == EXPECTED


def test_no_row_goes_in_silence(read):
    held = read("symbol,value\nA,1\nCASH,2\nNEW,3\nCash (USD),4\nTotal,10")
    assert held.symbols == ["A", "CASH", "NEW"]
    assert held.notes == ["Not counted, as cash, totals or remarks: Cash (USD) and Total."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("symbol,price\nA,1", "needs the columns symbol, and shares or value"),
        ("symbol,shares\nA,1\nNEW,", "line 3, column 'shares': '' is no amount"),
        ("symbol,shares\nA,1\nSUM,some", "line 3, column 'shares': 'some' is no number"),
        ("symbol,shares\nA,1\n,2", "line 3, column 'symbol': '' is no symbol"),
        ("symbol,shares,side\nA,1,flat", "'flat' is not long or short"),
        ("symbol,shares,side\nA,-1,long", "does not fit a negative amount"),
        ("symbol,value,currency\nA,1,USD\nSUM,1,EUR", "in EUR and USD"),
        ("symbol,shares,value\nA,100,4000", "100 shares of A at 10 are not worth 4,000.00"),
        ("symbol,value\nA,€1\nSUM,$1", "in . and €"),
        ("symbol,type,shares\nA,Put,1", "'Put' is a contract"),
        ("symbol,amount,closing\nA,100,10", "needs the columns"),
        ("name,symbol,value\nA Inc,A,1\nBig Total Stock Market Index Trust,,9", "is no symbol"),
        (
            "symbol,shares\nA,9\n\ndate,symbol,shares,price\n" + "2024-01-02,A,1,9\n" * 3,
            "several tables",
        ),
        ("symbol,shares,cost\nA,9,1\nSUM,9,1\n\nshares,symbol\n1,A", "several tables"),
        ("symbol,shares\nA,0", "no holdings"),
        ("symbol,shares\n", "no holdings"),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text).values(CLOSES)


@pytest.mark.parametrize("amount", ["#DIV/0!", "about 1200"])
def test_a_first_holding_without_a_number_is_not_taken_for_units(tmp_path, amount):
    (file := tmp_path / "held.csv").write_text(f"symbol,shares\nAAPL,{amount}\nJNJ,5\nMSFT,3\n")
    with pytest.raises(InputError, match="AAPL has no number"):
        read_holdings(file, ["AAPL", "JNJ", "MSFT"])
