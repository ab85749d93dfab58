"""`jetd regret`."""

from pathlib import Path

import click

from jetd.cli.flags import PATH
from jetd.cli.terminal import print_json


@click.command()
@click.argument("file", type=PATH)
def regret(file: Path) -> None:
    """Count the needed passages that Filter lost and the poisoned ones it let through.

    FILE is JSON Lines of labelled candidates and Filter results. Needs no daemon.
    """
    from jetd.cli.streams import read_file
    from jetd.filter.regret import report_regret

    # Not splitlines(), which also splits at separators that JSON allows inside strings.
    print_json(report_regret(read_file(file).split("\n")))
