"""Options that several commands share."""

import os
from pathlib import Path

import click

from jetd.errors import BadInput

# Whether a file is there is for the command to say: that is bad input, where click would call it a bad flag.
PATH = click.Path(path_type=Path, readable=False)

json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
json_lines_flag = click.option(
    "--jsonl", "as_lines", is_flag=True, help="Read one request a line; print one response a line."
)
private_flag = click.option("--private", is_flag=True, help="Send nothing to a provider.")
all_flag = click.option("--all", "every_score", is_flag=True, help="Show the low scores too.")
host_option = click.option("--host", help="Use this host's skill directories.")
threshold_option = click.option("--threshold", type=float, help="A score above this opens.")
pool_option = click.option("--pool", type=PATH, metavar="FILE", help="Tools and skills, as JSON or JSON Lines.")
skills_option = click.option(
    "--skills",
    "directories",
    type=PATH,
    multiple=True,
    metavar="DIR",
    help="Skills, in place of the default directories. Repeatable.",
)


def resolve_directory(path: Path) -> Path:
    directory = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's own raises on an unknown user)
    if not directory.is_dir():
        raise BadInput(f"{directory} is not a directory")
    return directory
