"""Files in layouts that invite a wrong guess."""

import warnings

import numpy as np
import pandas as pd
import pytest

from nextclose import InputError, forecast, read_prices
from nextclose.io.prices import read_files
from nextclose.io.remarks import each_once
from tests.bars.made_bars import walk

OHLC = ["open", "high", "low", "close"]
A, B, C = (walk(60, seed=seed).round(dict.fromkeys(OHLC, 2) | {"volume": 0}) for seed in range(3))
A["volume"] = np.random.default_rng(0).lognormal(14, 0.5, 60).round()


@pytest.fixture
def save(tmp_path):
    def save(name="X.csv", date=A.date, header=True, **columns):
        frame = pd.DataFrame({"date": date, **columns})
        frame.to_csv(tmp_path / name, index=False, header=header)
        return tmp_path / name

    return save


def remarks(path, **options):
    read_files(path, found := [], **options)
    return each_once(found)


def test_every_awkward_file_reads_as_expected(shared):
    for row in pd.read_csv(shared / "awkward" / "expected.csv", dtype=str).itertuples():
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            bars = read_prices(shared / "awkward" / row.path)
        assert bool(warned) == ("a_day_late" in row.path), row.path
        found = bars.symbol.unique().tolist(), len(bars), *bars.date.iloc[[0, -1]].astype(str)
        assert found == ([row.symbol], int(row.rows), row.first_date, row.last_date), row.path
        assert bars.close.iloc[-1] == pytest.approx(float(row.last_close)), row.path
        assert (bars.close > 0).all(), row.path
        if not row.path.startswith(("fields_as", "split_listed", "shift_jis", "regress")):
            assert bars.volume.iloc[-1] == 76_114_600, row.path
    assert read_prices(shared / "awkward/japan_adjusted").adj_close[0] == 184.56
    assert read_prices(shared / "awkward/coinmarketcap").symbol.nunique() == 2


@pytest.mark.parametrize(
    "columns",
    [
        {"SECID": 14593, "PXC": A.close},
        {"PXC": A.close, "QTY": A.volume},
        {"OPN": A.open, "HGH": A.high, "LW": A.low, "CLS": A.close},
        {"Päätös": A.close, "Muutos": A.close.diff()},
        {"Päätös": A.close, "Markkina-arvo": A.close * 1.234567},
        {"AAPL": A.close.pct_change(), "JNJ": B.close.pct_change()},
        {"Bid Price": A.close, "Ask Price": A.close + 0.02},
        {"BID": A.close, "ASK": A.close + 0.02, "MID": A.close + 0.01},
        {"Avaus": A.open, "Päätös": A.close},
        {"Päätös": A.close, "Vaihto (milj)": A.volume / 1e6},
        {**{f"S{n}": B.close * n for n in range(1, 14)}, "QTY": A.volume},
    ],
    ids=lambda columns: " ".join(list(columns)[-2:]),
)
def test_columns_that_are_no_securities_are_no_symbols(save, columns):
    with pytest.raises(InputError, match=r"no column of closes.*\[columns\]"):
        read_prices(save(**columns))


@pytest.mark.parametrize(
    "columns",
    [
        {"Apple": A.close, "Johnson": B.close},
        {"SPY": A.close, "IVV": A.close * 1.005, "VOO": A.close * 0.92},
        {"EUR/USD": A.close, "EUR/HKD": A.close * 7.8, "EUR/GBP": B.close},
        {
            f"{n} US Equity": 100 * own.close / own.close[0]
            for n, own in zip("ABC", (A, B, C), strict=True)
        },
        {"A.KS": (A.close * 1e3).round(), "B.KS": (B.close * 1e3).round(), "C.KS": 12500},
        {"O": A.close, "H": B.close, "L": C.close, "C": A.close * 3},
        {"BRK-A": (A.close * 1e4).round(), "VMFXX": 1.0, "CL=F": B.close.mask(B.index == 9, -37)},
    ],
)
def test_columns_of_securities_are_symbols(save, columns):
    assert read_prices(save("book.csv", **columns)).symbol.unique().tolist() == list(columns)


