"""`jetd models`."""

import shutil
from pathlib import Path

import click

from jetd.cli.flags import PATH
from jetd.cli.terminal import create_download_bars, print_line

models = click.Group("models", help="Manage the onboard models.")


@models.command("pull")
@click.option("--to", type=PATH, metavar="DIR", help="Also copy them here, for an offline machine's model_dir.")
def pull_models(to: Path | None) -> None:
    """Download every model that does not ship with jetd."""
    from jetd.scorers.onboard.catalog import MODELS
    from jetd.scorers.onboard.download import FILES, download

    if to is not None:
        to.mkdir(parents=True, exist_ok=True)
    for spec in MODELS.values():
        if spec.bundled:
            print_line(f"{spec.name} ships with jetd")
            continue
        with create_download_bars() as progress:
            bar = progress.add_task(f"Downloading {spec.name}", total=spec.download_mb * 1e6)
            directory = download(spec, lambda megabytes: progress.update(bar, completed=megabytes * 1e6))  # noqa: B023
        if to is not None:
            source, directory = directory, to / spec.name
            directory.mkdir(exist_ok=True)
            for name in FILES:
                shutil.copyfile(source / name, directory / name)
        print_line(f"{spec.name} ({spec.download_mb:.0f} MB) is in {directory}")
