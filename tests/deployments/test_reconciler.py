"""The deployments, on a real server. Their runs are carried out in this process."""

import asyncio
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import prefect
import pytest
import yaml
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.schedules import CronSchedule
from prefect.flow_engine import run_flow
from prefect.flows import load_flow_from_entrypoint
from prefect.runner import Runner
from prefect.states import Pending, Running

from nextclose.deployments.definitions import FLOWS
from nextclose.deployments.reconciler import Reconciler
from nextclose.deployments.watcher import Attempts
from nextclose.errors import InputError
from nextclose.storage.store import Store
from tests.evenings import alerts, last_states, site, skip_reports, stored, write_settings  # noqa: F401
from tests.stores import walk

LIGHT = 'preset = "autoregression"\nnotify = "alerts"\n'


class Served:
    """A keeper, with no process to take its runs."""

    def __init__(self, loop, client):
        self.loop, self.client = loop, client
        self.parameters = {"store": "nextclose-store", "config": "nextclose.toml"}
        self.parameters = {name: str(Path.cwd() / p) for name, p in self.parameters.items()}
        Store.open(self.parameters["store"], create=True)

    def start(self):
        self.reconciler = Reconciler(prefect.get_client(), Runner(), self.parameters, Attempts(0))
        self.loop.run(self.reconciler.begin())

    def look(self):
        self.loop.run(self.reconciler.look())

    def schedules(self):
        found = [d for d in self.client.read_deployments() if d.schedules]
        return {d.name: (s.schedule.cron, s.schedule.timezone) for d in found for s in d.schedules}

    def queued(self):
        waiting = FlowRunFilter(state={"type": {"any_": ["SCHEDULED"]}})
        return [
            r for r in self.client.read_flow_runs(flow_run_filter=waiting) if not r.auto_scheduled
        ]

    def work(self):
        """Carry out the one queued run, and give its last state."""
        (run,) = self.queued()
        self.client.set_flow_run_state(run.id, Pending(), force=True)  # whatever its time
        flow = load_flow_from_entrypoint(self.client.read_deployment(run.deployment_id).entrypoint)
        return run_flow(flow, flow_run=run, return_type="state")


@pytest.fixture
def served(cli, inline, set_now, monkeypatch):
    set_now("2024-03-08T22:00Z")
    monkeypatch.setenv("NEXTCLOSE_NOTIFY", "")
    skip_reports(monkeypatch)
    with asyncio.Runner() as loop, prefect.get_client(sync_client=True) as client:
        yield Served(loop, client)
        for deployment in client.read_deployments():
            client.delete_deployment(deployment.id)


def test_calendars_are_found_through_an_outage_and_as_files_arrive(served, yahoo, alerts):  # noqa: F811
    yahoo.add(walk(["A"]))
    yahoo.fail("503")
    Path("inbox").mkdir()
    write_settings(LIGHT + 'symbols = ["A", "B"]\nfiles = ["inbox"]\ncalendars.B = "XLON"')
    served.start()
    for _ in range(2):
        served.look()
        assert served.work().is_failed() and not served.schedules()
    assert len(alerts) == 1

    yahoo.recover()
    served.look()
    assert served.work().name == "Partial"
    served.look()
    assert served.schedules() == {"XNYS": ("45 16 * * 1-5", "America/New_York")}
    assert served.work().name == "Partial"  # the evening that was due before the start
    assert stored("forecasts")["symbol"].tolist() == ["A"]

    walk(["B"]).to_csv("inbox/b.csv", index=False)
    served.look()
    assert not served.queued()  # it might be half written
    served.look()
    assert served.work().name == "Completed"
    served.look()
    assert served.schedules()["XLON"] == ("15 17 * * 1-5", "Europe/London")

    write_settings('symbols = ["A"]\nschedule.at = "25:00"')
    with pytest.raises(InputError, match="'25:00' is no time"):
        served.look()
    write_settings('symbols = ["A"]\nschedule.calendars.nyse = "19:00"')
    served.look()
    assert served.schedules() == {"XNYS": ("0 19 * * 1-5", "America/New_York")}


