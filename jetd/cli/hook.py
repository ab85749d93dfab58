"""`jetd hook`, as the help shows it. Hosts reach it without the argument parser."""

import click


@click.command()
@click.argument("host")
def hook(host: str) -> None:
    """Handle one hook event of an editor, from standard input. `jetd install` sets this up."""
    from jetd.hooks.main import main

    main([host])
