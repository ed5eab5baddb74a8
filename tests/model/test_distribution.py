"""The distribution and its learnt shape, on laws whose quantiles are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import nextclose
from nextclose.model.distribution import Distribution, first_origin_needed, learn_shapes
from tests.simulate import market

DAYS = 4000
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "wild": lambda rng, size: rng.standard_t(2.5, size) / 2,
    "biased": lambda rng, size: rng.normal(0.1, 1, size),
}


def errors_of(shape, symbols=40, days=DAYS):
    return SHAPES[shape](np.random.default_rng(0), (symbols, days))


def law(centre, *shape):
    return Distribution.of(np.array([centre]), np.ones(1), np.array(shape)[:, None])


def test_without_tails_it_is_the_logistic_law():
    ours, theirs = law(0.2, 0.5, 1.5, 1.5, 0, 0), stats.logistic(0.2, 1.5)
    for share in (0.005, 0.1, 0.5, 0.975):
        assert ours.quantile(share) == pytest.approx(theirs.ppf(share))
    assert ours.chance_of_rise() == pytest.approx(theirs.sf(0))
    assert ours.deviation() == pytest.approx(theirs.std(), rel=1e-3)


@given(st.floats(-2, 2), st.floats(0.4, 0.6), st.floats(0.5, 2), st.floats(-0.15, 0.15))
def test_the_chance_of_a_rise_and_the_deviation_are_those_of_the_quantiles(
    centre, below, scale, tail
):
    one = law(centre, below, scale, 1, tail, 0.05)
    outcomes = one.quantile(np.linspace(0, 1, 200_001)[1::2])
    assert (np.diff(outcomes) > 0).all()
    assert one.chance_of_rise() == pytest.approx((outcomes > 0).mean(), abs=1e-4)
    assert one.deviation() == pytest.approx(outcomes.std(), rel=3e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_bound_learns_to_leave_out_its_share_of_the_days(shape):
    """The bounds of a typical share, at the right scale, miss it for each of these shapes."""
    errors = errors_of(shape)
    learnt = Distribution.of(0.0, 1.0, learn_shapes(errors, np.arange(DAYS - 1500, DAYS)))
    shares = [0.025, 0.1, 0.9, 0.975]
    found = [(errors[:, -1500:] < learnt.quantile(share)).mean() for share in shares]
    np.testing.assert_allclose(found, shares, atol=0.006)


@pytest.mark.parametrize("refit_every", [1, 21])
@pytest.mark.parametrize(("origins", "horizon"), [(1, 1), (300, 1), (300, 5)])
def test_the_errors_from_the_first_origin_needed_give_the_same_shapes(
    refit_every, origins, horizon
):
    errors = errors_of("wild", 3, days := 4500)
    errors[1, ::7] = errors[2, :2000] = np.nan
    seen = np.arange(days) // refit_every * refit_every
    first = first_origin_needed(seen, days - origins, horizon)
    assert first > 0
    short = learn_shapes(errors[:, first:], seen[-origins:] - first, horizon)
    np.testing.assert_allclose(short, learn_shapes(errors, seen[-origins:], horizon), rtol=1e-10)


def test_an_error_counts_only_once_it_has_been_seen():
    errors = errors_of("normal", 2, 300)
    changed, seen = errors.copy(), np.arange(300)
    changed[:, 200:] *= 3
    before, after = (learn_shapes(each, seen) for each in (errors, changed))
    np.testing.assert_array_equal(before[..., :201], after[..., :201])
    assert (before[1:3, :, 201] != after[1:3, :, 201]).all()


def test_any_level_comes_from_the_same_distribution():
    bars = market()
    rows = nextclose.forecast(bars, levels=[50, 97.5, 80.0, 1.001])
    order = [f"lower_{n}" for n in (99, 97.5, 95, 80, 50)] + [
        f"upper_{n}" for n in (50, 80, 95, 97.5, 99)
    ]
    assert (np.diff(rows[order]) > 0).all()
    assert rows.upper_80.tolist() == nextclose.forecast(bars).upper_80.tolist()
    median = np.log(rows["lower_1.001"] * rows["upper_1.001"] / rows.origin_close**2) / 2
    assert ((median > 0) == (rows.prob_up > 0.5)).all()


@pytest.mark.parametrize("levels", [[0.95], [100], ["95"], [np.nan], None, "80"])
def test_a_level_is_a_percentage(levels):
    with pytest.raises(nextclose.InputError, match="Give percentages"):
        nextclose.forecast(market(), levels=levels)
