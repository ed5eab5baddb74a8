"""The Prefect server for flows that have no other: a child process that ends with this one.

Prefect's own temporary server has no password, and outlives a process that a signal ends.
"""

import atexit
import os
import secrets
import subprocess
import threading
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from importlib import import_module
from typing import Any

import httpx
from prefect.settings import get_current_settings, temporary_settings

from nextclose.errors import NextcloseError
from nextclose.processes import child
from nextclose.progress import progress

_SERVER = "nextclose.tasks.server_process"
# For every server that nextclose starts, where the user has not chosen otherwise.
SERVER_DEFAULTS = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # One task at a time, the server falls seconds behind, and the temporary one stops too soon.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",  # seconds; a batch waits 5
}
_UNLESS_CHOSEN: dict[Any, Any] = SERVER_DEFAULTS | {
    "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
}
# A flow loads these on first use. The wait for the server is a better time.
_SLOW_IMPORTS = ("exchange_calendars", "matplotlib.figure", "matplotlib.backends.backend_agg")
_starting = threading.Lock()


def temporary_server() -> AbstractContextManager[Any]:
    """Point Prefect at the temporary server within a block. The first call starts the server."""
    settings = get_current_settings()
    if not settings.server.ephemeral.enabled:
        raise NextcloseError(
            "Your Prefect profile names no server and allows no temporary one. Set "
            "PREFECT_API_URL, or PREFECT_SERVER_EPHEMERAL_ENABLED=true."
        )
    with _starting:
        url, password = _start()
    updates: dict[Any, Any] = {
        "PREFECT_API_URL": url,
        "PREFECT_API_AUTH_STRING": password,
        "PREFECT_UI_URL": settings.ui_url or "",  # else links would lead to a UI that it lacks
    }
    return temporary_settings(updates)


@cache
def _start() -> tuple[str, str]:
    """Start the server, to be stopped at exit, and give its address and password."""
    progress("Starting a temporary Prefect server")
    settings = get_current_settings().copy_with_update(set_defaults=_UNLESS_CHOSEN)
    # It shares its database with `serve`, and would answer any page in the user's browser.
    chosen = settings.server.api.auth_string
    password = (chosen and chosen.get_secret_value()) or f"nextclose:{secrets.token_hex()}"
    env = os.environ | settings.to_environment_variables(exclude_unset=True)
    env |= {"PREFECT_SERVER_API_AUTH_STRING": password, "PREFECT_API_AUTH_STRING": password}
    with ExitStack() as stack:
        server = stack.enter_context(child(_SERVER, env=env, stdout=subprocess.PIPE))
        for module in _SLOW_IMPORTS:
            import_module(module)
        url = _await_address(server, settings.server.ephemeral.startup_timeout_seconds)
        atexit.register(stack.pop_all().close)
    return url, password


def _await_address(server: "subprocess.Popen[bytes]", seconds: float) -> str:
    """The server prints its port at once, and keeps a request waiting until it is ready."""
    assert server.stdout
    try:
        url = f"http://127.0.0.1:{int(server.stdout.readline())}/api"
        httpx.get(f"{url}/health", timeout=seconds, trust_env=False).raise_for_status()
    except httpx.TimeoutException:
        raise NextcloseError(
            f"The temporary Prefect server did not start in {seconds:g} seconds. Raise "
            "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS."
        ) from None
    except (httpx.HTTPError, ValueError):
        raise NextcloseError(
            "The temporary Prefect server failed to start. If its database is damaged, set "
            "PREFECT_HOME to a new folder."
        ) from None
    return url
