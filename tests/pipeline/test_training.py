"""Training's steps give one model, however their rows are held and their work is shared out."""

import numpy as np
import pytest

import nextclose
from nextclose import Settings
from nextclose.evaluation import walk_forward
from nextclose.pipeline.runner import Threads
from tests.simulate import assert_same_forecasts, market, rough_market

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("preset", ["default", "textbook"])
@pytest.mark.parametrize("held", [0, 100_000])
def test_rows_that_are_computed_again_give_the_same_forecasts(monkeypatch, preset, held):
    bars = rough_market()
    expected = nextclose.forecast(bars, preset=preset)
    monkeypatch.setattr("nextclose.pipeline.universe.BATCH_CELLS", 700)
    monkeypatch.setattr("nextclose.pipeline.workspace.Workspace.most_held", held)
    assert_same_forecasts(nextclose.forecast(bars, preset=preset), expected)


@pytest.mark.parametrize("slots", [1, 7, 500])
def test_the_number_of_cores_changes_nothing(monkeypatch, slots):
    bars = rough_market()
    expected = nextclose.forecast(bars)
    monkeypatch.setattr("nextclose.pipeline.universe.BATCH_CELLS", 300)
    monkeypatch.setattr(Threads, "slots", slots)
    assert_same_forecasts(nextclose.forecast(bars), expected)


def test_walking_only_recent_days_gives_the_whole_walks_bounds(monkeypatch):
    bars, settings = market(2, 4200, start="2005-01-03"), Settings(outputs=["bounds"])
    firsts, walk = [], walk_forward.walk
    monkeypatch.setattr(walk_forward, "walk", lambda *a: firsts.append(a[-1]) or walk(*a))
    recent = nextclose.forecast(bars, settings=settings)
    monkeypatch.setattr(walk_forward, "first_origin_needed", lambda *_: 0)
    assert_same_forecasts(recent, nextclose.forecast(bars, settings=settings))
    assert np.sign(firsts).tolist() == [1, 0]
