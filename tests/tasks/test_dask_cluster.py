"""The flows on Dask: a real scheduler and two workers, which the tests share in this order."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest
from distributed import Client
from pandas.testing import assert_frame_equal
from prefect import flow

from nextclose.config import load_config
from nextclose.errors import InputError, NextcloseError
from nextclose.flows.backtest import backtest
from nextclose.flows.run import run
from nextclose.storage.store import Store
from nextclose.tasks import runner
from nextclose.tasks.report import report_backtest
from nextclose.tasks.runner import flow_runner
from tests.evenings import skip_reports
from tests.servers import dask_cluster, until
from tests.stores import walk

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    with (
        dask_cluster(folder) as (address, workers),
        Client(address, timeout=90, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=90)
        yield address, workers, client
    assert not list(folder.rglob("prefect.db")), "a worker started a server of its own"


@pytest.fixture(autouse=True)
def project(cli, set_now, monkeypatch):
    """Small batches, so that a few symbols make several tasks."""
    set_now("2024-03-08T23:00Z")
    monkeypatch.setattr("nextclose.pipeline.universe.BATCH_CELLS", 1000)
    skip_reports(monkeypatch)
    monkeypatch.setattr(report_backtest, "fn", lambda evidence, skipped, trading, file: None)
    walk(list("ABCD"), "2021-01-01").to_csv("prices.csv", index=False)


def settings(dask):
    Path("dask.toml").write_text(f'store = "on-dask"\n[dask]\n{dask}')
    return "dask.toml"


def forecasts(**where):
    result = run(files=["prices.csv"], calendar="XNYS", **where)
    assert len(result.forecasts) == 4
    return result.forecasts.to_pandas()


def on(config, work, items):
    @flow
    def placed():
        project = load_config(config)
        Store.open(project.store, create=True)
        with flow_runner(project) as run:
            done = run.map(work, run.map(lambda item: item, items))
            assert run.result(run.submit(lambda _: os.getpid(), done)) == os.getpid()
            return run.result(done), run.slots

    return placed()


def test_workers_keep_blas_to_one_thread_and_set_the_number_of_tasks(cluster, monkeypatch):
    def look(_):
        from threadpoolctl import threadpool_info

        return os.getpid(), {p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"}

    address, workers, _ = cluster
    monkeypatch.setattr(runner, "cores", lambda: 7)
    seen, tasks = on(settings(f'address = "{address}"'), look, range(2))
    assert {pid for pid, _ in seen} <= {worker.pid for worker in workers}
    assert [threads for _, threads in seen] == [{1}, {1}] and tasks == 2


def test_a_tasks_error_arrives_as_it_is_once_the_others_have_ended(cluster, tmp_path):
    def work(path):
        if not path:
            raise InputError("prices.csv: no dates.")
        time.sleep(0.3)
        path.touch()

    with pytest.raises(InputError, match="no dates"):
        on(settings(f'address = "{cluster[0]}"'), work, [None, tmp_path / "done"])
    assert (tmp_path / "done").exists()


def test_a_worker_that_does_not_see_the_store_is_one_line(cluster):
    @flow
    def placed():
        with flow_runner(load_config(settings(f'address = "{cluster[0]}"'))) as run:
            return run.slots

    with pytest.raises(NextcloseError, match="does not see"):
        placed()


def test_a_plugin_and_ranks_on_workers_give_the_local_forecasts(cluster):
    Path("mine.py").write_text(
        "import nextclose\nDAYS = 5\n@nextclose.feature(DAYS)\n"
        "def swing(bars): return bars.close.pct_change(DAYS)"
    )
    own = 'plugins = ["mine.py"]\n[presets.default]\nadd_features = ["rank(swing)", "swing"]\n'
    Path("nextclose.toml").write_text(own)
    Path("dask.toml").write_text(f'store = "on-dask"\n{own}[dask]\naddress = "{cluster[0]}"')
    assert_frame_equal(forecasts(config="dask.toml"), forecasts(), rtol=1e-9, atol=1e-12)


def test_forecasts_and_backtests_are_the_local_ones_although_a_worker_is_killed(
    cluster, prefect_server
):
    address, workers, client = cluster
    config, pids = settings(f'address = "{address}"'), client.run(os.getpid)

    def kill_a_busy_worker():
        def busy():
            tasks = client.processing().items()
            return [at for at, keys in tasks if any("extract" in str(key) for key in keys)]

        pid = pids[until(busy)[0]]
        next(worker for worker in workers if worker.pid == pid).kill()

    began = pd.Timestamp.now("UTC").isoformat()
    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill_a_busy_worker)
        remote = forecasts(config=config)
        killing.result()
    assert len(client.nthreads()) == 1
    recorded = {"task_runs": {"name": {"like_": "predict"}, "start_time": {"after_": began}}}
    url = f"{prefect_server}/task_runs/count"
    assert until(lambda: httpx.post(url, json=recorded, trust_env=False).json())
    assert_frame_equal(remote, forecasts(), rtol=1e-9, atol=1e-12)
    backtest(out="remote.parquet", config=config)
    backtest(out="local.parquet")
    rows = map(pd.read_parquet, ("remote.parquet", "local.parquet"))
    assert_frame_equal(*rows, rtol=1e-9, atol=1e-12)


def test_a_run_ends_when_the_last_worker_has_gone(cluster):
    config = settings(f'address = "{cluster[0]}"\nwait_seconds = 1')
    with pytest.raises(NextcloseError, match="lost all its workers"):
        on(config, lambda _: os._exit(1), [0])
    with pytest.raises(NextcloseError, match="too few workers"):
        on(config, lambda _: None, [0])


SCRIPT = """
import os, psutil
from nextclose.config import load_config
from nextclose.tasks.runner import flow_runner
from nextclose.tasks.runtime import FLOW_OPTIONS, call_flow, with_temporary_server
import prefect

