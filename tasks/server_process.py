"""Runs Prefect's server in a child process. As a program, it is the temporary server."""

import asyncio
import os
import socket
from dataclasses import dataclass
from typing import Any

import uvicorn
from filelock import FileLock
from prefect.settings import get_current_settings
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextclose.processes import uninterrupted

_BUSY = 503
_WAITS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 1, 2, 2, 3)  # seconds


class _Server(uvicorn.Server):
    """A server whose start, which migrates the database, no second server or kill cuts short."""

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        with FileLock(get_current_settings().home / "nextclose.lock"), uninterrupted:
            await super().startup(sockets)


@dataclass
class RetryWhileBusy:
    """Middleware that repeats a request to write while the database is busy.

    SQLite refuses it at once if another write is under way. Prefect's client would then sleep for
    two seconds, and its UI would give up.
    """

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            return await self.app(scope, receive, send)
        request: list[Message] = []
        reply = await self._attempt(scope, receive, request)
        for seconds in _WAITS:
            if reply[0]["status"] == _BUSY:
                await asyncio.sleep(seconds)
                reply = await self._attempt(scope, receive, request)
        for message in reply:
            await send(message)
        return None

    async def _attempt(
        self, scope: Scope, receive: Receive, request: list[Message]
    ) -> list[Message]:
        """Give the app's reply. `request` keeps the messages that have come, for the next time."""
        again, reply = iter(request[:]), []

        async def read() -> Message:
            if not (message := next(again, None)):
                request.append(message := await receive())
            return message

        async def write(message: Message) -> None:
            reply.append(message)

        try:
            await self.app(dict(scope), read, write)
        except Exception:  # Starlette raises the database's error once it has replied
            if not (reply and reply[0]["status"] == _BUSY):
                raise
        return reply


def run_server(app: Any, listener: socket.socket, **options: Any) -> None:
    """Answer requests until SIGTERM. `options` go to `uvicorn.Config`."""
    # Without a limit, an open tab would hold up the stop for ever.
    config = uvicorn.Config(RetryWhileBusy(app), timeout_graceful_shutdown=3, **options)
    _Server(config).run([listener])


def _run_temporary_server() -> None:
    """Print a free port, on which requests wait until the server is ready."""
    # Unless the protocol is named, asyncio leaves Nagle's algorithm on, which delays replies.
    listener = socket.socket(proto=socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    print(listener.getsockname()[1], flush=True)
    os.dup2(2, 1)  # nobody reads standard output from here on

    from prefect.server.api.server import create_app

    run_server(create_app(ephemeral=True, final=True), listener, log_level="error", lifespan="on")


if __name__ == "__main__":
    _run_temporary_server()
