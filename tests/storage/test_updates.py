import os
from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from nextclose.bars.arrivals import Listing
from nextclose.bars.checks import check_bars
from nextclose.bars.table import Bars
from nextclose.calendars.trading_days import get_calendar
from nextclose.storage.bars import read_bars
from nextclose.storage.record import write_forecasts
from nextclose.storage.store import Store
from nextclose.storage.symbols import read_symbols, stage_symbols
from tests.stores import offer, put, rewritten, snapshot, walk


def everything(store):
    infos = read_symbols(store)
    bars = read_bars(store, [infos[symbol] for symbol in sorted(infos)]).to_frame()
    rejected = pd.read_parquet(store.root / "rejected").sort_values(["symbol", "date"])
    return infos, bars, rejected.reset_index(drop=True)


def test_bars_come_back_in_the_order_and_span_asked_for(store):
    frame = walk([f"S{i}" for i in range(70)], "2023-12-01", "2024-01-31")
    put(store, frame)
    infos, order = read_symbols(store), ["S69", "S3", "S64", "S0"]
    assert [infos[symbol].shard for symbol in order] == [1, 0, 1, 0]
    start, end = date(2023, 12, 20), date(2024, 1, 5)
    bars = read_bars(store, [infos[symbol] for symbol in order], start=start, end=end)
    expected = Bars.from_frame(frame[frame["date"].between(str(start), str(end))]).select(order)
    pd.testing.assert_frame_equal(bars.to_frame(), expected.to_frame())
    assert read_bars(store, [infos["S3"]], start=date(2025, 1, 1)).counts.tolist() == [0]


def test_a_symbol_never_reaches_a_path(store):
    put(store, walk(["../../up", "a/b"]))
    assert set(pd.read_parquet(store.root / "bars")["symbol"]) == {"../../up", "a/b"}
    assert [path.name for path in store.root.parent.iterdir()] == ["store"]


def test_a_new_day_touches_only_the_newest_file_and_a_repeat_none(store):
    frame = walk(["A", "B"], "2017-01-01")
    put(store, frame[frame["date"] < "2024-03-08"])
    infos = read_symbols(store)
    old = store.root / "bars/0000-2018.parquet"
    status = old.stat()
    old.write_bytes(old.read_bytes()[::-1])  # with its size and time kept, this fails only if read
    os.utime(old, ns=(status.st_atime_ns, status.st_mtime_ns))
    before = snapshot(store.root)
    evening = frame[(frame["date"] > "2024-03-01") & (frame["symbol"] == "A")]
    assert put(store, evening)["A"].state == "updated"
    assert [p for p in rewritten(store.root, before) if "bars" in p] == ["bars/0000-2024.parquet"]
    after = read_symbols(store)
    assert after["B"] == infos["B"] and after["A"].digest != infos["A"].digest
    before = snapshot(store.root)
    assert put(store, evening)["A"].state == "unchanged"
    assert not rewritten(store.root, before)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("usual", [1, 9999], ids=["one new row", "a whole export"])
def test_short_and_long_arrivals_in_one_shard_give_a_fresh_stores_bars(tmp_path, seed, usual):
    random, names = np.random.default_rng(seed), list("ABCDEFGHI")
    kinds = ["new", "dividend", "split", "revised", "lagging", *["usual"] * 4]
    before, arriving, after = [], [], []
    for name, kind in zip(names, random.permutation(kinds), strict=True):
        old = walk([name], random.choice(["2017-03-01", "2021-12-20", "2023-11-01"]), seed=seed)
        new = old.copy()
        if kind == "dividend":
            new.loc[new.index[:-1], "adj_close"] *= 0.99
        elif kind == "split":
            new[["open", "high", "low", "close", "adj_close"]] /= 4
            new["volume"] *= 4
        elif kind == "revised":
            new.loc[20, "volume"] *= 2
        before.append(old.head({"new": 0, "lagging": -60}.get(kind, -1)))
        arriving.append(new.tail({"usual": usual, "split": 5, "lagging": 61}.get(kind, len(new))))
        after.append(new)
    updated, fresh = (Store.open(tmp_path / name, create=True) for name in ("updated", "fresh"))
    put(updated, pd.concat(before))
    put(updated, pd.concat(arriving))
    put(fresh, pd.concat(after))
    (infos, bars, _), (expected, whole, _) = everything(updated), everything(fresh)
    pd.testing.assert_frame_equal(bars, whole)
    assert len(pd.read_parquet(updated.root / "bars")) == sum(map(len, after))
    for name in names:
        assert replace(infos[name], basis=0, digest="") == replace(expected[name], digest="")


def test_a_restatement_keeps_a_young_symbols_early_rejected_row(store):
    frame = walk(["A"], "2024-01-02")
    put(store, pd.concat([frame.head(1).assign(date=pd.Timestamp("1999-01-04")), frame[:-1]]))
    frame.loc[frame.index[:-1], "adj_close"] *= 0.99
    put(store, frame.tail(5))
    assert everything(store)[2]["reason"].tolist() == ["stray date"]


def test_basis_rises_with_a_split_but_not_with_a_dividend_or_a_revision(store):
    frame = walk(["A"], "2020-01-01")
    put(store, frame)
    original = read_symbols(store)["A"]
    frame.loc[frame.index[-1], ["close", "adj_close"]] *= 1.001
    frame.loc[frame.index[:-3], "adj_close"] *= 0.99
    assert put(store, frame)["A"].state == "updated"
    frame[["open", "high", "low", "close", "adj_close"]] /= 4
    frame["volume"] *= 4
    assert put(store, frame.tail(30))["A"].state == "restated"
    assert read_symbols(store)["A"].basis == original.basis + 1
    assert np.allclose(everything(store)[1]["close"], frame["close"], rtol=1e-9)
    put(store, walk(["A"], "2020-01-01"), replaces=True)
    assert read_symbols(store)["A"].digest == original.digest