def test_a_late_bar_is_awaited_for_a_while_and_holds_nobody_back(cli, served, alerts):  # noqa: F811
    Path("inbox").mkdir()
    for symbol, last in {"A": "03-08", "LATE": "03-07", "NEVER": "03-07", "GONE": "02-01"}.items():
        walk([symbol], last=f"2024-{last}").to_csv(f"inbox/{symbol}.csv", index=False)
    write_settings(LIGHT + 'files = ["inbox"]\nschedule.retries = 1')
    cli("ingest")
    served.start()
    served.look()
    state = served.work()
    assert (state.name, alerts) == ("Postponed", []) and "for LATE, NEVER." in state.message
    assert stored("forecasts")["symbol"].tolist() == ["A"] and last_states() == {"03-08": "partial"}
    served.start()  # a restart queues no second chain of attempts
    served.look()
    (retry,) = served.queued()
    wait = retry.expected_start_time - datetime.now(UTC)
    assert timedelta(minutes=40) < wait <= timedelta(minutes=45)

    walk(["LATE"]).to_csv("inbox/LATE.csv", index=False)
    assert served.work().name == "Partial" and not served.queued()
    assert set(stored("forecasts").query("live")["symbol"]) == {"A", "LATE"}
    (alert,) = alerts
    assert re.match(r"2 forecasts, 2 skipped\. GONE: stale.*02-01.* NEVER: stale", alert["message"])


def test_a_restart_closes_and_repeats_the_run_that_was_cut_short(cli, served, alerts):  # noqa: F811
    walk(["A"]).to_csv("a.csv", index=False)
    write_settings(LIGHT + 'files = ["a.csv"]')
    cli("ingest")
    served.start()
    served.look()
    (run,) = served.queued()
    served.client.set_flow_run_state(run.id, Running(), force=True)

    served.start()
    served.look()
    assert served.client.read_flow_run(run.id).state.is_crashed()
    assert [(alert["flow"], alert["state"]) for alert in alerts] == [("evening", "Crashed")]
    assert served.work().name == "Completed"

    served.client.pause_deployment(run.deployment_id)
    served.start()
    served.look()
    assert served.client.read_deployment(run.deployment_id).paused and not served.queued()

    Path("nextclose.toml").write_text("half = ")
    served.client.create_flow_run_from_deployment(run.deployment_id)
    assert served.work().is_failed() and "nextclose.toml" in alerts[-1]["message"]


@pytest.fixture
def calendar(cli, served):
    """The deployment of New York, whose run for Friday is queued."""
    walk(["A"]).to_csv("a.csv", index=False)
    write_settings(LIGHT + 'files = ["a.csv"]')
    cli("ingest")
    served.start()
    served.look()
    return served.client.read_deployment_by_name("evening/XNYS")


def test_the_switch_stops_queued_runs_and_the_users_schedules_stay(served, calendar, capsys):
    client, (own,) = served.client, calendar.schedules

    def schedules():
        return {s.schedule.cron: s.active for s in client.read_deployment_schedules(calendar.id)}

    client.update_deployment_schedule(calendar.id, own.id, active=False)
    assert served.work().name == "Skipped"  # it was taken before `serve` could drop it
    write_settings(LIGHT + 'files = ["a.csv"]\nschedule.at = "16:50"')
    served.start()
    served.look()
    assert schedules() == {"50 16 * * 1-5": False} and not served.queued()
    for active in (True, False):
        client.update_deployment_schedule(calendar.id, own.id, active=active)
        served.look()
        assert len(served.queued()) == active

    manual = client.read_deployment_by_name("backtest/manual").id
    for deployment in (calendar.id, manual):
        client.create_deployment_schedules(deployment, [(CronSchedule(cron="0 7 * * 6"), True)])
    client.update_deployment_schedule(calendar.id, own.id, schedule=CronSchedule(cron="0 20 * * *"))
    capsys.readouterr()
    served.start()
    served.look()
    assert schedules() == {"50 16 * * 1-5": False, "0 7 * * 6": True} and not served.queued()
    assert len(client.read_deployment_schedules(manual)) == 1
    assert "is set to what the settings say" in capsys.readouterr().err
    assert "set in nextclose.toml" in client.read_deployment(calendar.id).description


