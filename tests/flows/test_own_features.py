"""Columns of price files, and plugins, through the commands."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import nextclose
from nextclose.config import load_config
from nextclose.features import functions
from nextclose.features.parser import forget_features
from nextclose.features.registry import KINDS
from nextclose.model.configured import configured_presets
from tests.evenings import skip_reports, stored, write_settings
from tests.inline import inline_steps
from tests.simulate import assert_same_forecasts, market

BARS = market(4, 150).assign(
    Mood=np.random.default_rng(0).normal(size=600).round(3),
    Sector=lambda b: b.symbol.str[-1].map({"0": "a", "1": "a", "2": "b", "3": "b"}),
)
PLUGIN = """import nextclose

@nextclose.feature(lookback=22, columns=["mood"])
def moody(bars):
    return bars["mood"] * bars["close"] / bars["close"].rolling({}).max()
"""
PRESET = 'add_features = ["moody", "column(mood)", "group(sector, return)"]'


def test_the_store_keeps_what_a_preset_names_and_any_change_is_a_new_model(cli, monkeypatch):
    inline_steps(monkeypatch)
    skip_reports(monkeypatch)
    Path("prices").mkdir()
    BARS.assign(unused=1).to_csv("prices/1.csv", index=False)
    write_settings('files = ["prices"]')
    cli("ingest")
    Path("mine.py").write_text(PLUGIN.format(22))
    write_settings(f'files = ["prices"]\nplugins = ["mine.py"]\n[presets.default]\n{PRESET}')
    assert "'mood', which the store lacks" in cli("train").stderr

    def run(bars):
        rows = pd.DataFrame(json.loads(cli("run", "--json").stdout))
        expected = nextclose.forecast(bars, settings=configured_presets(load_config())[0])
        assert_same_forecasts(rows.astype({"target_date": "datetime64[s]"}), expected, 1e-9, 1e-6)
        return rows.model_id[0]

    first = run(BARS)
    assert set(stored("columns").name) == {"mood", "sector"} and run(BARS) == first
    revised = BARS.assign(Mood=BARS.Mood.mask(BARS.index == 100, 9))
    revised[99:102].drop(columns="Sector").to_csv("prices/2.csv", index=False)
    second = run(revised)
    Path("mine.py").write_text(PLUGIN.format(10))
    assert len({first, second, run(revised)}) == 3
    KINDS.pop("moody")  # as in a new process
    forget_features()
    functions._loaded.clear()
    assert "moody" in cli("model").stdout and cli("report").exit_code == 0

    Path("nextclose-store/columns/0000.parquet").write_text("damaged")
    assert "columns/0000.parquet" in cli("repair", "--accept-loss").stdout
    run(revised)
    Path("mine.py").write_text(PLUGIN.format("5, center=True"))
    refused = cli("run")
    assert refused.exit_code == 2 and "moody sees the future" in refused.stderr
