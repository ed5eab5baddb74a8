"""One real `nextclose serve`, from a new store to its stop. The tests run in order."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from nextclose.cli import main
from tests.browser import browser, page  # noqa: F401
from tests.evenings import site, stored, write_settings  # noqa: F401
from tests.stores import walk
from tests.yahoo_standin import YahooStandIn

NOW = "2024-03-08T22:00Z"
MARKUP = "<b>[x](y)</b>"
SETTINGS = f"symbols = ['A', 'B', '{MARKUP}']\nfiles = ['x.csv']\npreset = 'autoregression'\n"
SETTINGS += "presets.mine = { extends = 'autoregression', ridge = 1 }\n"
NOT_NOW = "schedule.at = '0 0 1 7 *'"


def until(condition, log=None):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, log and log.read_text()
        time.sleep(0.2)
    return found


def living(groups):
    rows = subprocess.check_output(["ps", "-A", "-o", "pgid=,stat="], text=True).splitlines()
    return [row for row in map(str.split, rows) if row[0] in groups and row[1][0] != "Z"]


def children_of(process):
    rows = subprocess.check_output(["ps", "-A", "-o", "ppid=,pid="], text=True).splitlines()
    return [pid for parent, pid in map(str.split, rows) if int(parent) == process.pid]


@contextmanager
def serving(project, elsewhere, yahoo, now):
    log = elsewhere / "log"
    yahoo.now = now
    env = {k: v for k, v in os.environ.items() if k != "PREFECT_API_URL"} | {
        "NEXTCLOSE_NOW": now,
        "NEXTCLOSE_YAHOO_URL": yahoo.url,
        "PREFECT_HOME": str(elsewhere / "prefect"),
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        "PREFECT_RUNNER_PROCESS_LIMIT": "1",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "1",
        "PREFECT_SERVER_SERVICES_SCHEDULER_MAX_RUNS": "3",
    }
    command = [sys.executable, "-m", "nextclose", "serve", "--port", "0"]
    command += ["--config", project / "nextclose.toml"]
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=elsewhere, env=env, stdout=output, stderr=output)
    try:
        until(lambda: "evening/XNYS" in log.read_text() or process.poll() is not None, log)
        assert process.poll() is None, log.read_text()
        url = re.search(r"Prefect UI: (\S+)", log.read_text())[1]
        with httpx.Client(base_url=f"{url}/api", trust_env=False, timeout=30) as api:
            again = partial(serving, project, elsewhere, yahoo)
            yield SimpleNamespace(
                process=process, url=url, api=api, project=project, log=log, again=again
            )
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """It starts in another folder than the project's."""
    project, elsewhere = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("elsewhere")
    walk([MARKUP]).to_csv(project / "x.csv", index=False)
    write_settings(SETTINGS + NOT_NOW, project)
    with YahooStandIn(walk(["A", "B"])) as yahoo, serving(project, elsewhere, yahoo, NOW) as first:
        yield first


def runs_of(served, name):
    deployment = served.api.get(f"/deployments/name/{name}").json()
    query = {"deployments": {"id": {"any_": [deployment["id"]]}}}
    runs = served.api.post("/flow_runs/filter", json=query).json()
    return [run for run in runs if run["state_type"] != "SCHEDULED"]


def ended(served, name):
    return until(lambda: [run for run in runs_of(served, name) if run["end_time"]], served.log)[0]


def test_a_cron_schedule_fires_and_writes_forecasts(served):
    assert re.search(r"next runs \w+ \d+-07-01 00:00.*America/New_York", served.log.read_text())
    write_settings(SETTINGS + "schedule.at = '* * * * * */2'", served.project)
    until(lambda: runs_of(served, "evening/XNYS"), served.log)
    write_settings(SETTINGS + NOT_NOW, served.project)
    deployment = served.api.get("/deployments/name/evening/XNYS").json()
    served.api.post(f"/deployments/{deployment['id']}/pause_deployment").raise_for_status()
    run = ended(served, "evening/XNYS")
    assert run["auto_scheduled"] and run["state_name"] == "Completed"
    forecasts = stored("forecasts", served.project)
    assert sorted(forecasts["symbol"]) == [MARKUP, "A", "B"] and forecasts["live"].all()
    assert set(map(str, forecasts["target_date"])) == {"2024-03-11"}
    assert (served.project / "nextclose-store/reports/autoregression.html").exists()