def server(_):
    return str(prefect.get_client(sync_client=True).api_url), os.getpid()

@with_temporary_server
@prefect.flow(**FLOW_OPTIONS)
def placed():
    with flow_runner(load_config("dask.toml")) as run:
        ((url, pid),) = run.result(run.map(server, [0]))
        both = psutil.Process(), psutil.Process(pid)
        hosts = {c.laddr.ip for p in both for c in p.net_connections() if c.status == "LISTEN"}
    print(url == server(0)[0], hosts, psutil.pid_exists(pid))

call_flow(placed)
"""


def test_a_local_cluster_is_private_and_uses_the_temporary_server(monkeypatch):
    """The script has no `if __name__ == "__main__"`, which Dask's own workers would need."""
    Store.open(load_config(settings("workers = 1")).store, create=True)
    Path("script.py").write_text(SCRIPT)
    monkeypatch.delenv("PREFECT_API_URL")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout == "True {'127.0.0.1'} False\n", done.stderr
    assert done.stderr == "Starting a temporary Prefect server\n"


@pytest.mark.parametrize(
    ("dask", "status", "told"),
    [
        ('address = "tcp://127.0.0.1:9"\nwait_seconds = 0.2', 1, "cannot be reached"),
        ('address = "what://127.0.0.1:9"', 1, "cannot be reached"),
        ('address = "tcp://127.0.0.1:9"\nworkers = 2', 2, "either workers"),
        ("workers = 0", 2, "workers is 0"),
    ],
)
def test_a_cluster_that_cannot_be_used_is_one_line(cli, dask, status, told):
    done = cli("run", "--files", "prices.csv", "--calendar", "XNYS", "--config", settings(dask))
    assert done.exit_code == status and told in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_a_missing_extra_is_one_line(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "prefect_dask", None)
    done = cli("run", "--files", "prices.csv", "--config", settings("workers = 2"))
    assert done.exit_code == 2 and "pip install prefect-dask" in done.stderr
