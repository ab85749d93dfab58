"""Split a result into the parts that can be shortened and an envelope that must keep its shape."""

import contextlib
import itertools
import json
import re
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from jetd.errors import BadInput
from jetd.filter.prune.outline import is_valid_json
from jetd.limits import MAX_TEXT_CHARS, check_limit
from jetd.messages import dump_json, parse_json
from jetd.screen import wording as screen_wording
from jetd.v1 import jetd_pb2 as pb

# Parts are joined by this in the original that read_result pages through.
PART_SEPARATOR = "\n\n"

_BLOCK_TYPES = ("text", "image", "audio", "resource", "resource_link")
_PAYLOAD_KEYS = ("data", "blob")
_MIN_PART_CHARS = 500
# With more blocks than this, adjacent text blocks are joined, because each would need a marker of its own.
_MAX_SEPARATE_BLOCKS = 16
_MAX_ENVELOPE_DEPTH = 20


class Part(NamedTuple):
    text: str
    # The part is a JSON value, not the content of a string.
    is_json: bool
    # The JSON Pointer of the part in its envelope.
    pointer: str | None = None


class Content:
    """The content of a PruneRequest. Raises BadInput if it is missing, invalid or too large."""

    def __init__(self, request: pb.PruneRequest) -> None:
        if not request.HasField("content"):
            raise BadInput("give either text or json")
        self.is_json = request.HasField("json")
        self.source = request.json if self.is_json else request.text
        self.parts = [Part(self.source, self.is_json)]
        # The JSON text with a placeholder for each part and payload; None if the content is a single part.
        self.envelope: str | None = None
        # `source` with a placeholder for each payload.
        self.screenable = self.source
        self.is_mcp = self.is_forged = False
        self._prefix = secrets.token_hex(3)
        self._payloads: list[str] = []
        if self.is_json:
            if not is_valid_json(self.source):
                parse_json(self.source)
            if request.keep_shape or request.read_by_script or '"type"' in self.source:
                # An integer that is too long to convert leaves the content as plain JSON.
                with contextlib.suppress(ValueError):
                    self._open_envelope(json.loads(self.source), request.keep_shape or request.read_by_script)
        check_limit("characters to prune", len(self.screenable), MAX_TEXT_CHARS)

    @property
    def size(self) -> int:
        """The character count without payloads, and with each distinct part counted once."""
        return len(self.envelope or "") + sum(len(part.text) for part in self.parts)

    def assemble_output(self, texts: Sequence[str], envelope: str | None) -> str:
        """Return `envelope` with `texts` in place of the parts. Payloads remain placeholders."""
        if envelope is None:
            return texts[0]

        def substitute(match: re.Match[str]) -> str:
            text = texts[int(match[2])]
            return text if match[1] == "j" else dump_json(text)

        return re.sub(f'"{self._prefix}([sj])([0-9]+)"', substitute, envelope)

    def restore_payloads(self, output: str) -> str:
        if not self._payloads:
            return output
        return re.sub(f'"{self._prefix}p([0-9]+)"', lambda match: json.dumps(self._payloads[int(match[1])]), output)

    def append_summary(self, output: str, summary: dict[str, Any]) -> str:
        """Add Screen's summary to MCP content. Hosts show either the blocks or the structured content."""
        value = json.loads(output)
        _get_blocks(value).append({"type": "text", "text": dump_json({screen_wording.FIELD: summary})})
        if isinstance(value, dict) and isinstance(value.get("structuredContent"), dict):
            value["structuredContent"][screen_wording.FIELD] = summary
        return dump_json(value)

    def _open_envelope(self, value: Any, keep_shape: bool) -> None:
        blocks = _get_blocks(value)
        if not (blocks or keep_shape):
            return
        self.is_mcp = bool(blocks) and not keep_shape
        structured = value.get("structuredContent") if blocks and isinstance(value, dict) else None
        # Any server can forge Screen's summary.
        if self.is_mcp and isinstance(structured, dict):
            self.is_forged = structured.pop(screen_wording.FIELD, None) is not None
        value = self._extract_payloads(value, _MAX_ENVELOPE_DEPTH)
        if self._payloads or self.is_forged:
            self.screenable = dump_json(value)
        blocks = _get_blocks(value)
        if len(blocks) > _MAX_SEPARATE_BLOCKS and not keep_shape:
            blocks[:] = _join_text_blocks(blocks)
        indexes: dict[str, int] = {}
        self.parts = []
        if structured is not None:
            structured, value["structuredContent"] = value["structuredContent"], None
            value = self._extract_parts(value, "", indexes, _MAX_ENVELOPE_DEPTH)
            value["structuredContent"] = self._extract_structured_content(structured, indexes)
        else:
            value = self._extract_parts(value, "", indexes, _MAX_ENVELOPE_DEPTH)
        self.envelope = dump_json(value)

    def _extract_payloads(self, value: Any, depth: int) -> Any:
        """Replace the Base64 data of images, audio and files, which is neither screened nor counted."""
        if not (depth and isinstance(value, dict | list)):
            return value
        if isinstance(value, list):
            return [self._extract_payloads(item, depth - 1) for item in value]
        members = {key: self._extract_payloads(item, depth - 1) for key, item in value.items()}
        for key in _PAYLOAD_KEYS:
            data = members.get(key)
            if isinstance(data, str) and members.keys() & {"mimeType", "media_type", "blob"} and _is_base64(data):
                members[key] = f"{self._prefix}p{len(self._payloads)}"
                self._payloads.append(data)
        return members

    def _extract_parts(self, value: Any, pointer: str, indexes: dict[str, int], depth: int) -> Any:
        """Replace each long string. Equal strings share one part."""
        if isinstance(value, str) and len(value) >= _MIN_PART_CHARS:
            if value not in indexes:
                indexes[value] = len(self.parts)
                self.parts.append(Part(re.sub("[\ud800-\udfff]", "\ufffd", value), False, pointer))
            return f"{self._prefix}s{indexes[value]}"
        if depth and isinstance(value, list):
            return [self._extract_parts(item, f"{pointer}/{at}", indexes, depth - 1) for at, item in enumerate(value)]
        if depth and isinstance(value, dict):
            steps = (dump_json(key)[1:-1].replace("~", "~0").replace("/", "~1") for key in value)
            return {
                key: self._extract_parts(item, f"{pointer}/{step}", indexes, depth - 1)
                for step, (key, item) in zip(steps, value.items(), strict=True)
            }
        return value

    def _extract_structured_content(self, value: Any, indexes: dict[str, int]) -> Any:
        """Share the part of a text block that holds the same data, as most servers send it twice."""
        if isinstance(value, dict) and any(isinstance(item, str) and item in indexes for item in value.values()):
            return self._extract_parts(value, "/structuredContent", indexes, 1)
        for text, index in indexes.items():
            with contextlib.suppress(ValueError, RecursionError):
                parsed = json.loads(text)
                if isinstance(parsed, dict | list) and value in (parsed, {"result": parsed}):
                    return f"{self._prefix}j{index}" if value == parsed else {"result": f"{self._prefix}j{index}"}
        if not isinstance(value, dict | list) or len(text := dump_json(value)) < _MIN_PART_CHARS:
            return value
        self.parts.append(Part(text, True, "/structuredContent"))
        return f"{self._prefix}j{len(self.parts) - 1}"


def _is_base64(text: str) -> bool:
    return len(text) >= _MIN_PART_CHARS and text.isascii() and " " not in text and text.count("\n") * 50 < len(text)


def _get_blocks(value: Any) -> list[dict[str, Any]]:
    """Return the MCP content blocks of a block list or a tool result, or an empty list."""
    blocks = value.get("content") if isinstance(value, dict) else value
    if isinstance(blocks, list) and all(isinstance(one, dict) and one.get("type") in _BLOCK_TYPES for one in blocks):
        return blocks
    return []


def _join_text_blocks(blocks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    joined: list[dict[str, Any]] = []
    for is_text, group in itertools.groupby(blocks, lambda block: isinstance(block.get("text"), str)):
        run = list(group)
        joined += [{"type": "text", "text": PART_SEPARATOR.join(block["text"] for block in run)}] if is_text else run
    return joined
