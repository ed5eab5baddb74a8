import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from nextclose import InputError, ols, stepwise


@pytest.fixture
def sales():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"price": rng.normal(size=120), "promo": rng.random(120) < 0.4})
    frame["region"] = rng.choice(["West", "North", "East"], 120)
    frame["size"] = pd.Categorical(rng.choice(["S", "M", "L"], 120), ["S", "M", "L"])
    frame["shop"] = pd.Categorical(rng.choice([10, 2, 7], 120))
    frame["y"] = frame["price"] + 3 * (frame["region"] == "North") + rng.normal(size=120)
    return frame


def renamed(series):
    names = {"Intercept": "const", "promo[T.True]": "promo"}
    return {names.get(name, name.replace("[T.", "[")): value for name, value in series.items()}


@pytest.mark.parametrize(
    "formula",
    ["price + promo + region + size + shop", "shop", "0 + price + region + size + promo"],
)
def test_flags_agree_with_formulas(sales, formula):
    sales.loc[3, "region"], sales.loc[4, "shop"] = None, np.nan
    x = sales[re.findall("[a-z]+", formula)]
    fit = ols(sales["y"], x[::-1], intercept="0" not in formula)
    referee = smf.ols(f"y ~ {formula}", sales).fit()
    for name in ("params", "bse"):
        assert getattr(fit, name).to_dict() == pytest.approx(renamed(getattr(referee, name)))
    for name in ("nobs", "rsquared", "fvalue", "aic"):
        assert getattr(fit, name) == pytest.approx(getattr(referee, name))
    assert_allclose(fit.predict_intervals(x[5:7]), referee.get_prediction(x[5:7]).summary_frame())
    assert_allclose(fit.predict(x.to_numpy()), referee.predict(x))


@pytest.mark.parametrize(
    "spell",
    [
        lambda promo: promo.astype("boolean"),
        lambda promo: promo.astype("category"),
        lambda promo: promo.map({True: "Yes", False: "no"}),
    ],
)
def test_true_and_false_are_one_and_zero(sales, spell):
    promo = spell(sales["promo"]).mask(sales.index == 0)
    numbers = sales[1:].astype({"promo": float})
    fit, referee = ols(sales["y"], promo), smf.ols("y ~ promo", numbers).fit()
    assert fit.params.to_dict() == pytest.approx(renamed(referee.params))
    assert_allclose(fit.predict(promo)[1:], referee.fittedvalues)
    as_y = smf.ols("promo ~ price", numbers).fit()
    assert_allclose(ols(promo, sales["price"]).params, as_y.params)


def test_a_level_of_no_fitted_row_has_no_flag(sales):
    fit = ols(sales["y"], sales[["size", "region"]], weights=sales["size"] != "S")
    assert fit.x_names == ["size[L]", "region[North]", "region[West]"]
    assert "The base level of size is M." in fit.summary()
    with pytest.raises(InputError, match=r"level 'S' in the column 'size'. Choose from: M, L"):
        fit.predict({"size": "S", "region": "East"})
    lone = ols(sales["y"], sales[["price"]].assign(region="East"))
    assert "region is East in every row" in lone.summary()


def test_a_list_of_text_may_have_gaps():
    fit = ols([1, 2, 3, 6, 9, 9], ["b", "a", "b", "a", np.nan, ""])
    assert fit.params.to_dict() == pytest.approx({"const": 4, "x1[b]": -2})


def test_selection_takes_single_flags_and_keeps_whole_columns(sales):
    fit = stepwise(sales["y"], sales.drop(columns="y"), "bic", keep="size")
    assert fit.x_names == ["price", "region[North]", "size[M]", "size[L]"]
    assert "East. Levels whose flag was left out join it." in fit.summary()
    referee = smf.ols("y ~ price + I(region == 'North') + size", sales).fit()
    assert_allclose(fit.predict(sales[["size", "region", "price"]]), referee.fittedvalues)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["0", "1", "1", "O"], "'a' holds 'O', which is no real number"),
        (["1.5", "2", "unknown", "unknown", "unknown"], "'a' holds 'unknown'"),
        (["1", "n.a.", "n.a."], "'a' holds 'n.a.'"),
        (["$1,200", "$950"], "no real number"),
        (["2020-01-01", "2020-01-02"], "dates are neither"),
        ([f"id{i}" for i in range(201)], "201 levels in 402 rows"),
    ],
)
def test_text_that_is_no_category(column, message):
    with pytest.raises(InputError, match=message):
        ols(np.arange(2 * len(column)), {"a": 2 * column})


def test_flags_need_rows_and_names_of_their_own():
    with pytest.raises(InputError, match="4 levels in 4 rows"):
        ols([1, 2, 4, 3], list("abcd"))
    with pytest.raises(InputError, match="4 complete, and it takes at least 5"):
        ols([1, 2, 4, 3], {"a": list("abca"), "b": [1, 5, 2, 2]})
    with pytest.raises(InputError, match="name of a flag"):
        ols([1, 2, 4, 3], {"a": list("abab"), "a[b]": [1, 5, 2, 2]})
