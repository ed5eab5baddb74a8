import os
import re
import sys
from types import SimpleNamespace

import pytest

from nextclose import meters
from nextclose.meters import Counted, Meter
from nextclose.progress import open_bars, progress
from tests.stores import walk


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=0)
    monkeypatch.setattr(meters, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    return now


def work(clock, total, seconds):
    with Meter("Download bars", total, _began=0) as meter:
        for item in Counted(range(total), meter.advance):
            clock.seconds += seconds
            if item == 2:
                progress("A remark")


def test_outside_a_terminal_a_long_job_writes_plain_lines_with_the_time_left(clock, capsys):
    work(clock, 5, 6)
    assert capsys.readouterr().err.splitlines() == [
        "Download bars: 40% done, about 18 s left",
        "A remark",
        "Download bars: 80% done, about 6 s left",
    ]


def test_a_short_job_shows_nothing(clock, capsys):
    work(clock, 2, 0.9)
    assert capsys.readouterr().err == ""


def test_a_terminal_gets_a_bar_that_makes_way_for_lines_and_goes_at_the_end(clock, monkeypatch):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 80))
    with os.fdopen(device, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        work(clock, 5, 60)
        print("end", file=terminal, flush=True)
        shown = ""
        while not shown.endswith("end\r\n"):
            shown += os.read(screen, 1 << 16).decode(errors="replace")
    os.close(screen)
    assert re.search(r"Download bars  20%\|.*\| about 4 min left", shown)
    assert re.search(r"\r +\rA remark\r\n", shown) and re.search(r"\r +\rend\r\n$", shown)
    assert "done" not in shown and not open_bars


def test_the_steps_of_a_training_share_one_meter(cli, monkeypatch):
    walk(list("ABCDEFGH")).to_parquet("prices.parquet")
    cli("ingest", "--files", "prices.parquet")
    monkeypatch.setattr("nextclose.pipeline.universe.BATCH_CELLS", 200)
    monkeypatch.setattr(meters, "BAR_AFTER", 0)
    monkeypatch.setattr(meters, "LINE_EVERY", 0)
    lines = re.findall(r"^(.+): (\d+)% done, about \d+ s left$", cli("train").stderr, re.M)
    shares = [int(share) for step, share in lines if step != "Sum cross section"]
    assert {"Extract features", "Scale features", "Walk forward"} <= {step for step, _ in lines}
    assert len(shares) == 23 and shares[-8:] == sorted(shares[-8:]) and shares[-1] == 98
