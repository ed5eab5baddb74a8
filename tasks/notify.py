"""Word of a failed, crashed or partial run, sent through a Prefect webhook block."""

import html
import os
import re
from typing import Any

import httpx
from prefect.blocks.webhook import Webhook
from prefect.client.schemas.objects import FlowRun, State
from prefect.utilities.urls import url_for

from nextclose.config import load_config
from nextclose.errors import InputError, NextcloseError

PARTIAL = "Partial"
QUIET = "repeat"  # the tag of a run whose trouble has been told already
# `serve` keeps the block's name here, for the run that fails because the settings are unreadable.
LAST_NAMED = "NEXTCLOSE_NOTIFY"

_PREAMBLE = re.compile(r"^Flow run encountered an exception: ((Nextclose|Input)Error: )?")


async def notify(flow_name: str, run: FlowRun, state: State[Any]) -> None:
    """Call the block that the run's settings name, if any. A subflow leaves that to its parent."""
    is_well = state.is_completed() and state.name != PARTIAL
    if is_well or run.parent_task_run_id or QUIET in run.tags or not (name := _block_name(run)):
        return
    message = _PREAMBLE.sub("", state.message or "")
    url = url_for(run)
    text = f"nextclose {flow_name}: {state.name}. {message} {url or ''}".strip()
    payload = {
        "text": html.escape(text, quote=False),  # chat services read <...> as a link or a mention
        "flow": flow_name,
        "run": run.name,
        "state": state.name,
        "message": message,
        "url": url,
    }
    try:
        reply = await (await load_block(name)).call(payload)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        # Prefect's and httpx's own words may hold the address, which is a secret.
        cause = error if isinstance(error, InputError) else f"{name!r}: {type(error).__name__}."
        raise NextcloseError(f"No notification was sent. {cause}") from None
    if not reply.is_success:
        raise NextcloseError(f"No notification was sent. {name!r}: HTTP {reply.status_code}.")


async def load_block(name: str) -> Webhook:
    try:
        return await Webhook.aload(name)
    except ValueError:
        raise InputError(
            f"There is no webhook block {name!r}. Add it under Blocks in the Prefect UI."
        ) from None


def _block_name(run: FlowRun) -> str | None:
    try:
        return load_config(run.parameters.get("config")).notify
    except InputError:
        return os.environ.get(LAST_NAMED)
