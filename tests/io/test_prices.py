import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from nextclose import InputError, read_prices
from nextclose.bars.table import SCHEMA, Bars
from nextclose.io import prices
from nextclose.io.folders import price_files
from nextclose.io.prices import read_chunks

NAMELESS = ("nasdaq/", "investing_", "marketwatch_wsj/Historical")
BAR = {"open": 10.0, "high": 12.5, "low": 9.5, "close": 11.25, "volume": 1500.0}
DAY = pd.Timestamp("2024-01-16")


@pytest.fixture
def read(tmp_path):
    def read(text, name="X.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_prices(tmp_path / name, **options)

    return read


def long_frame(symbols=("A", "B"), days=6):
    index = pd.MultiIndex.from_product(
        [symbols, pd.bdate_range(DAY, periods=days)], names=["symbol", "date"]
    )
    close = 10.0 + np.arange(len(index))
    columns = {"open": close - 0.5, "high": close + 1, "low": close - 1, "close": close}
    return pd.DataFrame(columns | {"volume": 100 * close}, index).reset_index()


def assert_same_bars(found, expected):
    assert_frame_equal(found[list(expected)], expected, check_dtype=False, check_exact=True)


def test_every_export_reads_as_expected(shared):
    expected = pd.read_csv(shared / "exports" / "expected.csv")
    for file, rows in expected.groupby("file"):
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            bars = read_prices(shared / "exports" / file)
        for symbol in rows.symbol[rows.rows_with_close == 0]:
            assert f"no prices for {symbol}" in str(warned[0].message)
        rows = rows[rows.rows_with_close > 0]
        found = bars.groupby("symbol", sort=False)
        if not file.startswith(NAMELESS):
            assert set(found.groups) == set(rows.symbol), file
            rows = rows.set_index("symbol").loc[bars.symbol.unique()]
        assert found.size().tolist() == rows.rows_with_close.tolist(), file
        for end in ("first", "last"):
            assert found.date.agg(end).astype(str).tolist() == rows[f"{end}_date"].tolist(), file
            np.testing.assert_allclose(found.close.agg(end), rows[f"{end}_close"], rtol=1e-14)


VENDORS = {
    "MetaTrader 4": "2024.01.16,00:00,10,12.5,9.5,11.25,1500",
    "MetaTrader 5": "<DATE>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>\n"
    "2024.01.16\t10\t12.5\t9.5\t11.25\t1500\t0\t2",
    "Investing, German": '"Datum","Zuletzt","Eröffn.","Hoch","Tief","Vol.","+/- %"\n'
    '"16.01.2024","11,25","10,00","12,50","9,50","1,50K","0,5%"',
    "Investing, French": '"Date","Dernier","Ouv."," Plus Haut","Plus Bas","Vol.","Variation %"\n'
    '"16/01/2024","11,25","10,00","12,50","9,50","1,50K","0,5%"',
    "Investing, Japanese": "日付け,終値,始値,高値,安値,出来高,変化率 %\n"
    "2024年01月16日,11.25,10,12.5,9.5,1.50K,0.5%",
    "Investing, with its summary": "Date,Price,Open,High,Low,Vol.\n"
    '"Jan 16, 2024",11.25,10,12.5,9.5,1.5K\n,,,,,\n,Highest:12.5,Lowest:9.5,Average:11,,',
    "Alpha Vantage's client": "date,1. open,2. high,3. low,4. close,5. volume\n"
    "2024-01-16,10,12.5,9.5,11.25,1500",
    "Google Sheets": "Date,Open,High,Low,Close,Volume\n1/16/2024 16:00:00,10,12.5,9.5,11.25,1500",
    "serial dates": "Date,Open,High,Low,Close,Volume\n45307,10,12.5,9.5,11.25,1500",
    "Unix time": "time,open,high,low,close,Volume\n1705415400,10,12.5,9.5,11.25,1500",
    "NSE, with a block deal": "Symbol ,Series ,Date ,Prev Close ,Open Price ,High Price ,Low Price"
    " ,Last Price ,Close Price ,Total Traded Quantity \nX,BL,16-Jan-2024,8,9,9,9,9,9,70\n"
    'X,EQ,16-Jan-2024,8,10,12.5,9.5,11,11.25,"1,500"',
    "an unnamed index": ",Open,High,Low,Close,Volume\n2024-01-16,10,12.5,9.5,11.25,1500",
    "numbered rows": "index,date,open,high,low,close,volume\n0,2024-01-16,10,12.5,9.5,11.25,1500",
    "quantmod": "Index,X.Open,X.High,X.Low,X.Close,X.Volume\n2024-01-16,10,12.5,9.5,11.25,1500",
    "units": "Date,Open (USD),High,Low,Close (USD),Volume\n,USD,USD,USD,USD,shares\n"
    "2024-01-16,10,12.5,9.5,11.25,1500",
    "spaces": "Date  Open High  Low Close Volume\n2024-01-16   10 12.5 9.5 11.25 1500",
}


@pytest.mark.parametrize("vendor", VENDORS)
def test_vendors_layouts(read, vendor):
    assert_same_bars(read(VENDORS[vendor]), pd.DataFrame([{"symbol": "X", "date": DAY} | BAR]))


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize("symbols", [("NA",), ("LOW", "OPEN", "0700.HK")])
@pytest.mark.parametrize("layout", ["by field", "by ticker", "unnamed", "reset", "flat"])
def test_every_header_of_yfinance(tmp_path, layout, symbols, suffix):
    expected = long_frame(symbols)
    wide = expected.rename(columns=str.title).pivot(index="Date", columns="Symbol")
    wide = wide.rename_axis(columns=["Price", "Ticker"])
    wide = {
        "by field": wide,
        "by ticker": wide.swaplevel(axis=1).sort_index(axis=1),
        "unnamed": wide.rename_axis(columns=[None, None]),
        "reset": wide.reset_index(),
        "flat": wide.set_axis(["_".join(pair) for pair in wide], axis=1),
    }[layout]
    file = tmp_path / f"download{suffix}"
    {".csv": wide.to_csv, ".parquet": wide.to_parquet, ".xlsx": wide.to_excel}[suffix](file)
    found = read_prices(file).set_index("symbol").loc[list(symbols)].reset_index()
    assert_same_bars(found, expected)


def test_the_dates_may_stand_last_under_two_rows_of_names(read):
    bars = read("Close,Open,Price\nKO,KO,Ticker\n,,Date\n2,1,2024-01-16\n")
    assert (bars.symbol[0], bars.close[0]) == ("KO", 2)


def test_one_column_of_closes_for_each_symbol(read):
    with pytest.warns(UserWarning, match="no prices for NAV"):
        bars = read("Date,LOW,NA,TRUE,7203,NAV\n2024-01-16,1,2,3,4,\n2024-01-17,5,,7,8,\n")
    closes = bars.groupby("symbol").close.agg(list).to_dict()
    assert closes == {"LOW": [1, 5], "NA": [2], "TRUE": [3, 7], "7203": [4, 8]}


def test_symbols_stay_as_written(read):
    symbols = ["NA", "TRUE", "0700.HK", "0700", "null", "brk.b", "SUM"]
    rows = "".join(f" {symbol} ,2024-01-16,1\n" for symbol in symbols)
    assert read("Ticker,Date,Close\n" + rows).symbol.tolist() == symbols


def test_a_copied_web_table_gives_its_splits_and_not_its_dividends(read):
    bars = read(
        "Date\tOpen\tHigh\tLow\tClose*\tAdj Close**\tVolume\n"
        "Aug 31, 2020\t127.58\t131.00\t126.00\t129.04\t126.1\t225,702,700\n"
        "Aug 31, 2020\t4:1 Stock Splits\n"
        "Aug 28, 2020\t126.01\t126.44\t124.58\t124.81\t121.9\t187,630,000\n"
        "Aug 28, 2020\t0.205 Dividend\n"
        "*Close price adjusted for splits.\n"
    )
    assert bars.close.tolist() == [124.81, 129.04]
    assert bars.adj_close.tolist() == [121.9, 126.1]
    np.testing.assert_array_equal(bars.split, [np.nan, 4])


def test_splits_are_ratios_on_their_day_only(read):
    bars = read(
        "timestamp,close,adjusted_close,split_coefficient\n"
        "2020-08-31,129,129,4.0\n2020-08-28,500,125,1.0\n"
    )
    np.testing.assert_array_equal(bars.split, [np.nan, 4])
    assert bars.adj_close.tolist() == [125, 129]


def test_rows_arrive_as_received(tmp_path):
    file = tmp_path / "X.csv"
    file.write_text("Date,Close\n2024-01-17,null\n2024-01-16,-1\n2024-01-16,0\n,\n")
    (bars,) = read_chunks(file, [])
    np.testing.assert_array_equal(bars.close, [-1, 0, np.nan])
    assert np.isnan(bars.adj_close).all()


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York", None])
def test_a_parquet_index_keeps_its_local_days(tmp_path, zone):
    expected = long_frame(["X"])
    frame = expected.drop(columns="symbol").set_index("date").tz_localize(zone).rename_axis(None)
    frame.to_parquet(tmp_path / "X.parquet")
    assert_same_bars(read_prices(tmp_path / "X.parquet"), expected)


def test_long_parquet_streams(tmp_path, monkeypatch):
    monkeypatch.setattr(prices, "CHUNK_ROWS", 5)
    expected, file = long_frame(), tmp_path / "long.parquet"
    expected.to_parquet(file)
    assert [part.symbols for part in read_chunks(file, [])] == [("A",), ("A", "B"), ("B",)]
    assert_same_bars(read_prices(file), expected)


def test_a_chunk_never_settles_the_order_of_dates_for_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(prices, "CHUNK_ROWS", 2)
    dates = ["01/11/2024", "01/12/2024", "01/15/2024"]
    pd.DataFrame({"date": dates, "close": 1.0}).to_parquet(tmp_path / "X.parquet")
    assert read_prices(tmp_path / "X.parquet", dates="day-first").date.dt.month.tolist() == [1] * 3


def test_a_folder_of_stored_bars_reads_back(tmp_path):
    stored = Bars.from_frame(long_frame().assign(rebased=lambda bars: bars.close == 12))
    stored.to_arrow().to_pandas().to_parquet(tmp_path / "b.parquet")
    SCHEMA.empty_table().to_pandas().to_parquet(tmp_path / "a.parquet")
    assert_frame_equal(read_prices(tmp_path), stored.to_frame())


def test_a_folder_gives_its_price_files_in_order(tmp_path):
    folder = tmp_path / "daily"
    folder.mkdir()
    for name in ("b.CSV", "a.xlsx", "~$a.xlsx", ".hidden.csv", "notes.md", "README.txt"):
        (folder / name).touch()
    assert price_files(folder) == price_files(tmp_path) == [folder / "a.xlsx", folder / "b.CSV"]
    with pytest.raises(InputError, match="no such file"):
        price_files(tmp_path / "absent")
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no price files"):
        price_files(tmp_path / "empty")


def test_the_mapping_applies_to_files_that_have_the_header(read):
    columns = {"date": "Tag", "close": "Ende"}
    assert read("Tag,Close,Ende\n2024-01-16,1,2\n", columns=columns).close.tolist() == [2]
    assert read("Date,Close\n2024-01-16,1\n", columns=columns).close.tolist() == [1]
    with pytest.raises(InputError, match="Did you mean 'close'"):
        read("Date,Close\n2024-01-16,1\n", columns={"clse": "Close"})


def test_the_symbol_option_names_one_symbol(read):
    assert read("Date,Close\n2024-01-16,1\n", symbol="AAPL").symbol.tolist() == ["AAPL"]
    with pytest.raises(InputError, match=r"several symbols \(A, B\)"):
        read(long_frame().to_csv(), symbol="AAPL")


def spaced(freq, **options):
    dates = pd.date_range(DAY, periods=30, freq=freq, **options)
    return pd.DataFrame({"Date": dates, "Close": np.arange(30.0) + 1})


HOURLY = spaced("4h")
TOKYO = spaced("B", tz="Asia/Tokyo")
REFUSED = {
    "intraday": HOURLY,
    "intraday bars": HOURLY.assign(Time=HOURLY.Date.dt.time, Date=HOURLY.Date.dt.date),
    "several different closes": HOURLY.assign(Date=HOURLY.Date.dt.date),
    "about 7 days apart": spaced("W"),
    "about 31 days apart": spaced("MS"),
    "a day early": TOKYO.assign(Date=TOKYO.Date.dt.tz_convert("UTC")),
    "no column of closes": "Date,Open,High,Low\n2024-01-16,1,2,1\n",
    r"under \[columns\]: close": "Date,Avaus,Ylin,Alin,Loppu\n2024-01-16,100,102,99,101\n",
    "no column of dates": "Open,Close\n1,2\n",
    "several columns are named 'Close'": "Date,Close,Close\n2024-01-16,1,2\n",
    "line 3, column 'Date': '' is no date": "Date,Close\n2024-01-16,1\n,2\n",
    "line 2, column 'Symbol'": "Symbol,Date,Close\n\x1b[2J,2024-01-16,1\n",
    "1 to 64": f"Symbol,Date,Close\n{'A' * 65},2024-01-16,1\n",
    "Add a header row": "2024-01-16,10,9,12,11,1500\n",
    "not between 1700 and 2200": "Date,Close\n2024-01-16,1.5\n0000-01-01,2.5\n",
    "no rows": "Date,Close\n",
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_no_file_of_daily_bars_is_refused(read, message):
    content = REFUSED[message]
    with pytest.raises(InputError, match=message):
        read(content if isinstance(content, str) else content.to_csv(index=False))


@pytest.mark.parametrize("first", [0, 30, 250])
def test_quotes_after_a_space_may_begin_on_any_line(tmp_path, first):
    days = pd.bdate_range("2023-01-02", periods=300).strftime("%Y-%m-%d")
    rows = [f"{day},10,11," + ("AB" if n < first else ' "AB"') for n, day in enumerate(days)]
    (file := tmp_path / "prices.csv").write_text("\n".join(["Date,Open,Close,Symbol", *rows]))
    assert read_prices(file)["symbol"].tolist() == ["AB"] * 300
