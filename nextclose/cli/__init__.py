"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from nextclose.cli.output import say
from nextclose.errors import NextcloseError
from nextclose.tuning import tune_process


class _Commands(click.Group):
    """The group of commands. It shows an error of ours as one line, with its exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # the reader has gone, as `head` does, and click ends quietly
        except (NextcloseError, OSError) as error:
            say(f"Error: {error}")
            sys.exit(getattr(error, "exit_status", 1))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nextclose")
def main() -> None:
    """Forecast each symbol's next trading day from its daily bars.

    Exit status: 0 done, 1 failed, 2 bad usage or input, 3 done for some symbols only.
    """
    tune_process()


# Each click command that a module of this package defines is a subcommand.
for _module in iter_modules(__path__):
    for _command in vars(import_module(f"{__name__}.{_module.name}")).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
