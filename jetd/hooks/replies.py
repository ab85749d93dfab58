"""Convert between a hook's bytes and its event and outcome, so that no content prevents a reply."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from jetd.errors import BadInput
from jetd.hooks.failures import withhold_result
from jetd.hooks.protocol import Event, HookProtocol, Outcome

# Python refuses to convert an integer of more than 4,300 digits.
_MAX_INTEGER_DIGITS = 4000
_IDENTIFYING_FIELD = re.compile(rb'"(hook_event_name|tool_name|tool_result)"\s*:\s*(?:"([\w.: -]{1,300})"|\{)')


def parse_lenient_json(text: str) -> Any:
    """Parse `text`, keeping as a string any number that could not be written back as JSON."""
    return json.loads(
        text,
        parse_int=lambda digits: int(digits) if len(digits) < _MAX_INTEGER_DIGITS else digits,
        parse_float=lambda digits: number if math.isfinite(number := float(digits)) else digits,
        parse_constant=str,
        strict=False,
    )


def read_event(protocol: HookProtocol, payload: bytes, environment: Mapping[str, str]) -> Event | None:
    """Return the event in `payload`; None if jetd does not handle it. Raises BadInput if it is no JSON object."""
    try:
        fields = parse_lenient_json(payload.decode(json.detect_encoding(payload), "replace"))
    except ValueError, RecursionError:
        # A result that is too deep or too large to parse must still be withheld.
        matches = reversed(_IDENTIFYING_FIELD.findall(payload))
        event = protocol.parse_event({name.decode(): value.decode() for name, value in matches}, environment)
        if event and event.kind == "result":
            return event._replace(is_unreadable=True)
        fields = None
    if not isinstance(fields, dict):
        raise BadInput("the hook's input is not a JSON object")
    return protocol.parse_event(fields, environment)


def encode_reply(protocol: HookProtocol, event: Event, outcome: Outcome) -> bytes:
    """Return the reply as one line of JSON, or nothing if the host should proceed unchanged."""
    try:
        reply = protocol.format_reply(event, outcome)
        # Some hosts reject a reply with an unpaired surrogate, and then use the raw result.
        return json.dumps(reply, ensure_ascii=False).encode(errors="replace") + b"\n" if reply else b""
    except RecursionError:
        event = event._replace(result=None)
        return encode_reply(protocol, event, withhold_result(protocol, event))
