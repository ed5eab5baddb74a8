"""The command that checks the store and mends it."""

from typing import TYPE_CHECKING

import click

from nextclose.cli import options
from nextclose.cli.output import exit_if_partial, print_json, say
from nextclose.text import by_reason, printable, some

if TYPE_CHECKING:
    from nextclose.pipeline.repair import Repaired


@click.command()
@click.option(
    "--accept-loss", is_flag=True, help="Go on without the lost bars that no source has any more."
)
@options.project
@options.as_json
def repair(accept_loss: bool, store: str | None, config: str | None, as_json: bool) -> None:
    """Check every file of the store, and mend what can be mended.

    Damaged files are moved to the store's damaged/, and never deleted. Lost bars are downloaded or
    read again. The exit status is 3 if rows are lost for good, or bars are still lacking.
    """
    from nextclose.config import load_config
    from nextclose.pipeline import repair as step

    result = step.repair(load_config(config, store), accept_loss)
    if as_json:
        print_json(
            {
                "files": [finding._asdict() for finding in result.findings],
                "set_aside_in": str(result.aside) if result.findings else None,
                "restored": result.restored,
                "lacking": {symbol: loss._asdict() for symbol, loss in result.losses.items()},
            }
        )
    else:
        click.echo(printable("\n".join(_lines(result))))
    if result.losses:
        say(
            "These symbols get no forecast without them. Bring them in with `nextclose ingest "
            "--files PATH`, or run `nextclose repair` again once their source is back. To go on "
            "with the bars that are left, pass --accept-loss."
        )
    exit_if_partial(result.losses or any(finding.lost for finding in result.findings))


def _lines(result: "Repaired") -> list[str]:
    lines = [str(finding) for finding in result.findings] or ["Every file is whole."]
    if result.findings:
        lines.append(f"These findings, and the damaged files, are in {result.aside}.")
    if result.restored:
        lines.append(f"The lost bars are back for {some(result.restored)}.")
    spans = by_reason((s, f"from {loss.first} to {loss.last}") for s, loss in result.losses.items())
    return lines + [f"Supply the bars {span} of {names}." for span, names in spans.items()]
