"""Runs with no server configured, in processes of their own, which signals then end."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from starlette.requests import Request
from starlette.responses import Response

from nextclose.storage.store import Store
from nextclose.tasks import server_process
from tests.servers import until
from tests.stores import walk

SCRIPT = """
import os, time
from nextclose.config import load_config
from nextclose.tasks.runner import flow_runner
from nextclose.tasks.runtime import with_temporary_server
from prefect.settings import get_current_settings
from prefect.utilities.urls import url_for
import prefect

@with_temporary_server
@prefect.flow
def link():
    return url_for(prefect.context.get_run_context().flow_run)

def sleep(_):
    open("asleep", "w").close()
    time.sleep(200)

@with_temporary_server
@prefect.flow
def placed():
    print(prefect.get_client(sync_client=True).api_url, flush=True)
    with flow_runner(load_config()) as run:
        run.map(sleep, [0])

before = dict(os.environ), get_current_settings()
assert link.with_options(name="renamed")() is None
assert (dict(os.environ), get_current_settings()) == before
placed()
"""


@pytest.fixture(autouse=True)
def no_server(prefect_server, tmp_path, monkeypatch):
    """The tests' own server has made the database already, which saves time."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PREFECT_API_URL")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def started(arguments, is_ready):
    """A Python process, and its descendants, which must all end soon after the block."""
    with Path("out").open("w") as out, Path("err").open("w") as err:
        process = subprocess.Popen([sys.executable, *arguments], stdout=out, stderr=err)
    children = []
    try:
        until(lambda: is_ready() or process.poll() is not None)
        assert process.poll() is None, Path("err").read_text()
        children = psutil.Process(process.pid).children(recursive=True)
        yield process, children
        process.wait(30)
        until(lambda: not any(map(is_alive, children)), 10)
    finally:
        process.kill()
        for child in filter(is_alive, children):
            child.kill()


def test_a_command_that_is_terminated_leaves_no_server_and_no_traceback(prefect_server):
    walk(["A"]).to_csv("a.csv", index=False)
    command = ["-m", "nextclose", "run", "--files", "a.csv"]
    with (
        Store.open("nextclose-store", create=True).locked(),
        started(command, lambda: "Waiting" in Path("err").read_text()) as (process, children),
    ):
        process.terminate()
    assert process.returncode == -signal.SIGTERM and len(children) == 1
    told = [line.split()[0] for line in Path("err").read_text().splitlines()]
    assert told == ["Starting", "Waiting"]
    newest = {"sort": "START_TIME_DESC", "flows": {"name": {"any_": ["run"]}}, "limit": 1}
    (run,) = httpx.post(f"{prefect_server}/flow_runs/filter", json=newest, trust_env=False).json()
    assert run["state_name"] == "Crashed"


def test_a_script_that_is_killed_leaves_neither_its_guarded_server_nor_a_dask_worker():
    Store.open("nextclose-store", create=True)
    Path("nextclose.toml").write_text("dask.workers = 1")
    with started(["-c", SCRIPT], Path("asleep").exists) as (process, children):
        url = Path("out").read_text().strip().rstrip("/")
        stranger = httpx.post(f"{url}/flow_runs/count", trust_env=False)
        os.kill(process.pid, signal.SIGKILL)
    assert stranger.status_code == 401 and len(children) == 2
    assert "Traceback" not in Path("err").read_text()


@pytest.mark.parametrize(("refusals", "status"), [(2, 201), (99, 503)])
def test_a_request_that_finds_the_database_busy_is_repeated_whole(monkeypatch, refusals, status):
    monkeypatch.setattr(server_process, "_WAITS", (0, 0, 0))
    bodies = []

    async def app(scope, receive, send):
        bodies.append(await Request(scope, receive).body())
        await Response(status_code=503 if len(bodies) <= refusals else 201)(scope, receive, send)
        if len(bodies) <= refusals:
            raise OSError("database is locked")

    client = httpx.AsyncClient(transport=httpx.ASGITransport(server_process.RetryWhileBusy(app)))
    reply = asyncio.run(
        client.post("http://127.0.0.1/api/deployments/1/create_flow_run", content=b"run")
    )
    assert reply.status_code == status and bodies == [b"run"] * min(refusals + 1, 4)