def test_a_lone_unknown_column_is_the_close_of_the_files_ticker(save):
    assert set(read_prices(save("NOKIA.csv", Päätös=A.close)).symbol) == {"NOKIA"}
    assert set(read_prices(save("prices.csv", Nokia=A.close)).symbol) == {"Nokia"}
    assert set(read_prices(save("PRICES.csv", Microsoft=A.close)).symbol) == {"Microsoft"}
    assert set(read_prices(save("FX.csv", **{"EUR/USD": A.close})).symbol) == {"EUR/USD"}
    assert set(read_prices(save("FUND.csv", **{"NAV per Share": A.close})).symbol) == {"FUND"}


def test_unused_parts_of_the_bar_are_named_with_the_entries_that_map_them(save):
    names = {"open": "Avaus", "high": "Ylin", "low": "Alin", "volume": "Vaihto"}
    file = save(
        **{own: A[field] for field, own in names.items()}, Päätös=A.close, Osa=A.close * 0.9
    )
    names["adj_close"] = "Osa"
    with pytest.warns(UserWarning, match=r"under \[columns\]") as warned:
        read_prices(file, columns={"close": "Päätös"})
    assert all(f'{field} = "{own}"' in str(warned[0].message) for field, own in names.items())
    with warnings.catch_warnings(action="error"):
        assert read_prices(file, columns=names | {"close": "Päätös"}).low.equals(A.low)


def test_a_range_beside_a_lone_adjusted_close_is_not_dropped_in_silence(save):
    file = save(High=A.high, Low=A.low, Adjusted=A.close)
    with pytest.warns(UserWarning, match='High and Low not used.*close = "Adjusted"'):
        read_prices(file)
    assert read_prices(file, columns={"close": "Adjusted"}).high.equals(A.high)


@pytest.mark.parametrize(
    "names", [("Anzahl", "Volumen"), ("Volume BTC", "Volume USD"), ("Volume (BTC)", "Volume")]
)
def test_turnover_is_not_taken_for_volume(save, names):
    file = save(Close=A.close, **{names[1]: A.volume * A.open, names[0]: A.volume})
    assert read_prices(file).volume.equals(A.volume)


@pytest.mark.parametrize("last", [("adj_close", "volume"), ("volume", "adj_close"), ("volume",)])
def test_two_last_columns_without_names(save, last):
    columns = {name: A[name] for name in (*OHLC, *last)} | ({} if last[1:] else {"real": 0})
    bars = read_prices(save(header=False, **columns))
    assert bars.volume.equals(A.volume) and bars.adj_close.notna().all() == (len(last) == 2)


def test_which_column_was_taken_is_said_once_for_like_files(save, tmp_path):
    save("A.csv", Last=A.close), save("B.csv", Last=B.close), save("C.csv", Kurs=C.close)
    assert remarks(tmp_path) == [
        f"{tmp_path}/A.csv and 1 more file: took 'date' as date, 'Last' as close.",
        f"{tmp_path}/C.csv: took 'date' as date, 'Kurs' as close.",
    ]


def test_two_files_are_one_symbol_only_if_their_prices_agree(save, tmp_path):
    save("X.csv", date=A.date[:40], close=A.close[:40] * 4, signal=1)
    save("X (1).csv", date=A.date[30:], close=A.close[30:], signal=2)
    with pytest.warns(UserWarning, match="0.25 times"):
        bars = read_prices(tmp_path, keep=["signal"])
    np.testing.assert_allclose(bars.close, A.close)
    assert bars.signal.iloc[[0, -1]].tolist() == [1, 2]
    save("X (1).csv", close=B.close)
    with pytest.raises(InputError, match=r"X \(1\).csv do not match those in .*X.csv"):
        read_prices(tmp_path)


def stamped(hour, zone):
    closes = (A.date + pd.Timedelta(hours=hour)).dt.tz_localize("America/New_York")
    return closes.dt.tz_convert(zone)


