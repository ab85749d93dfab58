"""`jetd learn`."""

import click

from jetd import paths
from jetd.cli.terminal import print_line
from jetd.files import remove_temporary_files


@click.command("learn")
@click.option("--reset", is_flag=True, help="Forget everything that has been learned.")
def manage_learning(reset: bool) -> None:
    """Show whether routing has learned from use, or forget it."""
    path = paths.get_learned_file()
    if reset:
        # A running daemon notices at its next call.
        path.unlink(missing_ok=True)
        remove_temporary_files(path)
        print_line("Routing has forgotten what it learned from use.")
    elif path.exists():
        print_line(f"What routing has learned from use is in {path}. `jetd learn --reset` forgets it.")
    else:
        print_line("Routing has learned nothing from use yet.")
