import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from click.testing import CliRunner
from prefect.artifacts import Artifact

from nextclose.cli import main
from nextclose.flows.regress import regress as regress_flow


def run(command, status=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def answer(command):
    return json.loads(run(f"{command} --json").stdout)


def referee(frame, y, x, **options):
    return sm.OLS(frame[y], sm.add_constant(frame[x]), missing="drop").fit(**options)


def returns_of(prices):
    return np.log(prices.dropna()).diff()


def write_long(prices, name):
    long = prices.melt(var_name="symbol", value_name="close", ignore_index=False)
    long.dropna().reset_index().to_parquet(name)


@pytest.fixture(autouse=True)
def prices(tmp_path, monkeypatch):
    """Three shares that follow M. A lacks one day. They are in wide.csv and long.parquet."""
    monkeypatch.chdir(tmp_path)
    steps = np.random.default_rng(0).normal(0, 0.01, (300, 4))
    steps[:, 1:] += steps[:, :1] * [1.5, 0.5, 1]
    days = pd.bdate_range("2021-01-04", periods=300, name="date")
    frame = pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), days, ["M", "A", "B", "C"])
    frame.loc["2021-06-09", "A"] = np.nan
    frame.to_csv("wide.csv")
    write_long(frame, "long.parquet")
    return frame


def test_columns_are_fitted_as_they_are(prices):
    found, expected = answer("regress wide.csv --y a --x M,B"), referee(prices, "A", ["M", "B"])
    for name in ("params", "bse", "tvalues", "pvalues"):
        assert found[name] == pytest.approx(getattr(expected, name).to_dict())
    assert (found["aic"], found["dropped"]) == (pytest.approx(expected.aic), 1)
    assert "--on returns" in run("regress wide.csv --y A --x M,B").stdout


@pytest.mark.parametrize("source", ["wide.csv --on returns", "long.parquet"])
def test_returns_span_the_same_days(prices, source):
    found = answer(f"regress {source} --y A --x M,B --start 2021-03-01 --end 2021-12-31")
    expected = referee(returns_of(prices)["2021-03":"2021-12"], "A", ["M", "B"])
    assert found["params"] == pytest.approx(expected.params.to_dict())
    assert (found["nobs"], found["dropped"]) == (expected.nobs, 1)
    assert (found["start"], found["spurious"]) == ("2021-03-01", False)


@pytest.mark.parametrize("source", ["wide.csv --on returns", "long.parquet"])
def test_a_young_regressor_is_named_for_the_rows_that_it_costs(prices, source):
    young = prices.assign(NEW=prices["C"][-50:])
    young.to_csv("wide.csv")
    write_long(young, "long.parquet")
    text = run(f"regress {source} --y B --x M,NEW").stdout
    assert "49 rows" in text
    assert "Dropped 250 rows with a gap; NEW has the most gaps." in text


def test_dividends_count_and_a_change_of_units_does_not(prices):
    bars = pd.read_parquet("long.parquet")
    late = (bars["symbol"] == "B") & (bars["date"] >= "2021-07-01")
    paid = bars.assign(adj_close=bars["close"], close=bars["close"] * np.where(late, 0.97, 1))
    paid.to_parquet("paid.parquet")
    plain = answer("regress long.parquet --y B --x M")
    assert answer("regress paid.parquet --y B --x M")["params"] == pytest.approx(plain["params"])
    bars.assign(close=bars["close"] * np.where(late, 100, 1)).to_parquet("pence.parquet")
    pence = answer("regress pence.parquet --y B --x M")
    # The bar that jumps is set aside, and the next one confirms the new level.
    expected = referee(
        returns_of(prices[["B", "M"]]).drop(["2021-07-01", "2021-07-02"]), "B", ["M"]
    )
    assert (pence["rsquared"], pence["dropped"]) == (pytest.approx(expected.rsquared), 2)


def test_a_file_that_starts_with_the_newest_day(prices):
    prices[::-1].to_csv("reversed.csv")
    options = "--y A --on returns --cov-type hac --maxlags 3"
    found = answer(f"regress reversed.csv {options}")
    robust = {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}
    expected = referee(returns_of(prices), "A", ["M", "B", "C"], **robust)
    assert found["bse"] == pytest.approx(expected.bse.to_dict())


def test_selection_weights_and_prediction(prices):
    frame = returns_of(prices).dropna().assign(w=lambda f: 1 + np.arange(len(f)), note="text")
    frame.to_csv("returns.csv", index=False)
    command = "regress returns.csv --y A --weights w --select both --criterion bic --at m=0.01"
    found = answer(command)
    expected = sm.WLS(frame["A"], sm.add_constant(frame["M"]), frame["w"]).fit()
    assert found["selection"]["left_out"] == ["B", "C"]
    mean = expected.get_prediction([1, 0.01], weights=1).summary_frame().iloc[0]
    assert found["prediction"]["mean_ci_upper"] == pytest.approx(mean["mean_ci_upper"])
    text = run(command).stdout
    assert all(words in text for words in ("add M", "hold no numbers: note", "at M = 0.01"))


@pytest.fixture
def flagged(prices):
    frame = prices[["A", "B", "M"]].dropna().iloc[:60].reset_index()
    frame["promo"], frame["open"] = frame.index % 4 == 0, np.resize(["yes", "no", "no"], 60)
    frame["age"] = np.resize(["young", ">=65", "middle", "young", "middle"], 60)
    frame.loc[7, "age"] = None
    frame.to_csv("flags.csv", index=False)
    frame.to_parquet("flags.parquet")
    return frame


