"""The tutorials run, and give the figures and pictures that their pages show."""

import re
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

from nextclose import Settings

ROOT = Path(__file__).parents[1]


@pytest.mark.filterwarnings("ignore:After 1,000 steps")
@pytest.mark.parametrize(
    ("script", "page", "figures"),
    [
        ("gradient_descent", "descent", ["375.70", "worse_than_naive"]),
        ("own_signal", "signal", ["mine has 0.272% less squared error", "0.053", "0.83"]),
    ],
)
def test_a_tutorial_gives_what_its_page_says(script, page, figures, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{script}.py"))
    pyplot.close("all")
    printed, text = capsys.readouterr().out, (ROOT / "docs" / f"tutorial-{page}.md").read_text()
    assert all(figure in printed and figure in text for figure in figures)
    assert {file.name for file in tmp_path.iterdir()} == set(re.findall(r"\w+\.png", text))


def test_the_docs_print_the_defaults_features():
    text = (ROOT / "docs" / "features.md").read_text()
    assert all(f'"{name}",' in text for name in Settings().features)
