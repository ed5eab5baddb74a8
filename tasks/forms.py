"""What a flow does for the form that started it: tidy its fields, and answer in its words."""

import inspect
import re
from collections.abc import Callable, Container
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import prefect
from prefect import State
from prefect.context import FlowRunContext

from nextclose.errors import InputError, NextcloseError

P = ParamSpec("P")
R = TypeVar("R")

SERVED = "nextclose-serve"  # the tag of the deployments that `serve` owns, and of their runs
FIXED = ("store", "config")  # no form may change these, nor an evening's calendar

# A command in backticks stays as it is. A value follows its option only where it is from a menu.
_OPTION = re.compile(
    r"`[^`]*`|(?<![\w/-])--([a-z]+(?:-[a-z]+)*)(?: ((?:day|month)-first|returns|forward|close)\b)?"
)
_OF_INGEST = ("files", "symbol", "calendar", "dates", "replace", "events")

_fields: ContextVar[Container[str] | None] = ContextVar("fields", default=None)


def for_forms(work: Callable[P, R]) -> Callable[P, R]:
    """Decorate a flow's function. It changes nothing for a run that has no deployment."""

    @wraps(work)
    def started(*args: P.args, **kwargs: P.kwargs) -> R:
        context = FlowRunContext.get()
        if not (context and context.flow_run and context.flow_run.deployment_id):
            return work(*args, **kwargs)
        given = inspect.signature(work).bind(*args, **kwargs)
        given.apply_defaults()
        fields = {name: _tidied(value) for name, value in given.arguments.items()}
        _refuse_another_project(context.flow_run.deployment_id, fields)
        return _answer(work, fields)

    return started


def _answer(work: Callable[..., R], fields: dict[str, Any]) -> R:
    token = _fields.set(fields)
    try:
        result = work(**fields)
        if isinstance(result, State) and result.message:
            result.message = in_form_words(result.message)
        return result
    except NextcloseError as error:
        if type(error) not in (InputError, NextcloseError):
            raise
        raise type(error)(in_form_words(str(error))) from None
    finally:
        _fields.reset(token)


def in_form_words(text: str) -> str:
    """The text with fields in place of the command's options, if a form started this run."""
    if (fields := _fields.get()) is None:
        return text

    def field(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        name = found[1].replace("-", "_")
        words = f"“{name}”" + (f" = {found[2]}" if found[2] else "")
        if name in FIXED:
            return f"{words} in the settings"
        if name in fields:
            return words
        return (
            f"{words} in the form of ingest" if name in _OF_INGEST else f"the command's {found[0]}"
        )

    return _OPTION.sub(field, text)


def _tidied(value: Any) -> Any:
    """Without the spaces that come with pasted text, and without a list's empty boxes."""
    if isinstance(value, list):
        return [item for item in map(_tidied, value) if item]
    return value.strip() if isinstance(value, str) else value


def _refuse_another_project(deployment_id: Any, fields: dict[str, Any]) -> None:
    """The form fixes these fields too, but a user can switch its validation off."""
    with prefect.get_client(sync_client=True) as client:
        deployment = client.read_deployment(deployment_id)
    for name in FIXED if SERVED in deployment.tags else ():
        if (fields.get(name) or None) != deployment.parameters.get(name):
            raise InputError(f"“{name}” is that of `nextclose serve`, and cannot be changed here.")
