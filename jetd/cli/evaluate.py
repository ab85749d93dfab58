"""`jetd eval`."""

from pathlib import Path

import click

from jetd.cli.connect import connect_client
from jetd.cli.flags import (
    PATH,
    host_option,
    json_flag,
    pool_option,
    private_flag,
    skills_option,
    threshold_option,
)
from jetd.cli.route import build_pool_options
from jetd.cli.streams import read_file
from jetd.cli.terminal import print_json, print_line, print_table, warn
from jetd.errors import BadInput
from jetd.route.evaluation import Outcome, parse_cases, summarise

_LABELS = {
    "cases": "Prompts",
    "recall_at_5": "Needed, among the best 5 scores",
    "opened": "Needed, and opened",
    "opened_or_suggested": "Needed, and opened or suggested",
    "quiet": "Needing nothing, with no score above the threshold",
    "mean_opened": "Opened per prompt",
    "mean_suggested": "Suggested per prompt",
}
_SHOWN_MISTAKES = 20
_SHOWN_TASK_CHARS = 60


@click.command()
@click.argument("file", type=PATH)
@pool_option
@skills_option
@host_option
@threshold_option
@private_flag
@json_flag
def evaluate(
    file: Path,
    pool: Path | None,
    directories: tuple[Path, ...],
    host: str | None,
    threshold: float | None,
    private: bool,
    as_json: bool,
) -> None:
    """Score routing on your own labelled prompts.

    FILE is JSON Lines such as {"task": "fix the login", "needed": ["login-debug"]}. `needed` holds names or
    ids, "a|b" means that either is right, and an empty list means that nothing is needed.
    """
    try:
        cases = parse_cases(read_file(file))
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from None
    options = build_pool_options(pool, directories)
    options.update({"host": host or "", "threshold": threshold, "private": private, "strategy": "route-first"})
    with connect_client() as client:
        outcomes = [Outcome(case, client.route(case.task, **options)) for case in cases]
    if reason := next((one.response.reason for one in outcomes if one.response.status != "ok"), None):
        warn(f"some responses were degraded: {reason}")

    summary = summarise(outcomes)
    mistakes = [
        {"task": one.case.task, "missed": one.missed, "unwanted": one.unexpected}
        for one in outcomes
        if one.missed or one.unexpected
    ]
    if as_json:
        print_json({**summary, "mistakes": mistakes})
        return
    print_table((), [(_LABELS[key], f"{value:.3g}" if key != "cases" else value) for key, value in summary.items()])
    if mistakes:
        print_line("")
        rows = [
            (str(one["task"])[:_SHOWN_TASK_CHARS], ", ".join(one["missed"]), ", ".join(one["unwanted"]))
            for one in mistakes[:_SHOWN_MISTAKES]
        ]
        print_table(("Prompt", "Missed", "Opened for nothing"), rows)
    if len(mistakes) > _SHOWN_MISTAKES:
        print_line(f"--json lists all {len(mistakes)}.")
