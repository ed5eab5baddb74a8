"""The deployments: one to start each flow by hand, and one on a schedule for each calendar."""

from typing import Any

from prefect import Flow
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.annotations import freeze

from nextclose.flows.backtest import backtest
from nextclose.flows.evening import evening
from nextclose.flows.ingest import ingest
from nextclose.flows.predict import predict
from nextclose.flows.regress import regress
from nextclose.flows.risk import risk
from nextclose.flows.run import run
from nextclose.flows.train import train
from nextclose.storage.model_registry import market_name

FLOWS: tuple[Flow[..., Any], ...] = (run, ingest, train, predict, backtest, risk, regress, evening)
TAG = "nextclose-serve"  # marks the deployments that `serve` may replace or delete

_FIXED = ("store", "config", "calendar")


def manual(flow: Flow[..., Any], parameters: dict[str, str]) -> RunnerDeployment:
    return _deployment(flow, "manual", parameters, [])


def scheduled(code: str, schedule: CronSchedule, parameters: dict[str, str]) -> RunnerDeployment:
    return _deployment(evening, market_name(code), parameters | {"calendar": code}, [schedule])


def _deployment(
    flow: Flow[..., Any], name: str, parameters: dict[str, str], schedules: list[CronSchedule]
) -> RunnerDeployment:
    deployment = RunnerDeployment.from_flow(
        flow,
        name=name,
        description=(flow.description or "").partition("\n")[0],
        tags=[TAG],
        schedules=[DeploymentScheduleCreate(schedule=each) for each in schedules] or None,
        parameters={
            key: freeze(value) if key in _FIXED else value
            for key, value in parameters.items()
            if key in flow.parameters.properties
        },
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment.work_pool_name = None  # takes it back from a work pool
    for field in deployment._parameter_openapi_schema.properties.values():
        _simplify(field)
    return deployment


def _simplify(field: dict[str, Any]) -> None:
    """Show an optional field as one box, not behind the form's tabs "str" and "None".

    The server takes null all the same, for a field that has no default and is no menu.
    """
    kinds = field.get("anyOf", [])
    if kinds[1:] == [{"type": "null"}]:
        del field["anyOf"], field["default"]
        field.update(kinds[0])
    if field.get("readOnly"):
        field["description"] = "Set by nextclose serve."
