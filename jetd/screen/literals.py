"""The string literals of a JSON text and their offsets. Splicing at these offsets preserves every other byte."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from jetd.errors import BadInput
from jetd.limits import MAX_JSON_DEPTH, TOO_DEEP
from jetd.screen.views import Rewritten, View

_TOKEN = re.compile(r'[][{},"]')
_DECODER = json.JSONDecoder()
_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
_SURROGATE = re.compile("[\ud800-\udfff]")


class JsonPath(NamedTuple):
    """A member of an object or an array."""

    # None for a member of the outermost value.
    parent: JsonPath | None
    step: str | int


class Literal(NamedTuple):
    """A key or a string value. [start, end) of the JSON text excludes its quotes."""

    start: int
    end: int
    text: str
    # None for a string that is the whole document.
    json_path: JsonPath | None
    is_key: bool

    def view(self, source: View) -> View:
        raw = source.part(self.start, self.end)
        return raw if len(raw.text) == len(self.text) else Rewritten(self.text, raw, _ESCAPE, _unescape)


def find_literals(source: str) -> list[Literal]:
    """Return every key and string value. Raises BadInput unless `source` is JSON within MAX_JSON_DEPTH."""
    try:
        json.loads(source, parse_int=_discard_value, parse_float=_discard_value, object_pairs_hook=_discard_value)
    except RecursionError:
        raise BadInput(TOO_DEEP) from None
    except ValueError as error:
        raise BadInput(f"not valid JSON: {error}") from None
    return list(_iter_literals(source))


def _discard_value(value: object) -> None:
    """Skip conversion, which is slow or refused for very long numbers. Each call also allows a GIL switch."""


def _iter_literals(source: str) -> Iterator[Literal]:
    # The current member of each open object and array.
    json_paths: list[JsonPath | None] = [None]
    expects_key = False
    end = 0
    while token := _TOKEN.search(source, end):
        start, end = token.span()
        kind, json_path = source[start], json_paths[-1]
        if kind == '"':
            text, end = _read_string(source, start)
            if expects_key:
                json_path = json_paths[-1] = JsonPath(json_paths[-2], text)
            yield Literal(start + 1, end - 1, text, json_path, expects_key)
        elif kind in "[{":
            json_paths.append(JsonPath(json_path, 0 if kind == "[" else ""))
            if len(json_paths) > MAX_JSON_DEPTH + 1:
                raise BadInput(TOO_DEEP)
        elif kind in "]}":
            json_paths.pop()
        elif json_path and isinstance(json_path.step, int):
            json_paths[-1] = JsonPath(json_path.parent, json_path.step + 1)
            continue
        expects_key = kind in "{,"


def _read_string(source: str, start: int) -> tuple[str, int]:
    """Return the value and end offset of the string literal at `start`."""
    text, end = _DECODER.raw_decode(source, start)
    may_have_surrogates = len(text) != end - start - 2 and not text.isascii()
    # Neither protobuf nor a tokenizer accepts a lone surrogate.
    return _SURROGATE.sub("\ufffd", text) if may_have_surrogates else text, end


def _unescape(escape: re.Match[str]) -> str:
    return _read_string(f'"{escape[0]}"', 0)[0]


def remove_member(source: str, literals: list[Literal], name: str) -> str:
    """Return `source` without the top-level members called `name`."""
    keys = [key for key in literals if key.is_key and key.json_path and key.json_path.parent is None]
    if all(key.text != name for key in keys):
        return source
    bounds = [*(key.start - 1 for key in keys), source.rindex("}")]
    kept = (source[start:end] for key, (start, end) in zip(keys, pairwise(bounds), strict=True) if key.text != name)
    return source[: bounds[0]] + "".join(kept).rstrip().removesuffix(",") + source[bounds[-1] :]


def add_member(source: str, name: str, value: object) -> str:
    """Return the JSON object `source` with one more member at its end."""
    end = source.rindex("}")
    members = source[:end].rstrip()
    comma = "" if members.endswith("{") else ","
    return f"{members}{comma}{json.dumps(name)}:{json.dumps(value)}{source[end:]}"
