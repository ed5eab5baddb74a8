"""`nextclose serve`: starts the Prefect server and the runner, and stops them in order."""

import os
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

import httpx
from filelock import FileLock, Timeout
from prefect.settings import get_current_settings

from nextclose.config import Config
from nextclose.deployments.middleware import is_loopback
from nextclose.deployments.schedules import check_schedule
from nextclose.errors import InputError, NextcloseError
from nextclose.model.configured import configured_presets
from nextclose.pipeline.ingest.request import make_request
from nextclose.processes import child
from nextclose.progress import progress
from nextclose.storage.store import Store
from nextclose.tasks.runtime import check_server
from nextclose.tasks.temporary_server import SERVER_DEFAULTS

_PORT = 4200
_RUNNER = "nextclose.deployments.runner"
_SERVER = "nextclose.deployments.server"
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def serve(project: Config, preset: str | None, host: str | None, port: int | None) -> None:
    """Run the server and the project's schedules until SIGINT or SIGTERM."""
    arguments = [str(project.store), str(project.path or ""), preset or ""]
    configured_presets(project, preset)
    check_schedule(project.schedule)
    if project.symbols or project.files:
        make_request(store=arguments[0], config=arguments[1])
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    env, children = _environment(), {}
    with ExitStack() as stack:
        if url := get_current_settings().api.url:
            if host or port is not None:
                progress("--host and --port do not apply, since PREFECT_API_URL names a server.")
            check_server(url)
            ui = get_current_settings().ui_url
        else:
            listener = stack.enter_context(_listen(host or "127.0.0.1", port))
            stack.enter_context(_sole_server())
            ui = _address(listener)
            env |= _server_environment(ui)
            children["The Prefect server"] = stack.enter_context(_server(listener, env))
            while not _answers(ui) and _keep_going(children, stop):
                pass
        if not stop.is_set():
            Store.open(project.store, create=True)
            print(f"Prefect UI: {ui}", flush=True)
            children["The runner"] = stack.enter_context(child(_RUNNER, arguments, env=env))
        while _keep_going(children, stop):
            pass
        progress("Stopping")


def _keep_going(children: Mapping[str, "subprocess.Popen[bytes]"], stop: threading.Event) -> bool:
    if stop.wait(0.25):
        return False
    for name, process in children.items():
        if process.poll() is not None:
            raise NextcloseError(f"{name} ended with status {process.returncode}.")
    return True


def _environment() -> dict[str, str]:
    settings = get_current_settings()
    unless_chosen = SERVER_DEFAULTS | {
        "PREFECT_LOGGING_LEVEL": "WARNING",
        # Prefect would unpack it among the installed packages, which may be read-only.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(settings.home / "ui"),
    }
    chosen = settings.to_environment_variables(exclude_unset=True)
    defaults = {name: value for name, value in unless_chosen.items() if name not in chosen}
    # A file such as random.py in the working directory must not stand in for a module.
    return {"DO_NOT_TRACK": "1", **os.environ, **defaults, "PYTHONSAFEPATH": "1"}


def _server_environment(address: str) -> dict[str, str]:
    # The UI asks the host that it came from, so it works under any of the server's names.
    env = {"PREFECT_API_URL": f"{address}/api", "PREFECT_SERVER_UI_API_URL": "/api"}
    return env | ({"PREFECT_API_AUTH_STRING": _password()} if _password() else {})


def _password() -> str:
    secret = get_current_settings().server.api.auth_string
    return secret.get_secret_value() if secret else ""


def _listen(host: str, port: int | None) -> socket.socket:
    if not is_loopback(host) and not _password():
        raise InputError(
            f"Whoever can reach {host} could run any program through the server. Set "
            "PREFECT_SERVER_API_AUTH_STRING to USER:PASSWORD, or leave out --host."
        )
    port = _PORT if port is None else port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise InputError(
            f"Cannot listen on port {port} of {host}: {cause}. Choose another with --port."
        ) from None


@contextmanager
def _sole_server() -> Iterator[None]:
    """Refuse a second server on this database, since each would take the other's runs."""
    home = get_current_settings().home
    try:
        held = FileLock(home / "nextclose-serve.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another `nextclose serve` uses {home}. Stop it, or set PREFECT_HOME to a new folder."
        ) from None
    with held:
        yield


@contextmanager
def _server(listener: socket.socket, env: Mapping[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
    progress("Starting the Prefect server")
    number = listener.fileno()
    with child(_SERVER, [str(number)], env=env, pass_fds=[number]) as process:
        yield process


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = _WILDCARDS.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _answers(address: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{address}/api/health", timeout=1, trust_env=False).is_success
    return False