def test_a_western_close_in_an_eastern_zone_gets_its_own_day(save):
    with pytest.warns(UserWarning, match="day before"):
        bars = read_prices(save(date=stamped(16, "Asia/Shanghai"), close=A.close))
    assert bars.date.tolist() == A.date.tolist()
    with pytest.raises(InputError, match="may be that day's"):
        read_prices(save(date=stamped(16, "Asia/Shanghai")[:2], close=A.close[:2]))
    opens = read_prices(save(date=stamped(0, "Asia/Shanghai"), close=A.close))
    assert opens.date.tolist() == A.date.tolist()


@pytest.mark.parametrize(
    ("dates", "side"),
    [(A.date + pd.Timedelta(days=1), "late"), (stamped(0, "America/Los_Angeles"), "early")],
)
def test_other_dates_that_are_a_day_off_are_refused(save, dates, side):
    with pytest.raises(InputError, match=f"a day {side}"):
        read_prices(save(date=dates, close=A.close))


@pytest.mark.parametrize(("symbol", "calendar"), [("7203.T", "XTKS"), ("ACME", "XNYS")])
def test_dates_that_fit_their_calendar_only_a_day_apart_are_refused(symbol, calendar):
    bars = walk(300, symbol=symbol, calendar=calendar)
    bars["date"] -= pd.Timedelta(days=1)
    with pytest.raises(InputError, match=f"a day early.*{calendar} is shut"):
        forecast(bars)


@pytest.mark.parametrize("spelling", ["%y%m%d", "%d%m%y", "%m%d%y"])
def test_dates_of_six_digits(save, spelling):
    assert (
        read_prices(save(date=A.date.dt.strftime(spelling), close=A.close)).date.tolist()
        == A.date.tolist()
    )
    with pytest.raises(InputError, match="first or last"):
        read_prices(save(date=["210104"], close=[1.0]))


@pytest.mark.parametrize("start", ["1962-01-02", "1969-12-01", "1970-01-02", "1973-02-01"])
@pytest.mark.parametrize("unit", ["s", "ms"])
def test_unix_time_of_any_year(tmp_path, start, unit):
    days = pd.bdate_range(start, periods=60)
    counts = (days + pd.Timedelta(hours=14.5)).as_unit(unit).astype("int64")
    pd.DataFrame({"time": counts, "close": A.close}).to_csv(tmp_path / "X.csv", index=False)
    assert read_prices(tmp_path / "X.csv").date.tolist() == days.tolist()


def test_only_crsp_s_minus_sign_is_no_sign(save):
    closes = A.close.mask(A.index == 5, -A.close)
    assert read_prices(save(PRC=closes)).close.equals(A.close)
    assert read_prices(save(Close=closes)).close.equals(closes)


def test_securities_that_share_a_ticker_stay_apart(save):
    both = pd.concat([A.assign(PERMNO=1), B.assign(PERMNO=2), C.assign(PERMNO=3)])
    columns = {"date": both.date, "TICKER": both.PERMNO.map({1: "LEN", 2: "LEN", 3: "KO"})}
    assert set(read_prices(save(**columns, PERMNO=both.PERMNO, PRC=both.close)).symbol) == {*"123"}
    with pytest.raises(InputError, match="several different closes for LEN"):
        read_prices(save(**columns, PRC=both.close))


def test_advice_names_only_columns_whose_values_fit(save):
    others = {
        "VOLATILITY": 0.2,
        "adjustflag": 3,
        "Unadjusted Close": A.close * 4,
        "PX_BID": A.close - 0.01,
    }
    file = save(Close=A.close, **others, **{"Total Return": A.close * 3})
    with pytest.warns(UserWarning, match='nextclose.toml: adj_close = "Total Return".$'):
        assert read_prices(file).volume.isna().all()
    with pytest.warns(UserWarning, match="'Qty_A' looks like a volume"):
        read_prices(save(Close_A=A.close, Qty_A=A.volume, Close_B=B.close))
