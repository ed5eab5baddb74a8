"""Changing what came after a day changes no forecast or bound made up to it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nextclose
from nextclose import Settings
from nextclose.features.registry import BUILT_IN, KINDS
from tests.simulate import PRICES, assert_same_forecasts, feature_values, market, rough_market

DAYS = 150
COIN = "BTC-USD"
TRADING_DAYS = market(1, DAYS).date.tolist()


def example_of(name):
    """A use of a kind, from the arguments that it takes."""
    choices = {
        "f": iter(["short_day"] if name == "ahead" else ["return", "range", "intraday"]),
        "n": iter(["2", "5"]),
        "c": iter(["0"]),
        "s": iter(["S001" if name == "of" else "sector" if name == "group" else "everyone"]),
    }
    arguments = [next(choices[letter]) for letter in KINDS[name].takes]
    return f"{name}({', '.join(arguments)})" if arguments else name


FEATURES = [
    *map(example_of, sorted(BUILT_IN)),
    *(
        example_of(name).replace("return", "market(return)")
        for name in KINDS
        if KINDS[name].takes == "fn"
    ),
    *(f"of({COIN}, return)", "mean(outside(each), 3)", "market(outside(each))", "outside(timed)"),
    *("rank(beta(return, market(return), 5))", "market(zscore(range))", "outside(closing)"),
]


def world(seed):
    """Bars, and outside values with the UTC time from which each row may be known."""
    bars = pd.concat([rough_market(DAYS, seed), market([COIN], 220, seed=seed, calendar="24/7")])
    values = bars[["symbol", "date"]].assign(
        value=np.random.default_rng(seed).normal(size=len(bars))
    )
    bars = bars.assign(everyone=values.value.to_numpy(), sector=(values.value > 0).to_numpy())
    return bars.reset_index(drop=True), values.reset_index(drop=True)


def rewritten(cut, seed):
    """The world of seed 0 up to New York's close on `cut`, and after it one with other holes."""
    (bars, values), (later, later_values) = world(0), world(seed)
    known = (bars.date < cut) | ((bars.date == cut) & (bars.symbol != COIN))
    kept = known | (np.random.default_rng(seed).random(len(bars)) > 0.05)
    bars.loc[~known] = later[~known]
    bars.loc[known, "adj_close"] *= 0.99
    values.loc[values.date >= cut] = later_values
    return bars[kept], values


def events_known(cut, seed):
    """The same events as far as they were known on `cut`, and after it others for each seed."""

    def drawn(seed):
        rng, count = np.random.default_rng(seed), 40
        days = pd.Series(TRADING_DAYS[0] + pd.to_timedelta(rng.integers(0, 260, count), "D"))
        notice = pd.to_timedelta(rng.choice([np.nan, 60, 9, 1, -2], count), "D")
        table = {"symbol": rng.choice(["S000", "S001", "S002", "S004"], count), "date": days}
        table |= {"kind": rng.choice(["earnings", "dividend"], count), "announced": days - notice}
        table |= {"time": rng.choice([None, None, "after_close", "08:00"], count)}
        events = pd.DataFrame(table).assign(amount=rng.choice([np.nan, 0.3, 0.4], count))
        return events, events.announced.fillna(days - pd.Timedelta(days=30)) <= cut

    (first, known), (other, too_early) = drawn(0), drawn(seed)
    # A second row for the same day would be a correction of the first, and not a later event.
    later = other[~too_early & ~other.date.isin(first.date[known])]
    return pd.concat([first[known], later])


def series_in(folder, values):
    shared = values[values.symbol == COIN].drop(columns="symbol")
    evening = (shared.date + pd.Timedelta(hours=16, minutes=1)).dt.tz_localize("America/New_York")
    files = {"each": values, "everyone": shared, "timed": shared.assign(out=evening)}
    for name, frame in files.items():
        frame.to_parquet(folder / f"{name}.parquet", index=False)
    when = {"each": {"delay": 0}, "everyone": {"delay": 0}, "timed": {"published": "out"}}
    closing = {"file": shared.assign(value=shared.value.shift()), "at_close": True}
    named = {name: {"file": folder / f"{name}.parquet", **when[name]} for name in files}
    return named | {"closing": closing}


@settings(max_examples=8)
@given(st.sampled_from(TRADING_DAYS[20:-5]), st.integers(1, 999), st.sampled_from([1, 1, 5, 63]))
def test_no_kind_of_feature_looks_ahead(tmp_path_factory, cut, seed, horizon):
    folder = tmp_path_factory.mktemp("series")
    before, after = (
        feature_values(
            bars,
            *FEATURES,
            calendars={COIN: "24/7"},
            series=series_in(folder, values),
            events=events_known(cut, own),
            horizon=horizon,
        )
        for (bars, values), own in ((world(0), 0), (rewritten(cut, seed), seed))
    )
    assert before.filter(regex="^(?!weeks_ago)" if horizon > 10 else ".").notna().any().all()
    assert not before.tail(3).equals(after.tail(3))
    before, after = (
        table.query("date <= @cut", local_dict={"cut": cut}) for table in (before, after)
    )
    pd.testing.assert_frame_equal(before, after, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(
    ("model", "refit_every"),
    [
        ({"features": [f"or_else({name}, 0)" for name in FEATURES]}, 1),
        ({"size_features": ["outside(timed)", f"of({COIN}, range)"]}, 1),
        ({"pooled": False, "window": 40}, 5),
        ({"extends": "autoregression", "select": "forward"}, 1),
        ({"extends": "textbook"}, 1),
        ({"extends": "week"}, 1),
        ({"extends": "month", "window": 60}, 5),
        ({"extends": "textbook", "horizon": 2}, 1),
        ({"horizon": 63, "pooled": False}, 1),
    ],
    ids=["every kind", "default", "rolling", "selection", "textbook", "week", "month", "2", "63"],
)
@settings(max_examples=2)
@given(st.sampled_from(TRADING_DAYS[70:-5]), st.integers(1, 999))
def test_no_forecast_looks_ahead(tmp_path_factory, model, refit_every, cut, seed):
    folder, results = tmp_path_factory.mktemp("series"), []
    cut = min(
        cut,
        TRADING_DAYS[
            -5 - Settings(**{**model, "features": ["return"], "size_features": []}).horizon
        ],
    )
    for (bars, values), own in ((world(0), 0), (rewritten(cut, seed), seed)):
        chosen = Settings(**model, series=series_in(folder, values))
        rows = nextclose.backtest(
            bars, refit_every=refit_every, settings=chosen, events=events_known(cut, own)
        )
        results.append(rows[(rows.origin_date <= cut) & (rows.symbol != COIN)])
    assert results[0].origin_date.max() == cut
    assert_same_forecasts(*results, 1e-9, 1e-8)
    before, after = (rows[["earnings", "dividend"]].reset_index(drop=True) for rows in results)
    pd.testing.assert_frame_equal(before, after)


def test_a_later_symbol_or_split_changes_no_earlier_forecast():
    bars, cut = market(3, DAYS), TRADING_DAYS[100]
    later = pd.concat([bars, market(["NEW"], 45, start=str(TRADING_DAYS[101].date()))])
    later.loc[(later.symbol == "S000") & (later.date > TRADING_DAYS[110]), PRICES] /= 100
    before, after = (nextclose.backtest(each) for each in (bars, later))
    assert_same_forecasts(before[before.origin_date <= cut], after[after.origin_date <= cut])
