"""`jetd pause` and `jetd resume`."""

from pathlib import Path

import click

from jetd.cli.flags import PATH, resolve_directory
from jetd.cli.terminal import print_line
from jetd.client import Client
from jetd.v1 import jetd_pb2 as pb


@click.command()
@click.argument("project", type=PATH, required=False)
def pause(project: Path | None) -> None:
    """Stop routing and screening for hosts, everywhere or in one project."""
    _set_paused(project and resolve_directory(project), resume=False)


@click.command()
@click.argument("project", type=PATH, required=False)
def resume(project: Path | None) -> None:
    """Undo `jetd pause`, everywhere or in one project."""
    _set_paused(project, resume=True)


def _set_paused(project: Path | None, *, resume: bool) -> None:
    request = pb.PauseRequest(project=str(project.absolute()) if project else "", resume=resume)
    paused = Client().call(request, pb.PauseResponse).paused
    where = "everywhere" if "/" in paused else f"in {', '.join(paused)}"
    print_line(
        f"Paused {where}: hosts get all their tools, and nothing is screened." if paused else "Nothing is paused."
    )
