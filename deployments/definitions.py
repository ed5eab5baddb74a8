"""The deployments: one to start each flow by hand, and one on a schedule for each calendar."""

from collections.abc import Sequence
from typing import Any

from prefect import Flow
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
from nextclose.tasks.forms import FIXED, SERVED

FLOWS: tuple[Flow[..., Any], ...] = (run, ingest, train, predict, backtest, risk, regress, evening)
OWNED = (
    "Its first schedule is set in nextclose.toml: switch it off here to pause the calendar, but "
    "change its time there. Schedules that you add are left alone."
)


def manual(
    flow: Flow[..., Any], parameters: dict[str, str], presets: Sequence[str]
) -> RunnerDeployment:
    """`presets` are those that its form offers."""
    if flow is regress:  # where a preset is an alternative to y
        parameters = {key: value for key, value in parameters.items() if key != "preset"}
    return _deployment(flow, "manual", parameters, presets)


def scheduled(code: str, parameters: dict[str, str], presets: Sequence[str]) -> RunnerDeployment:
    """A calendar's deployment. Applying it leaves the server's schedules as they are."""
    deployment = _deployment(evening, market_name(code), parameters | {"calendar": code}, presets)
    deployment.description = f"{deployment.description} {OWNED}"
    return deployment


def _deployment(
    flow: Flow[..., Any], name: str, parameters: dict[str, str], presets: Sequence[str]
) -> RunnerDeployment:
    deployment = RunnerDeployment.from_flow(
        flow,
        name=name,
        description=(flow.description or "").partition("\n")[0],
        tags=[SERVED],
        parameters={
            key: freeze(value) if key in (*FIXED, "calendar") else value
            for key, value in parameters.items()
            if key in flow.parameters.properties
        },
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment.work_pool_name = None  # takes it back from a work pool
    deployment.model_fields_set.discard("schedules")  # so that the server keeps its own
    for key, field in deployment._parameter_openapi_schema.properties.items():
        _simplify(field)
        if key in ("preset", "against"):
            _offer(field, presets)
    return deployment


def _offer(field: dict[str, Any], choices: Sequence[str]) -> None:
    """Show a menu, with a second tab for typing several names."""
    del field["type"]
    field["anyOf"] = [
        {"title": "Choose", "type": "string", "enum": list(choices)},
        {"title": "Type", "type": "string"},
        {"title": "Empty", "type": "null"},
    ]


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