def test_a_run_from_the_form_completes_and_shows_its_table_as_text(served, page):  # noqa: F811
    expect.set_options(timeout=30_000)
    deployment = served.api.get("/deployments/name/predict/manual").json()
    page.goto(f"{served.url}/deployments/deployment/{deployment['id']}/run")
    page.get_by_role("textbox", name="symbols").fill(f"B {MARKUP}")
    page.get_by_text("Select", exact=True).first.click()
    page.get_by_role("option", name="mine").click()
    expect(page.get_by_text('type "None"')).to_have_count(0)
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_role("link", name="View run")).to_be_visible()
    run = ended(served, "predict/manual")
    assert run["state_name"] == "Completed"
    page.goto(f"{served.url}/runs/flow-run/{run['id']}?tab=Artifacts")
    page.get_by_role("link", name="forecasts-mine").click()
    expect(page.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
    expect(page.get_by_role("cell", name="2024-03-11")).to_have_count(2)
    assert not page.blocked


def test_a_choice_is_a_menu_in_the_form(served, page):  # noqa: F811
    deployment = served.api.get("/deployments/name/regress/manual").json()
    page.goto(f"{served.url}/deployments/deployment/{deployment['id']}/run")
    page.get_by_label("criterion").click()
    expect(page.get_by_role("option", name="bic")).to_be_visible()


def test_the_schedules_switch_pauses_the_calendar(served, page):  # noqa: F811
    deployment = served.api.get("/deployments/name/evening/XNYS").json()
    served.api.post(f"/deployments/{deployment['id']}/resume_deployment").raise_for_status()
    until(lambda: "next runs" in served.log.read_text().rpartition("evening/XNYS")[2], served.log)
    page.goto(f"{served.url}/deployments/deployment/{deployment['id']}")
    page.wait_for_url("**tab=Runs")  # the page opens another tab first, and may lose a click
    with page.expect_response(lambda reply: reply.request.method == "PATCH" and reply.ok):
        page.get_by_role("switch", checked=True).click()
    until(lambda: "paused" in served.log.read_text().rpartition("evening/XNYS")[2], served.log)


def test_no_run_can_be_pointed_at_another_store(served):
    deployment = served.api.get("/deployments/name/run/manual").json()
    path = f"/deployments/{deployment['id']}/create_flow_run"
    reply = served.api.post(path, json={"parameters": {"store": "other", "as_of": None}})
    assert reply.status_code == 409 and "store" in reply.text


def test_another_sites_page_can_neither_read_nor_post_nor_listen(served, page, site):  # noqa: F811
    script = """async (url) => {
        const body = new Blob([JSON.stringify({name: "planted", value: 1})]);
        await fetch(`${url}/api/variables/`, {method: "POST", mode: "no-cors", body}).catch(e => e);
        const read = await fetch(`${url}/api/health`).then(() => true, () => false);
        const socket = new WebSocket(`${url.replace("http", "ws")}/api/events/out`, "prefect");
        const heard = await new Promise(tell => {
            socket.onopen = () => tell(true);
            socket.onerror = () => tell(false);
        });
        return [read, heard];
    }"""
    for host in ("127.0.0.1", "localhost"):
        page.goto(f"http://{host}:{site.server_port}")
        assert page.evaluate(script, served.url) == [False, False]
    assert served.api.post("/variables/count").json() == 0
    page.goto(f"{served.url}/api/health")
    assert page.evaluate(script, served.url) == [True, True]
    assert served.api.post("/variables/count").json() == 1


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, 403),
        ({"Host": "rebound.test", "Origin": "http://rebound.test"}, 403),
        ({"Host": "127.0.0.1.rebound.test"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_request_is_judged_by_its_host_and_origin(served, headers, status):
    assert served.api.get("/health", headers=headers).status_code == status


def test_a_websocket_under_another_name_is_refused(served):
    address = "127.0.0.1", httpx.URL(served.url).port
    with socket.create_connection(address) as ours, pytest.raises(InvalidStatus, match="403"):
        connect("ws://rebound.test/api/events/out", sock=ours)


def test_it_stops_cleanly_with_its_children(served):
    groups = children_of(served.process)
    served.process.send_signal(signal.SIGINT)
    assert served.process.wait(60) == 0 and len(groups) == 2 and not living(groups)
    assert "Traceback" not in served.log.read_text()


def test_after_a_restart_and_another_close_a_paused_calendar_has_no_run(served):
    write_settings(SETTINGS, served.project)  # the usual time, which has passed on Monday
    before = len(stored("runs", served.project))
    with served.again("2024-03-11T23:00Z") as again:
        until(lambda: "evening/XNYS: paused" in again.log.read_text(), again.log)
        time.sleep(1.5)  # for the runner's next look
        deployment = again.api.get("/deployments/name/evening/XNYS").json()
        query = {"deployments": {"id": {"any_": [deployment["id"]]}}}
        runs = again.api.post("/flow_runs/filter", json=query).json()
    (schedule,) = deployment["schedules"]
    assert (schedule["schedule"]["cron"], schedule["active"]) == ("45 16 * * 1-5", False)
    assert runs and all(run["end_time"] for run in runs)
    assert not [run for run in runs if run["parameters"].get("as_of") == "2024-03-11"]
    assert len(stored("runs", served.project)) == before


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ("files = ['absent']", [], "absent"),
        (SETTINGS, [], "Address already in use. Choose another with --port."),
        (SETTINGS, ["--host", "0.0.0.0"], "PREFECT_SERVER_API_AUTH_STRING"),
        (SETTINGS + "schedule.at = 'dusk'", [], "'dusk' is no time"),
    ],
)
def test_a_start_that_cannot_work_is_one_line(tmp_path, monkeypatch, settings, arguments, message):
    from prefect.settings import temporary_settings

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    write_settings(settings)
    (tmp_path / "x.csv").touch()
    with (
        socket.create_server(("127.0.0.1", 0)) as busy,
        temporary_settings({"PREFECT_API_URL": None}),
    ):
        port = str(busy.getsockname()[1])
        result = CliRunner().invoke(main, ["serve", "--port", port, *arguments])
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 2 and message in line
    assert not (tmp_path / "nextclose-store").exists()
