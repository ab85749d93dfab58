"""`jetd prune`."""

from typing import Any

import click

from jetd.cli.connect import connect_client
from jetd.cli.flags import json_lines_flag, private_flag
from jetd.cli.streams import parse_request, read_input, respond_to_lines, select_options
from jetd.cli.terminal import print_json
from jetd.client import to_json
from jetd.client.options import PruneOptions, ReadResultOptions
from jetd.v1 import jetd_pb2 as pb


@click.command()
@json_lines_flag
@private_flag
def prune(as_lines: bool, private: bool) -> None:
    """Keep the parts of a large result that a query needs.

    Reads {"query", "text" or "json", "max_chars"} from standard input, or {"result_id", "query" or "offset"} to read
    more of an earlier result.
    """
    request = None if as_lines else parse_request(read_input())
    with connect_client() as client:

        def send_request(request: dict[str, Any]) -> pb.PruneResponse | pb.ReadResultResponse:
            content = {key: request[key] for key in ("text", "json") if key in request}
            query = request.get("query", "")
            if "result_id" in request and not content:
                options = select_options(request, ReadResultOptions)
                return client.read_result(request["result_id"], query, request.get("offset"), **options)
            return client.prune(
                query, **content, **select_options(request | {"private": True} if private else request, PruneOptions)
            )

        if request is None:
            respond_to_lines(send_request)
        else:
            print_json(to_json(send_request(request)))
