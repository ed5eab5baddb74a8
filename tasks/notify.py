"""Word of a failed, crashed or partial run, sent through one of Prefect's blocks."""

import html
import os
import re
from typing import Any

import prefect
from prefect import Flow
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.blocks.webhook import Webhook
from prefect.client.schemas.objects import FlowRun, State
from prefect.utilities.urls import url_for

from nextclose.config import load_config
from nextclose.errors import InputError
from nextclose.progress import caution

PARTIAL = "Partial"
QUIET = "repeat"  # the tag of a run whose trouble has been told already
# `serve` keeps the block's name here, for the run that fails because the settings are unreadable.
LAST_NAMED = "NEXTCLOSE_NOTIFY"

_NO_BRACKETS = str.maketrans("<>", "()")
_PREAMBLE = re.compile(r"^Flow run encountered an exception: ((Nextclose|Input)Error: )?")


async def notify(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A hook that tells the settings' block of a troubled run, unless that is a subflow."""
    is_well = state.is_completed() and state.name != PARTIAL
    if is_well or flow_run.parent_task_run_id or QUIET in flow_run.tags:
        return
    if not (name := _block_name(flow_run)):
        return
    message = _PREAMBLE.sub("", state.message or "")
    url = url_for(flow_run)
    text = f"nextclose {flow.name}: {state.name}. {message} {url or ''}".strip()
    payload = {
        "text": html.escape(text, quote=False),  # chat services read <...> as a link or a mention
        "flow": flow.name,
        "run": flow_run.name,
        "state": state.name,
        "message": message,
        "url": url,
    }
    if fault := await _send(name, payload, f"nextclose {flow.name}: {state.name}"):
        caution(f"No notification was sent. {fault}")


async def _send(name: str, payload: dict[str, Any], subject: str) -> str | None:
    """Call a webhook or a notification block, and give the fault, if any."""
    try:
        block = await _load(name)
        if isinstance(block, Webhook):
            reply = await block.call(payload)
            return None if reply.is_success else f"{name!r}: HTTP {reply.status_code}."
        # These escape for their own service, but some would let <!channel> through.
        body = html.unescape(payload["text"]).translate(_NO_BRACKETS)
        with block.raise_on_failure():
            await getattr(block, "anotify", block.notify)(body, subject)
    except InputError as error:
        return str(error)
    except Exception as error:  # each service has its own kinds, whose words may hold its secret
        return f"{name!r}: {type(error).__name__}."
    return None


async def _load(name: str) -> Webhook | NotificationBlock:
    """The block called NAME, or TYPE/NAME, that can send a message."""
    wanted, _, own = name.rpartition("/")
    async with prefect.get_client() as client:
        held = await client.read_block_documents(include_secrets=False)
    kinds = [each.block_type.slug for each in held if each.name == own and each.block_type]
    found = {}
    for full_name in (f"{kind}/{own}" for kind in kinds if wanted in ("", kind)):
        if isinstance(block := await Block.aload(full_name), Webhook | NotificationBlock):
            found[full_name] = block
    if "webhook/" + own in found or len(found) == 1:  # a webhook comes first
        return found.get("webhook/" + own) or next(iter(found.values()))
    if found:
        raise InputError(f"Several blocks are called {own!r}. Set notify to {' or '.join(found)}.")
    raise InputError(
        f"There is no webhook or notification block {name!r}. Add it under Blocks in the UI."
    )


def _block_name(run: FlowRun) -> str | None:
    try:
        return load_config(run.parameters.get("config")).notify
    except InputError:
        return os.environ.get(LAST_NAMED)