@pytest.mark.parametrize(("seed", "overlap"), [(0, 30), (1, 30), (2, 9999)])
def test_dirty_bars_stored_in_pieces_equal_those_stored_at_once(shared, tmp_path, seed, overlap):
    rough, random = pd.read_parquet(shared / "bars/us_rough.parquet"), np.random.default_rng(seed)
    rough = rough.assign(date=pd.to_datetime(rough["date"])).query("date > '2019'")
    checked = check_bars(Bars.from_frame(rough), get_calendar("XNYS"))
    dirtiest = checked.rejected.to_pandas().drop_duplicates(["symbol", "reason"])["symbol"]
    rough = rough[rough["symbol"].isin(dirtiest.value_counts().index[:20])]
    rough = rough[
        rough["date"] >= rough.dropna().groupby("symbol")["date"].min()[rough["symbol"]].values
    ]
    whole, pieces = (Store.open(tmp_path / name, create=True) for name in ("whole", "pieces"))
    put(whole, rough)
    days = np.sort(rough["date"].unique())
    cuts = [0, *np.sort(random.integers(900, len(days), 6)), len(days) - 1]
    for first, last in pairwise(cuts):
        put(pieces, rough[rough["date"].between(days[max(first - overlap, 0)], days[last])])
    expected, found = everything(whole), everything(pieces)
    assert len(expected[2]) > 100
    pd.testing.assert_frame_equal(found[1], expected[1])
    pd.testing.assert_frame_equal(found[2], expected[2])
    assert {s: replace(info, basis=0) for s, info in found[0].items()} == expected[0]


def test_counts_doubts_and_missing_days(store):
    frame = walk(["A"]).drop(index=[10, 11, 50])
    frame.loc[frame.index[-1], ["open", "high", "low", "close", "adj_close"]] *= 100
    put(store, frame)
    info = read_symbols(store)["A"]
    assert (info.bars, info.missing_days, info.last_date) == (len(frame) - 1, 3, date(2024, 3, 7))
    assert info.doubted.date == date(2024, 3, 8) and info.rejected == {info.doubted.reason: 1}
    put(store, walk(["A"]).tail(5))
    info = read_symbols(store)["A"]
    assert (info.doubted, info.rejected, info.last_date) == (None, {}, date(2024, 3, 8))
    assert pd.read_parquet(store.root / "rejected").empty


def test_a_guessed_calendar_gives_way_to_more_dates_and_a_stated_one_does_not(store):
    days = pd.date_range("2024-01-08", periods=60)
    frame = pd.DataFrame({"symbol": "COIN", "date": days, "close": np.linspace(10, 11, 60)})
    put(store, frame[:4], listing=None)
    assert read_symbols(store)["COIN"].calendar == "XNYS"
    put(store, frame, listing=None)
    assert read_symbols(store)["COIN"].calendar == "24/7"
    put(store, frame, listing=Listing("24/5", "stated"))
    put(store, frame, listing=Listing("XLON", "exchange"), default_calendar="XNYS")
    assert read_symbols(store)["COIN"].calendar == "24/5"


def test_a_guessed_calendar_stays_once_it_has_served_a_forecast(store):
    days = pd.date_range("2024-01-08", periods=60)
    frame = pd.DataFrame({"symbol": "A", "date": days, "close": np.linspace(10, 11, 60)})
    put(store, frame[:4], listing=None)
    write_forecasts(store, offer("2024-01-11", "2024-01-12"))
    (note,) = put(store, frame, listing=None)["A"].notes
    assert read_symbols(store)["A"].calendar == "XNYS"
    assert "`nextclose ingest A --calendar 24/7`" in note


def test_a_file_on_another_calendar_than_its_suffix_implies_stays_with_a_note(store):
    frame = walk(["A.SG"])
    put(store, frame, listing=Listing("XETR", "dates"))
    (note,) = put(store, frame.tail(3), listing=None)["A.SG"].notes
    assert read_symbols(store)["A.SG"].calendar == "XETR" and "--calendar XSTU" in note


def test_a_symbol_without_a_usable_bar_is_not_stored(store):
    outcomes = put(store, pd.concat([walk(["A"]).assign(close=np.nan), walk(["B"])]))
    assert (outcomes["A"].state, outcomes["B"].state) == ("failed", "added")
    assert list(read_symbols(store)) == ["B"]


def test_a_season_without_the_suffixs_holidays_brings_no_advice_to_move(store):
    frame = walk(["A.DE"], "2021-01-04", "2024-11-15")
    put(store, frame[:-5], listing=None)
    assert put(store, frame[-7:], listing=None)["A.DE"].notes == ()
    assert read_symbols(store)["A.DE"].calendar == "XNYS"


def test_a_false_bar_after_a_long_halt_can_be_corrected(store):
    frame = walk(["A"], "2023-01-03", "2025-02-28")
    right = frame.tail(1).assign(date=pd.Timestamp("2025-09-30"))
    put(store, frame)
    put(store, right.assign(**100 * right[["open", "high", "low", "close", "adj_close"]]))
    assert put(store, right)["A"].state == "updated"
    assert read_symbols(store)["A"].doubted is None


def test_a_symbol_of_which_only_rejected_rows_are_left_is_added_again(store):
    frame = walk(["A"], "2021-01-04")
    frame.loc[30, "close"] = 0
    put(store, frame)
    with store.locked(), store.transaction() as transaction:
        stage_symbols(transaction, 0, [])
    assert put(store, frame[frame["date"] > "2023-06-01"])["A"].state == "added"