def test_the_released_versions_schedule_is_adopted_with_its_switch(served, calendar):
    client, (own,) = served.client, calendar.schedules
    client.delete_deployment_schedule(calendar.id, own.id)
    client.create_deployment_schedules(calendar.id, [(own.schedule, False)])
    client.update_deployment(calendar.id, DeploymentUpdate(description="Update one calendar."))
    client.create_flow_run_from_deployment(calendar.id, parameters={"attempt": 2})
    served.start()
    served.look()
    (adopted,) = client.read_deployment_schedules(calendar.id)
    assert (adopted.slug, adopted.active, served.queued()) == (own.slug, False, [])


def test_a_pause_outlasts_a_new_settings_file_and_a_copy_is_left_alone(served, calendar):
    client, (own,) = served.client, calendar.schedules
    client.update_deployment_schedule(calendar.id, own.id, active=False)
    same = {"tags": calendar.tags, "parameters": calendar.parameters}
    copy = client.create_deployment(calendar.flow_id, "XNYS-week", **same)
    served.parameters["config"] = str(Path("nextclose.toml").rename("other.toml").absolute())
    served.parameters["preset"] = "autoregression"
    served.start()
    served.look()
    assert [s.active for s in client.read_deployment_schedules(calendar.id)] == [False]
    assert not client.read_deployment_schedules(copy) and not served.queued()
    assert "preset" not in client.read_deployment_by_name("regress/manual").parameters


def test_forms_offer_presets_and_answer_in_their_own_words(served, calendar):
    client = served.client
    client.delete_flow_run(served.queued()[0].id)

    def run(flow, **parameters):
        deployment = client.read_deployment_by_name(f"{flow}/manual")
        client.update_deployment(deployment.id, DeploymentUpdate(enforce_parameter_schema=False))
        client.create_flow_run_from_deployment(deployment.id, parameters=parameters)
        return served.work()

    write_settings(LIGHT + 'files = ["a.csv"]\npresets.mine = { extends = "autoregression" }')
    served.look()
    for name in ("regress/manual", "evening/XNYS"):
        fields = client.read_deployment_by_name(name).parameter_openapi_schema["properties"]
        assert {"symbols", "as_of"} < set(fields) and "mine" in fields["preset"]["anyOf"][0]["enum"]
    failed = run("predict", as_of="2024-03-07", start="2024-03-01")
    assert failed.message.endswith("Give either “as_of”, or “start” and “end”.")
    assert "cannot be changed here" in run("train", store="other").message
    assert not Path("other").exists()
    assert run("train", preset="mine ").is_completed()
    (record,) = run("regress", preset="mine", symbols="a", as_of="2024-03-08").result()
    assert record["symbol"] == "A"
    assert "trained by 2024-03-01" in run("regress", preset="mine", as_of="2024-03-01").message


def test_the_work_pools_file_names_every_flow_with_parameters_that_it_has(pytestconfig):
    file = pytestconfig.rootpath / "deployments/prefect.yaml"
    listed = yaml.safe_load(file.read_text())["deployments"]
    flows = [load_flow_from_entrypoint(each["entrypoint"]) for each in listed]
    assert set(flows) == set(FLOWS)
    for flow, each in zip(flows, listed, strict=True):
        assert set(each["parameters"]) <= set(flow.parameters.properties)
