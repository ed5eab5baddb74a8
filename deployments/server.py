"""A child of `serve`: Prefect's server and UI behind the guard, on a socket that it inherits."""

import socket
import sys

from nextclose.deployments.children import die_with_parent
from nextclose.deployments.guard import Guard, is_loopback


def main(descriptor: int) -> None:
    die_with_parent()
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    listener, settings = socket.socket(fileno=descriptor), get_current_settings().server
    config = uvicorn.Config(
        Guard(create_app(final=True), any_host=not is_loopback(listener.getsockname()[0])),
        log_level=settings.logging_level.lower(),
        timeout_keep_alive=settings.api.keepalive_timeout,
        timeout_graceful_shutdown=3,  # an open tab would hold it up for ever
    )
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main(int(sys.argv[1]))
