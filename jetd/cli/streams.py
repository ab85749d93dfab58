"""Reading requests from standard input and from files."""

import io
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from google.protobuf.message import Message

from jetd.cli.terminal import print_json
from jetd.errors import BadInput, JetdError
from jetd.limits import MAX_MESSAGE_BYTES
from jetd.messages import parse_json, to_json


def _decode(data: bytes, source: str, encoding: str) -> str:
    if len(data) > MAX_MESSAGE_BYTES:
        raise BadInput(f"{source} is over the limit of {MAX_MESSAGE_BYTES:,} bytes")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise BadInput(f"{source} is not UTF-8 (byte {error.start}); save it as UTF-8") from None


def _read_text(stream: BinaryIO, source: str) -> str:
    """Return the stream's text, in whichever encoding `json.loads` would take it to be."""
    data = stream.read(MAX_MESSAGE_BYTES + 1)
    return _decode(data, source, json.detect_encoding(data))


def read_input() -> str:
    return _read_text(sys.stdin.buffer, "the input")


def read_file(path: Path) -> str:
    with path.open("rb") as file:
        return _read_text(file, str(path))


def parse_request(text: str) -> dict[str, Any]:
    request = parse_json(text)
    if not isinstance(request, dict):
        raise BadInput("the request must be a JSON object")
    return request


def select_options(request: Mapping[str, Any], options: type) -> dict[str, Any]:
    """The keys of a request that are among a client method's options. The rest are ignored."""
    known = options.__annotations__.keys() - {"timeout"}
    return {key: value for key, value in request.items() if key in known and value is not None}


def respond_to_lines(send_request: Callable[[dict[str, Any]], Message]) -> None:
    """One response a line, flushed in order. A bad line gets an error, and the rest go on."""
    stream = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    for line in io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), "surrogateescape", "\n"):
        try:
            if (text := _decode(line.encode(errors="surrogateescape"), "the line", "utf-8-sig")).strip():
                print_json(to_json(send_request(parse_request(text))))
        except JetdError as error:
            print_json({"error": str(error)})
