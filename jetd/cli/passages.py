"""`jetd filter`, which is also `jev rerank`, and `jetd screen`."""

import contextlib
import json
from collections.abc import Callable
from typing import Any

import click

from jetd.cli.connect import connect_client
from jetd.cli.flags import json_lines_flag, private_flag
from jetd.cli.streams import parse_request, read_input, respond_to_lines, select_options
from jetd.cli.terminal import print_json
from jetd.client import BadInput, to_json
from jetd.client.blocking import screen_request
from jetd.client.options import FilterOptions, ScreenOptions
from jetd.limits import TOO_DEEP
from jetd.v1 import jetd_pb2 as pb


def _build_options(request: dict[str, Any], kind: type, private: bool) -> dict[str, Any]:
    return select_options(request | {"private": True} if private else request, kind)


@click.command()
@json_lines_flag
@private_flag
def filter_passages(as_lines: bool, private: bool) -> None:
    """Keep the passages worth reading. Reads {"query", "candidates", "top_k"} from standard input."""
    request = None if as_lines else parse_request(read_input())
    with connect_client() as client:

        def send_request(request: dict[str, Any]) -> pb.FilterResponse:
            query, candidates = request.get("query"), request.get("candidates")
            return client.filter(query, candidates, **_build_options(request, FilterOptions, private))  # type: ignore[arg-type]

        if request is None:
            respond_to_lines(send_request)
        else:
            print_json(to_json(send_request(request)))


@click.command()
@json_lines_flag
@click.option("--local", is_flag=True, help="Use the patterns alone, with no daemon.")
@private_flag
def screen(as_lines: bool, local: bool, private: bool) -> None:
    """Withhold text that tries to steer the agent. Reads plain text or a JSON tool result from standard input."""
    request = None if as_lines else _parse_screen_input(read_input())
    with contextlib.ExitStack() as stack:
        send: Callable[..., pb.ScreenResponse] = (
            _screen_locally if local else stack.enter_context(connect_client()).screen
        )

        def send_request(request: dict[str, Any]) -> pb.ScreenResponse:
            content = {key: request[key] for key in ("text", "json") if key in request}
            return send(**content, **_build_options(request, ScreenOptions, private))

        if request is None:
            respond_to_lines(send_request)
        else:
            print_json(to_json(send_request(request)))


def _parse_screen_input(content: str) -> dict[str, Any]:
    if content.lstrip().startswith(("{", "[")):
        try:
            return {"json": json.loads(content)}
        except RecursionError:
            raise BadInput(TOO_DEEP) from None
        except ValueError:
            pass
    return {"text": content}


def _screen_locally(**fields: Any) -> pb.ScreenResponse:
    from jetd.screen.response import respond_locally

    return respond_locally(screen_request(**fields), "--local was given")
