import os
import shutil
import socket
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import settings

# Set before anything imports Prefect or yfinance. Port 9 on loopback refuses every connection.
os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="nextclose-prefect-")
os.environ["NEXTCLOSE_YAHOO_URL"] = "http://127.0.0.1:9"
os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ.pop("PREFECT_API_URL", None)
os.environ.pop("NEXTCLOSE_NOW", None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # else each child process compiles the package

PREFECT_HOME = os.environ["PREFECT_HOME"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SERVER = "nextclose.deployments.server"  # Prefect's own, as `serve` starts it
# No test reads the event feed or has an automation, and these take much of the server's time.
UNUSED = (
    "PREFECT_SERVER_UI_ENABLED",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED",
)
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """The folder of real test data, which sits beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        reason = f"needs the test data in {folder}"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return folder


@pytest.fixture(scope="session")
def us_large(shared):
    bars = pd.read_parquet(shared / "bars" / "us_large.parquet")
    return bars.assign(date=pd.to_datetime(bars["date"]))


def pytest_unconfigure():
    shutil.rmtree(PREFECT_HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def prefect_server():
    """The API address of a real server, which flows in this process and in its children use."""
    import httpx
    from prefect.context import refresh_global_settings_context
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    from nextclose.processes import child
    from nextclose.tasks.temporary_server import SERVER_DEFAULTS

    listener = socket.socket(proto=socket.IPPROTO_TCP)  # else Nagle's algorithm delays replies
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    url, number = f"http://127.0.0.1:{listener.getsockname()[1]}/api", listener.fileno()
    env = os.environ | SERVER_DEFAULTS | dict.fromkeys(UNUSED, "false")
    with (
        Path(PREFECT_HOME, "server.log").open("w") as log,
        child(SERVER, [str(number)], env=env, pass_fds=[number], stdout=log, stderr=log),
    ):
        listener.close()
        httpx.get(f"{url}/health", timeout=120, trust_env=False).raise_for_status()
        os.environ["PREFECT_API_URL"] = url
        refresh_global_settings_context()
        yield url
        EventsWorker.drain_all()
        APILogWorker.drain_all()
        os.environ.pop("PREFECT_API_URL", None)


@pytest.fixture
def cli(prefect_server, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder: `cli("status", "--json").stdout`."""
    from nextclose.cli import main

    monkeypatch.chdir(tmp_path)
    return lambda *args: CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def inline(monkeypatch):
    """Flows call their steps directly, and draw no charts."""
    from tests.inline import inline_steps

    inline_steps(monkeypatch)


@pytest.fixture
def set_now(monkeypatch):
    """Sets the clock, for the product and for Yahoo's stand-in: `set_now("2024-03-08T22:00Z")`."""
    return lambda moment: monkeypatch.setenv("NEXTCLOSE_NOW", str(moment))


@pytest.fixture
def yahoo(monkeypatch):
    """Yahoo's stand-in, to which every request goes. It knows no symbols until `yahoo.add`."""
    from tests.yahoo_standin import YahooStandIn

    with YahooStandIn() as standin:
        monkeypatch.setenv("NEXTCLOSE_YAHOO_URL", standin.url)
        yield standin
