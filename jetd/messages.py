"""Between JSON and the protobuf messages: lenient on the way in, always the same bytes on the way out."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from jetd.errors import BadInput
from jetd.limits import TOO_DEEP
from jetd.v1 import jetd_pb2 as pb

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_INT32_MAX = 2**31 - 1
_REQUIRED = {
    "RouteRequest": ("task",),
    "FilterRequest": ("query", "candidates"),
    "Candidate": ("id", "text"),
    "ReadResultRequest": ("result_id",),
}


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise BadInput(TOO_DEEP) from None
    except ValueError as error:
        raise BadInput(f"not valid JSON: {error}") from None


def dump_json(value: Any) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        raise BadInput(TOO_DEEP) from None
    except (TypeError, ValueError) as error:
        raise BadInput(f"not a JSON value: {error}") from None
    return text if text.isascii() else _LONE_SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", text)


def to_message[MessageType: Message](kind: type[MessageType], fields: Any, where: str = "") -> MessageType:
    """Build a message from a JSON object. Unknown keys and nulls are ignored, and numbers may stand for text."""
    if isinstance(fields, kind):
        return fields
    message = kind()
    _fill(message, fields, where)
    return message


@cache
def _index_fields(kind: Any) -> dict[str, Any]:
    """protobuf's own mapping is slower, and crashes when asked for a name that holds half an emoji."""
    return {field.name: field for field in kind.fields}


def _fill(message: Message, fields: Any, where: str) -> None:
    if not isinstance(fields, Mapping):
        raise BadInput(f"{where or 'the request'} must be a JSON object")
    prefix = f"{where}." if where else ""
    for name in _REQUIRED.get(message.DESCRIPTOR.name, ()):
        if fields.get(name) is None:
            raise BadInput(f"{prefix}{name} is missing")
    known = _index_fields(message.DESCRIPTOR)
    for name, value in fields.items():
        if value is None or name not in known:
            continue
        field = known[name]
        if not field.is_repeated and field.message_type is not None:
            getattr(message, name).CopyFrom(to_message(type(getattr(message, name)), value, prefix + name))
        elif not field.is_repeated:
            setattr(message, name, _parse_scalar(field, value, prefix + name))
        elif isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
            raise BadInput(f"{prefix}{name} must be a list")
        elif field.message_type is None:
            getattr(message, name).extend(_parse_scalar(field, item, f"each of {prefix}{name}") for item in value)
        else:
            items = getattr(message, name)
            for index, item in enumerate(value):
                if isinstance(item, Message):
                    items.append(item)
                else:
                    _fill(items.add(), item, f"{prefix}{name}[{index}]")


def _parse_scalar(field: FieldDescriptor, value: Any, where: str) -> Any:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if field.type == field.TYPE_STRING:
        if not (is_number or isinstance(value, str)):
            raise BadInput(f"{where} must be a string")
        text = str(value)
        # JavaScript cuts emoji in half, and protobuf refuses the halves.
        return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)
    if field.type == field.TYPE_BOOL:
        if not isinstance(value, bool):
            raise BadInput(f"{where} must be true or false")
        return value
    try:
        number = float(value if is_number or isinstance(value, str) else "")
    except ValueError, OverflowError:
        raise BadInput(f"{where} must be a number") from None
    if field.type == field.TYPE_DOUBLE:
        return number
    if not number.is_integer():
        raise BadInput(f"{where} must be a whole number")
    if number < 0 and field.type != field.TYPE_INT32:
        raise BadInput(f"{where} must not be negative")
    return max(-_INT32_MAX, min(int(number), _INT32_MAX))


def to_json(message: Message) -> dict[str, Any]:
    """Lists and maps are always present, and unset optional fields are absent."""
    result: dict[str, Any] = {}
    field: Any
    for field in message.DESCRIPTOR.fields:
        if field.has_presence and not message.HasField(field.name):
            continue
        value = getattr(message, field.name)
        if isinstance(value, Mapping):
            result[field.name] = {key: _to_plain_value(value[key]) for key in sorted(value)}
        else:
            result[field.name] = (
                [_to_plain_value(item) for item in value] if field.is_repeated else _to_plain_value(value)
            )
    if isinstance(message, pb.RouteResponse):
        result["scores"] = dict(rank_scores(message))
    elif isinstance(message, pb.ScreenResponse | pb.PruneResponse) and "json" in result:
        result["json"] = json.loads(message.json)
    return result


def _to_plain_value(value: Any) -> Any:
    return to_json(value) if isinstance(value, Message) else value


def rank_scores(response: pb.RouteResponse) -> list[tuple[str, float]]:
    """Ids with their scores, best first."""
    return sorted(response.scores.items(), key=lambda item: (-item[1], item[0]))
