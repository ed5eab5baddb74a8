"""What a run leaves in the Prefect UI, and what it sends."""

# ruff: noqa: F811

import json
import logging

import prefect
import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock, SlackWebhook
from prefect.client.schemas.filters import ArtifactFilter, FlowFilter, LogFilter
from prefect.logging.handlers import APILogWorker

from nextclose.tasks import artifacts
from tests.evenings import site, skip_reports, stored, write_settings  # noqa: F401
from tests.stores import walk


@pytest.fixture
def charts(cli, set_now, monkeypatch):
    """The charts that runs draw, in a store with A, B, a London share, and a symbol too young."""
    set_now("2024-03-08T22:00Z")
    skip_reports(monkeypatch)
    drawn = []
    monkeypatch.setattr(artifacts, "picture", lambda chart: drawn.append(chart) or b"")
    write_settings('preset = "autoregression"\ncalendars."V.L" = "XLON"\nnotify = "chat"')
    frame = walk(["A", "B", "V.L", "YOUNG"])
    frame[(frame["symbol"] != "YOUNG") | (frame["date"].astype(str) > "2024-03")].to_csv("b.csv")
    cli("ingest", "--files", "b.csv")
    return drawn


def last_run(flow):
    """The newest run's artifacts by key, and its log."""
    APILogWorker.drain_all()
    with prefect.get_client(sync_client=True) as client:
        which = FlowFilter(name={"any_": [flow]})
        (run,) = client.read_flow_runs(flow_filter=which, sort="START_TIME_DESC", limit=1)
        own = {"flow_run_id": {"any_": [run.id]}}
        shown = client.read_artifacts(artifact_filter=ArtifactFilter(**own))
        tables = {a.key: json.loads(a.data) if a.type == "table" else a.data for a in shown}
        return tables, client.read_logs(LogFilter(**own))


def test_each_run_shows_its_own_result(cli, charts):
    assert {row["Symbol"] for row in last_run("ingest")[0]["ingested"]} == {
        "A",
        "B",
        "V.L",
        "YOUNG",
    }
    cli("train")
    (row, *_), (curve, _) = last_run("train")[0]["models-autoregression"], charts
    assert list(row)[:2] == ["Symbol", "Verdict"] and curve.marks[0].y[-1] < 100

    cli("predict", "V.L", "--as-of", "2024-02-15")
    forecast = stored("forecasts").query("symbol == 'V.L'").iloc[0]
    (row,) = last_run("predict")[0]["forecasts-autoregression"]
    assert len(row) <= 7 and (row["Symbol"], row["Target"]) == ("V.L", "2024-02-16")
    assert float(row["Forecast"].removesuffix(" GBp")) == pytest.approx(
        forecast.forecast_close, 1e-4
    )
    assert charts[-1].title.startswith("V.L") and charts[-1].marks[-1].y == [
        forecast.forecast_close
    ]

    cli("predict", "YOUNG")
    shown, log = last_run("predict")
    assert set(shown) - {None} == {"skipped-autoregression"}
    for start, level in (("Forecasting from", logging.INFO), ("No forecast for", logging.WARNING)):
        assert {entry.level for entry in log if entry.message.startswith(start)} == {level}

    cli("backtest", "A", "B")
    shown, _ = last_run("backtest")
    assert [row["Symbol"] for row in shown["backtest-symbols-autoregression"]] == ["A", "B"]
    assert list(shown["backtest-autoregression"][0])[:2] == ["Preset", "Verdict"]


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")
def test_any_notification_block_gets_the_symbols_and_the_reason(cli, charts, site):
    url = f"http://127.0.0.1:{site.server_port}/secret"
    walk(["YOUNG"], "2024-03-01").assign(close=range(900, 906)).to_csv("other.csv")
    SlackWebhook(url=url.replace("http", "json")).save("chat")
    try:
        for line in ("train", "backtest YOUNG", "ingest --files other.csv"):
            cli(*line.split())
            assert "YOUNG" in (text := json.dumps(site.received.pop())), line
        assert "nextclose ingest" in text and not site.received
        CustomWebhookNotificationBlock(name="x", url=url, json_data={"m": "{{body}}"}).save("chat")
        assert "Set notify to" in cli("predict", "YOUNG").stderr
        write_settings('preset = "autoregression"\nnotify = "custom-webhook/chat"')
        cli("predict", "YOUNG")
        assert "YOUNG: too short a history" in site.received[0]["m"]
    finally:
        SlackWebhook.delete("chat")
