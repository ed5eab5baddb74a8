"""A book's scenarios, against the normal law's closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nextclose.evaluation.scenarios import DAYS, Tail, contributions, scenarios

TAIL = Tail(99)
_UPPER = stats.norm.ppf(0.5 + np.array(TAIL.levels) / 200)
KNOTS = np.r_[-_UPPER[::-1], 0, _UPPER] / 100  # of a normal law with a deviation of 1%


def errors(holdings, correlation, seed=0):
    noise = np.random.default_rng(seed).normal(size=(holdings + 1, DAYS))
    return np.sqrt(correlation) * noise[0] + np.sqrt(1 - correlation) * noise[1:]


def profits(values, past):
    return scenarios(np.array(values, float), np.tile(KNOTS, (len(values), 1)), past, TAIL)


@pytest.mark.parametrize("correlation", [0, 0.3, 0.9])
@pytest.mark.parametrize("values", [[100] * 6, [300, 100, -200, -100]])
def test_it_is_near_the_normal_laws_and_errs_on_the_safe_side(values, correlation):
    books = [profits(values, errors(len(values), correlation, n)).sum(axis=0) for n in range(40)]
    variance = correlation * sum(values) ** 2 + (1 - correlation) * np.square(values).sum()
    found = np.mean([(TAIL.value_at_risk(b), TAIL.shortfall(b), b.std()) for b in books], axis=0)
    ratios = found / (np.array([2.3263, 2.6652, 1]) * variance**0.5 / 100)
    assert ((ratios > 0.97) & (ratios < 1.1)).all()


@given(st.lists(st.integers(-99, 99).filter(bool), min_size=1, max_size=8), st.integers(0, 99))
def test_contributions_add_up_and_risk_grows_with_the_book(values, seed):
    past = errors(len(values), 0.4, seed)
    past[0, : 5 * seed] = np.nan
    found = profits(values, past)
    total, parts = found.sum(axis=0), contributions(found, TAIL)
    whole = [TAIL.value_at_risk(total), TAIL.shortfall(total), total.std()]
    np.testing.assert_allclose([each.sum() for each in parts.values()], whole)
    assert whole[1] > whole[0] > 0
    np.testing.assert_allclose(profits([4 * v for v in values], past), 4 * found)


def test_holdings_that_have_lately_moved_together_raise_it():
    calm, crisis = errors(10, 0.1), errors(10, 0.1)
    crisis[:, -30:] = errors(10, 0.9, seed=1)[:, -30:]
    before, after = (profits([1] * 10, each).sum(axis=0).std() for each in (calm, crisis))
    assert after > 1.3 * before


def test_a_young_holding_is_never_taken_for_a_hedge_that_it_has_not_shown():
    past = errors(2, 0.9)
    hedged = profits([1, -1], past).sum(axis=0).std()
    past[1, :-300] = np.nan
    assert profits([1, -1], past).sum(axis=0).std() == pytest.approx(hedged, rel=0.15)
    past[1] = np.nan
    assert profits([1, -1], past).sum(axis=0).std() == pytest.approx(0.02, rel=0.05)
    past[0, :-249] = np.nan
    assert profits([1, -1], past) is None
