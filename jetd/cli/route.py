"""`jetd route`."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import click

from jetd.cli.connect import connect_client
from jetd.cli.decision import show_decision
from jetd.cli.flags import (
    all_flag,
    host_option,
    json_flag,
    json_lines_flag,
    pool_option,
    private_flag,
    resolve_directory,
    skills_option,
    threshold_option,
)
from jetd.cli.streams import read_file, read_input, respond_to_lines, select_options
from jetd.cli.terminal import print_json, print_line
from jetd.client import BadInput, Client, JetdError, PreparedPool, to_json
from jetd.client.options import RouteOptions
from jetd.route.rows import parse_pool
from jetd.v1 import jetd_pb2 as pb


def build_pool_options(pool: Path | None, skills: tuple[Path, ...]) -> RouteOptions:
    """What --pool and --skills stand for. Either replaces the default skill directories."""
    options = RouteOptions(cwd=str(Path.cwd()))
    if pool is not None:
        text = read_file(pool)
        try:
            options["pool"] = PreparedPool(parse_pool(text))
        except BadInput as error:
            raise BadInput(f"{pool}: {error}") from None
    if pool or skills:
        options["skill_dirs"] = [str(resolve_directory(directory)) for directory in skills]
        options["discover_skills"] = False
    return options


@click.command()
@click.argument("task", required=False)
@pool_option
@skills_option
@host_option
@click.option("--strategy", help="route-first or plan-first.")
@threshold_option
@private_flag
@all_flag
@json_flag
@json_lines_flag
def route(
    task: str | None,
    pool: Path | None,
    directories: tuple[Path, ...],
    private: bool,
    every_score: bool,
    as_json: bool,
    as_lines: bool,
    **flags: Any,
) -> None:
    """Open the tools and skills that a task needs. With no TASK, it is read from standard input."""
    if as_lines and (as_json or task is not None):
        raise click.UsageError("--jsonl reads its tasks from standard input, and excludes --json")
    if task is None and not as_lines:
        if sys.stdin.isatty():
            raise BadInput("give a task, as an argument or on standard input")
        task = read_input()
    defaults = {**build_pool_options(pool, directories), **select_options(flags, RouteOptions)}

    with connect_client() as client:

        def send_request(request: dict[str, Any]) -> pb.RouteResponse:
            options = {
                **defaults,
                **select_options(request, RouteOptions),
                **({"private": True} if private else {}),
            }
            return client.route(request.get("task"), **options)  # type: ignore[arg-type]

        if as_lines:
            respond_to_lines(send_request)
            return
        response = send_request({"task": task})
        causes = {} if as_json else _fetch_causes(client, response)
    if as_json:
        print_json(to_json(response))
    elif response.tokens_total or response.scores or response.status != "ok":
        show_decision(response, causes, every_score=every_score)
    else:
        print_line("There are no tools or skills to choose from. Pass --pool FILE or --skills DIR.")


def _fetch_causes(client: Client, response: pb.RouteResponse) -> dict[str, str]:
    with contextlib.suppress(JetdError):
        if response.opened and response.scorer != "none":
            why = client.call(pb.WhyRequest(), pb.WhyResponse)
            if why.decision == response:
                return dict(why.causes)
    return {}
