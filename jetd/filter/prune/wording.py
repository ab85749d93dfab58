"""The omission markers and the read_result tool, as the agent sees them. This module imports nothing of jetd."""

import re
from typing import Any, NamedTuple

READ_RESULT_TOOL: dict[str, Any] = {
    "name": "read_result",
    "description": "Read text that jetd omitted from a tool result: the parts that match query, or from offset.",
    "inputSchema": {
        "type": "object",
        "properties": {"result_id": {"type": "string"}, "query": {"type": "string"}, "offset": {"type": "integer"}},
        "required": ["result_id"],
    },
}
# The key of the marker that stands for omitted members of a JSON object.
OMITTED_KEY = "jetd_omitted"
RESULT_EXPIRED = "jetd no longer holds this result. Call the tool that returned it again, if that is safe to repeat."

# A marker has no quotes or backslashes, so it is the same inside a JSON string at any depth.
_MARKER = re.compile(
    r"\[jetd omitted (?:(?P<items>\d{1,9}) items?, )?(?P<characters>\d{1,9}) chars; "
    r"(?:read_result\(result_id=(?P<result_id>\w{1,32}), offset=(?P<offset>\d{1,9})\)|call the tool again for them)\]"
)


class Omission(NamedTuple):
    """The content of one marker."""

    character_count: int
    # Empty when the original is not held.
    result_id: str = ""
    offset: int = 0
    # JSON items or members; 0 in text.
    item_count: int = 0


def format_marker(omission: Omission) -> str:
    count = omission.item_count
    items = f"{count} item{'s' if count > 1 else ''}, " if count else ""
    call = f"read_result(result_id={omission.result_id}, offset={omission.offset})"
    remedy = call if omission.result_id else "call the tool again for them"
    return f"[jetd omitted {items}{omission.character_count} chars; {remedy}]"


def find_omissions(text: str) -> list[Omission]:
    """Parse the markers in `text`, which may be JSON-encoded any number of times."""
    return [
        Omission(
            int(match["characters"]), match["result_id"] or "", int(match["offset"] or 0), int(match["items"] or 0)
        )
        for match in _MARKER.finditer(text)
    ]


def remove_markers(text: str) -> str:
    return _MARKER.sub("", text)
