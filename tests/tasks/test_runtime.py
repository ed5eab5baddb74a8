import logging
import os
import subprocess
import sys
import threading
import time

import httpx
import pytest

from nextclose.errors import InputError, NextcloseError
from nextclose.storage.store import Store
from nextclose.tasks.runtime import call_flow, ending, flow, in_batches, progress, run_each, task

# isort: split
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run
from prefect.settings import temporary_settings


@task
def double(number):
    progress(f"Doubling {number}\x1b[2J")
    return 2 * number


@flow
def half_done():
    return ending("Partial", (flow_run.id, run_each(double, [21])), "one of two")


def test_a_partial_run_returns_its_result_and_shows_in_the_ui(prefect_server, capsys):
    run, doubled = call_flow(half_done)
    assert doubled == [42] and capsys.readouterr().err == "Doubling 21\\x1b[2J\n"
    APILogHandler().flush()
    with httpx.Client(base_url=prefect_server, trust_env=False) as api:
        assert api.get(f"/flow_runs/{run}").json()["state_name"] == "Partial"
        logs = api.post("/logs/filter", json={"logs": {"flow_run_id": {"any_": [run]}}}).json()
    assert any(log["message"].startswith("Doubling 21") for log in logs)


def test_a_failure_is_quiet_and_leaves_no_task_running(prefect_server, capsys):
    began, running = threading.Event(), set()

    @task
    def work(number):
        if not number:
            began.wait(1)
            raise InputError("prices.csv: no dates.")
        running.add(number)
        began.set()
        time.sleep(0.2)
        running.remove(number)

    @flow
    def failing():
        try:
            run_each(work, range(40))
        finally:
            assert not running

    with pytest.raises(InputError, match="no dates"):
        call_flow(failing)
    assert capsys.readouterr().err == ""


def test_a_subflow_passes_its_parents_lock(prefect_server, tmp_path):
    store = Store.open(tmp_path, create=True)

    @flow
    def inner():
        with store.locked(say=pytest.fail):
            return "passed"

    @flow
    def outer():
        with store.locked():
            return inner()

    assert call_flow(outer) == "passed"


def test_a_server_that_is_down_is_one_line():
    down = {"PREFECT_API_URL": "http://me:secret@127.0.0.1:9/api"}
    with temporary_settings(down), pytest.raises(NextcloseError) as raised:
        call_flow(half_done)
    message = str(raised.value)
    assert "127.0.0.1:9/api cannot be used" in message and "secret" not in message
    assert "\n" not in message and raised.value.exit_status == 1


def test_events_on_their_way_at_exit_are_no_warning_but_lost_ones_are(caplog):
    logger = logging.getLogger("EventsWorker")
    logger.warning("Still processing items: 1 items remaining...")
    logger.warning("Events were lost")
    assert caplog.messages == ["Events were lost"]


def test_batches_are_even_and_in_order():
    assert in_batches("abcdefg", 3) == ["ab", "cd", "efg"]
    assert in_batches("ab", 3) == ["a", "b"] and in_batches([]) == []


@pytest.mark.parametrize(
    ("settings", "expected"), [("", "False 1"), ("server.analytics_enabled = true", "True None")]
)
def test_analytics_are_off_unless_turned_on_even_if_prefect_came_first(
    tmp_path, settings, expected
):
    """No terminal, flow or server is involved, so nothing is sent either way."""
    (tmp_path / "prefect.toml").write_text(settings)
    code = (
        "from prefect.settings import get_current_settings as settings; import prefect.context\n"
        "import os; del os.environ['DO_NOT_TRACK']; import nextclose.tasks\n"
        "print(settings().server.analytics_enabled, os.environ.get('DO_NOT_TRACK'))"
    )
    clean = {name: value for name, value in os.environ.items() if "PREFECT" not in name}
    environment = clean | {"PREFECT_HOME": str(tmp_path)}
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    assert found.decode().strip() == expected
