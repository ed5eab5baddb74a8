"""Child processes that end with their parent, however it ends, and take their own with them.

A child's input is a pipe that nobody writes to. The system closes it when the parent ends, and a
thread in the child waits for that.
"""

import os
import runpy
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from nextclose.tuning import tune_process

_LAUNCH = f"from {__name__} import _run_child; _run_child()"
_GRACE = 20  # seconds

# A child holds this during a step that must be finished even if the parent has ended.
uninterrupted = threading.Lock()


@contextmanager
def child(
    module: str, arguments: Sequence[str] = (), *, grace: float = _GRACE, **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run `python -m module` until the block or this process ends.

    The child leads a process group, so that Ctrl-C reaches only the parent, which knows the order
    in which to stop things.

    Args:
        grace: Seconds between the request to stop, at the end of the block, and the kill.
        options: Passed on to `subprocess.Popen`.
    """
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    # With -P, a file such as random.py in the working directory cannot stand in for a module.
    command = [sys.executable, "-P", "-c", _LAUNCH, module, *arguments]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(grace)
            _kill_group(process.pid)


def _kill_group(leader: int) -> None:
    if sys.platform != "win32":  # which has no such call, and where `terminate` kills
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _die_with_parent() -> None:
    # On Windows, a thread that waits on standard input itself can block the loading of libraries.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(pipe, 1)
        uninterrupted.acquire(timeout=_GRACE)
        _kill_group(os.getpid())
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run_child() -> None:
    _die_with_parent()
    tune_process()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
