"""What the jobs share: data, processes, the peers' environments and a Prefect server.

Measured processes load this module too, so its heavy imports are inside the methods.
"""

import os
import pickle
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.timing import Timing

ROOT = Path(__file__).parents[1]
REAL_BARS = ROOT.parent / "shared" / "data" / "bars" / "us_large.parquet"
QUICK_SHRINK = 20


class Failed(Exception):
    """A job whose times mean nothing: a process failed, or the answers differ."""


@dataclass
class Bench:
    scratch: Path
    cleanup: ExitStack
    quick: bool

    @cached_property
    def env(self) -> dict[str, str]:
        """For every process: without the user's own Prefect server and settings, or analytics."""
        from nextclose.tasks.temporary_server import SERVER_DEFAULTS

        kept = {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "NEXTCLOSE_"))}
        return kept | SERVER_DEFAULTS | {"PYTHONPATH": str(ROOT), "DO_NOT_TRACK": "1"}

    def size(self, symbols: int) -> int:
        return symbols // QUICK_SHRINK if self.quick else symbols

    @property
    def has_real_bars(self) -> bool:
        return REAL_BARS.exists() and not self.quick

    @cached_property
    def bars(self) -> Path:
        """240 symbols: real ones where the test data is at hand."""
        from benchmarks.inputs import write_unbroken

        if not self.has_real_bars:
            return self.market(self.size(240))
        write_unbroken(REAL_BARS, file := self.scratch / "real.parquet")
        return file

    def market(self, symbols: int, suffix: str = ".parquet", years: int = 20) -> Path:
        from benchmarks.market import write_market

        file = self.scratch / f"market-{symbols}-{years}{suffix}"
        if not file.exists():
            write_market(symbols, years, file, self.next_day(symbols, years))
        return file

    def next_day(self, symbols: int, years: int = 20) -> Path:
        return self.scratch / f"next-day-{symbols}-{years}.parquet"

    def process(self, *command: object, folder: Path | None = None, runs: int = 1) -> Timing:
        """The best time of a whole process, from its start to its exit."""
        result, timings = self.scratch / "process.pickle", []
        words = [str(word) for word in command]
        for _ in range(runs):
            done = subprocess.run(
                [sys.executable, "-m", "benchmarks.timing", result, *words],
                cwd=folder or self.scratch,
                env=self.env,
                capture_output=True,
                text=True,
            )
            if done.returncode:
                raise Failed(f"{' '.join(words)}: status {done.returncode}\n{done.stderr[-2000:]}")
            timings.append(Timing(*pickle.loads(result.read_bytes())))
        return min(timings)

    def script(
        self, function: Callable[..., object] | str, *arguments: object, folder: Path | None = None
    ) -> Timing:
        """A function as a whole process, with its result as the answer.

        A peer's function cannot be imported here, so it is named: "PEER:FUNCTION".
        """
        if isinstance(function, str):
            python, name = peer_python(function.partition(":")[0]), f"benchmarks.peers.{function}"
        else:
            python, name = Path(sys.executable), f"{function.__module__}:{function.__name__}"
        result = self.scratch / "call.pickle"
        command = python, "-m", "benchmarks.call", result, name, *arguments
        timing = self.process(*command, folder=folder)
        return timing._replace(answer=pickle.loads(result.read_bytes()))

    def work(self, function: Callable[..., Timing] | str, *arguments: object) -> Timing:
        """What a function that times its own work reports, from a process of its own."""
        timing: Timing = self.script(function, *arguments).answer
        return timing

    def start_server(self) -> None:
        """Prefect's server, once. Later processes use it."""
        import httpx

        from nextclose.processes import child

        if "PREFECT_API_URL" in self.env:
            return
        listener = self.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        address, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        self.env |= {
            "PREFECT_HOME": str(self.scratch / "prefect"),
            "PREFECT_API_URL": f"{address}/api",
            "NEXTCLOSE_YAHOO_URL": address,  # no job downloads, and none can
        }
        module = "nextclose.deployments.server"
        server = child(module, [str(descriptor)], env=self.env, pass_fds=[descriptor])
        self.cleanup.enter_context(server)
        httpx.get(f"{address}/api/health", timeout=120, trust_env=False).raise_for_status()


def peer_python(name: str) -> Path:
    """The peer's interpreter. Its environment is built anew whenever its pins change."""
    folder, pins = ROOT / ".venv-peers" / name, ROOT / "benchmarks" / "peers" / f"{name}.txt"
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        print(f"Installing {name} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", pins], check=True)
        shutil.copy(pins, installed)
    return python
