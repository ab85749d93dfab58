"""Implement `jetd trust`."""

from pathlib import Path

import click

from jetd.cli.flags import PATH, resolve_directory
from jetd.cli.terminal import print_line


@click.command()
@click.argument("directory", type=PATH, required=False)
@click.option("--revoke", is_flag=True, help="Stop trusting it.")
def trust(directory: Path | None, revoke: bool) -> None:
    """Allow the skills of a project, by default the current one."""
    from jetd.skills.context import HostContext
    from jetd.skills.filesystem import TrackedFileSystem
    from jetd.skills.trust import update_trusted_directories

    # A deleted project's trust can still be revoked.
    path = (directory or Path()).resolve() if revoke else resolve_directory(directory or Path()).resolve()
    context = HostContext("", str(path), TrackedFileSystem())
    if revoke:
        removed = update_trusted_directories(add=[], remove=context.trust_directories)
        print_line(f"No longer trusted: {', '.join(removed)}" if removed else f"{path} was not on the list.")
    else:
        project = path if directory else context.project_directories[-1]
        update_trusted_directories(add=[project], remove=[])
        print_line(f"Trusted {project}: jetd now loads its skills, unless the host itself distrusts it.")
