"""The command that runs everything unattended."""

import os

import click

from nextclose.cli import options
from nextclose.errors import InputError


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="The UI's port.  [default: 4200]")
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@options.presets
@options.project
def serve(
    port: int | None, host: str | None, preset: str | None, store: str | None, config: str | None
) -> None:
    """Forecast after every close, and offer each flow in the Prefect UI.

    It starts a Prefect server, unless PREFECT_API_URL names one. To listen beyond loopback, set
    PREFECT_SERVER_API_AUTH_STRING to USER:PASSWORD.
    """
    if os.name != "posix":
        raise InputError("serve needs Linux or macOS. Use WSL, or a Prefect work pool.")
    from nextclose.config import load_config

    project = load_config(config, store)
    from nextclose.deployments.serve import serve

    serve(project, preset, host, port)