@pytest.mark.parametrize("file", ["flags.csv", "flags.parquet"])
def test_flags_are_fitted_and_predicted(flagged, file):
    command = f"regress {file} --y A --x age,promo,open,M"
    command += " --at AGE=>=65 --at promo=TRUE --at open=no --at M=100"
    found, expected = answer(command), smf.ols("A ~ age + promo + open + M", flagged).fit()
    assert found["x"] == ["age[middle]", "age[young]", "promo", "open", "M"]
    assert list(found["params"].values()) == pytest.approx(list(expected.params))
    point = pd.DataFrame([{"age": ">=65", "promo": True, "open": "no", "M": 100}])
    assert found["prediction"]["mean"] == pytest.approx(expected.predict(point).item())
    text = run(f"{command} --report flags.html").stdout
    assert all(words in text for words in ("base level of age is >=65", "at age = >=65, promo = 1"))
    assert "base level of age" in run(f"regress {file} --y A,open --x age").stdout


def test_flags_stay_as_they_are_among_returns(flagged):
    found = answer("regress flags.csv --y A --x age,promo,M --on returns")
    frame = flagged.dropna()
    frame = frame.assign(**returns_of(frame[["A", "M"]]))
    expected = smf.ols("A ~ age + promo + M", frame).fit()
    assert list(found["params"].values()) == pytest.approx(list(expected.params))


def test_text_is_used_only_when_named(flagged):
    found = answer("regress flags.csv --y A")
    assert (found["x"], found["dropped"]) == (["B", "M"], 0)
    assert answer("regress flags.parquet --y A")["x"] == ["B", "M", "promo"]
    found = answer("regress flags.csv --y open --select forward --keep age")
    assert found["x"][-2:] == ["age[middle]", "age[young]"]
    assert found["notes"][0] == "Left out, as they hold no numbers: promo."


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--y A --x age --at age=yuong", "Did you mean 'young'?"),
        ("--y A --x age --at age=", "Add --at age=VALUE"),
        ("--y A --x M --at M=yes", "'M=yes' has no number"),
        ("--y A --x date", "dates are neither"),
        ("--y age --x M", "column 'age': 'young' is no number"),
    ],
)
def test_misused_flags_are_named(flagged, options, message):
    for file in ("flags.csv", "flags.parquet"):
        assert message in run(f"regress {file} {options}", status=2).stderr


def test_many_symbols_give_one_table_and_a_short_one_is_skipped(prices):
    write_long(prices.assign(NEW=prices["B"][-2:]), "long.parquet")
    result = run("regress long.parquet --y * --x M --out betas.parquet", status=3)
    assert "Skipped NEW: Too few rows" in result.stderr
    assert "3 regressions of daily log returns" in result.stdout
    table = pd.read_parquet("betas.parquet").set_index(["y", "term"])
    for symbol in "ABC":
        expected = referee(returns_of(prices[[symbol, "M"]]), symbol, ["M"])
        assert table.loc[symbol, "params"].to_dict() == pytest.approx(expected.params.to_dict())
        assert table.loc[(symbol, "M"), "nobs"] == expected.nobs
    assert len(answer("regress wide.csv --y A,B --x M")) == 4


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("regress wide.csv --y Z", "no column 'Z'"),
        ("regress long.parquet --y A --x MM", "'MM' is not in long.parquet. Did you mean 'M'?"),
        ("regress long.parquet --y AA", "'AA' is not in long.parquet"),
        ("regress wide.csv --y A --x A,B", "both --y and --x"),
        ("regress wide.csv --y * ", "Nothing is left to use as --x"),
        ("regress wide.csv --y A --start 2030-01-01", "run from 2021-01-04 to 2022-02-25"),
        ("regress wide.csv --y A --criterion bic", "Add --select"),
        ("regress wide.csv --y A --x M --at B=1", "Add --at M=VALUE"),
        ("regress long.parquet --y A --out long.parquet", "is the input"),
        ("regress wide.csv --y A --out wide.json", ".parquet"),
        ("regress long.parquet --y A --weights M", "--weights names a column"),
        ("regress bad.csv --y a --x b", "column 'b': 'oops'"),
        ("regress bad.csv --y a --x c --on returns", "'c' is not positive in row 2"),
        ("regress bad.csv --y a --x c --end 2020-01-01", "a date in every row"),
        ("regress --y A --x M", "There is no store"),
        ("seasonality long.parquet", "has 4 symbols. Name one with --symbol"),
        ("seasonality missing.csv", "no such file"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, command, message):
    (tmp_path / "bad.csv").write_text("a,b,c\n1,2,3\n2,oops,0\n4,3,1\n3,5,2\n")
    result = run(command, status=2)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_seasonality_of_a_file(prices):
    found = answer("seasonality long.parquet --symbol b")
    daily = prices["B"].pct_change()
    means = daily.groupby(daily.index.day_name()).mean().to_dict()
    assert {row["weekday"]: row["mean"] for row in found["weekdays"]} == pytest.approx(means)


def test_a_file_needs_neither_prefect_nor_scipy_stats():
    script = (
        "import sys; from nextclose.cli import main;"
        "main(['regress', 'wide.csv', '--y', 'A'], standalone_mode=False);"
        "sys.exit(bool({'prefect', 'scipy.stats', 'statsmodels'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_the_store_and_the_flow_answer_as_the_file_does(cli):
    assert cli("ingest", "--files", "long.parquet", "--calendar", "24/5").exit_code == 0
    for on in ("prices", "returns"):
        options = f"--y a --x M,B --on {on}"
        stored = answer(f"regress {options}")
        assert stored == answer(f"regress long.parquet {options}")
    assert len(regress_flow("*", "M", symbols="A M")) == 2
    assert answer("seasonality b") == answer("seasonality long.parquet --symbol B")
    records = regress_flow("A", "M B")
    assert {row["term"]: row["params"] for row in records} == stored["params"]
    assert Artifact.get("regression").data.startswith("#### Regression of A on M and B")
