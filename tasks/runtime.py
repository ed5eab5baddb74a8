"""What every flow and task shares: their options, their logging, and the choice of a server."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar, cast

import httpx
import prefect
from prefect import Flow, State
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext, TaskRunContext
from prefect.logging.handlers import APILogHandler, PrefectConsoleHandler
from prefect.settings import get_current_settings
from prefect.task_runners import ThreadPoolTaskRunner

from nextclose.errors import NextcloseError
from nextclose.parallel import cores
from nextclose.progress import progress_log
from nextclose.tasks import untracked
from nextclose.tasks.forms import in_form_words
from nextclose.tasks.notify import notify
from nextclose.tasks.temporary_server import temporary_server
from nextclose.text import first_line, printable
from nextclose.tuning import tune_process

P = ParamSpec("P")
R = TypeVar("R")

FLOW_VERSION = "nextclose"  # Prefect records it with each run, which marks the run as ours

with untracked():  # Prefect reports the first flow that is ever defined, so let this be it
    prefect.flow(cores)


def _is_in_run() -> bool:
    return bool(TaskRunContext.get() or FlowRunContext.get())


def _is_for_ui(record: logging.LogRecord) -> bool:
    record.msg = in_form_words(record.msg)
    return _is_in_run()


_to_ui = APILogHandler()
_to_ui.addFilter(_is_for_ui)


def set_up_logging(*_: Any) -> None:
    """Send progress to the UI, and shorten Prefect's log of our errors. A flow's start calls it."""
    progress_log.addHandler(_to_ui)
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_without_traceback)
    for name in ("EventsWorker", "APILogWorker"):
        logging.getLogger(name).addFilter(_is_news)


def _tune_own_process(_flow: Any, run: FlowRun, _state: Any) -> None:
    """A deployment's run has a process to itself."""
    if run.deployment_id:
        tune_process()


def _without_traceback(record: logging.LogRecord) -> bool:
    """Log an error of ours, or of the system's within our flows, as one line and only in a run."""
    error: Any = record.exc_info and record.exc_info[1]
    run = FlowRunContext.get()
    if run and run.flow and run.flow.version == FLOW_VERSION:
        if isinstance(error, NextcloseError | OSError):
            record.msg, record.args, record.exc_info = (
                in_form_words(printable(str(error))),
                (),
                None,
            )
            vars(error)["was_logged"] = True
        return True
    return bool(run) or not hasattr(error, "was_logged")


def _is_news(record: logging.LogRecord) -> bool:
    """Drop Prefect's warning, at exit, that an event is still on its way to the server."""
    return not str(record.msg).startswith("Still processing items")


# Nothing is cached or persisted by Prefect, since the store decides what is up to date.
FLOW_OPTIONS: dict[str, Any] = {
    "version": FLOW_VERSION,
    "task_runner": ThreadPoolTaskRunner(max_workers=cores()),
    "persist_result": False,
    "on_running": [set_up_logging, _tune_own_process],
    "on_completion": [notify],
    "on_failure": [notify],
    "on_crashed": [notify],
}


class _FlowWithServer(Flow[P, R]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if get_current_settings().api.url or _is_in_run():
            return super().__call__(*args, **kwargs)
        with temporary_server(), untracked():
            return super().__call__(*args, **kwargs)

    def with_options(self, **options: Any) -> Flow[P, R]:
        return with_temporary_server(super().with_options(**options))


def with_temporary_server(flow: Flow[P, R]) -> Flow[P, R]:
    """Make a flow use our temporary server, if it is called with no other and by no other flow.

    Prefect has no hook that runs before it picks a server, so this changes the flow's class.
    """
    flow.__class__ = _FlowWithServer
    return flow


def call_flow(called: Flow[P, R | State[R]], *args: P.args, **kwargs: P.kwargs) -> R:
    """Run a flow for a command, on the configured server or else the temporary one.

    Prefect's own log stays off the terminal, unless the user has set its level.
    """
    tune_process()
    with _quiet(), untracked():
        if url := get_current_settings().api.url:
            check_server(url)
        try:  # where a flow returns a state, Prefect gives its caller that state's result
            return cast(Callable[P, R], called)(*args, **kwargs)
        except httpx.HTTPError as error:
            raise NextcloseError(f"The Prefect server failed in mid-run: {_cause(error)}") from None


def _silence(record: logging.LogRecord) -> bool:
    return False


@contextmanager
def _quiet() -> Iterator[None]:
    wanted = "level" in get_current_settings().logging.model_fields_set
    handlers = [] if wanted else logging.getLogger().handlers
    consoles = [handler for handler in handlers if type(handler) is PrefectConsoleHandler]
    for console in consoles:
        console.addFilter(_silence)
    try:
        yield
    finally:
        for console in consoles:
            console.removeFilter(_silence)


def check_server(url: str) -> None:
    """Raise, in one line, if the configured server does not answer."""
    try:
        with prefect.get_client(sync_client=True) as client:
            client.hello()
    except (httpx.HTTPError, httpx.InvalidURL, RuntimeError) as error:
        address = url.rpartition("@")[2]  # without any password
        raise NextcloseError(
            f"The Prefect server at {address} cannot be used: {_cause(error)}. Start it, or unset "
            "PREFECT_API_URL to use a temporary one."
        ) from None


def _cause(error: BaseException) -> str:
    while error.__cause__ and not isinstance(error, httpx.HTTPError):
        error = error.__cause__
    if isinstance(error, httpx.HTTPStatusError):
        return f"HTTP {error.response.status_code}"
    return first_line(error).rstrip(".")
