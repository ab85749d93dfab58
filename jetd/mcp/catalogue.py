"""What one server offers, and which of its descriptions are screened. This module does not import the MCP SDK."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from jetd.mcp.config import ServerConfig
from jetd.messages import dump_json

_REFERENCE = re.compile(r'"\$(?:ref|dynamicRef)":"([^"]*)"')


@dataclass(frozen=True)
class Description:
    """Text from a server that the agent will read: a tool's definition, or the server's instructions."""

    content: dict[str, Any]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.content, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class ToolDefinition(Description):
    """`content` has the keys name, description, inputSchema and annotations."""

    @property
    def name(self) -> str:
        return str(self.content["name"])

    @property
    def is_read_only(self) -> bool:
        """Whether the server marks the tool read-only. A tool without the annotation may write."""
        return self.content["annotations"].get("readOnlyHint") is True

    @property
    def is_repeatable(self) -> bool | None:
        """Whether a second call is harmless; None if the server does not say."""
        annotations = self.content["annotations"]
        if self.is_read_only or annotations.get("idempotentHint"):
            return True
        return False if annotations.get("readOnlyHint") is False or annotations.get("destructiveHint") else None


@dataclass
class Catalogue:
    tools: dict[str, ToolDefinition] = field(default_factory=dict)
    instructions: Description | None = None
    # From the name of each invalid tool to the reason.
    skipped_tools: dict[str, str] = field(default_factory=dict)
    # The items of prompts/list, resources/list and resources/templates/list, by the key of each result.
    # A key is absent if the server lacks the capability. None until they are listed.
    items: dict[str, list[dict[str, Any]]] | None = None
    # By digest, each description that the detector has read: None if it is clean, else its screened content.
    screened: dict[str, dict[str, Any] | None] = field(default_factory=dict)

    def list_descriptions(self) -> list[Description]:
        return [*filter(None, [self.instructions]), *self.tools.values()]

    def get_screened_content(self, description: Description | None) -> dict[str, Any] | None:
        """Return the content that the agent may read; None if the detector has not read it."""
        if description is None or description.digest not in self.screened:
            return None
        return self.screened[description.digest] or description.content

    def to_json(self) -> dict[str, Any]:
        tools = [tool.content for tool in self.tools.values()]
        return vars(self) | {"tools": tools, "instructions": self.instructions and self.instructions.content}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Catalogue:
        tools = {content["name"]: ToolDefinition(content) for content in fields["tools"]}
        instructions = fields["instructions"] and Description(fields["instructions"])
        return cls(tools, instructions, fields["skipped_tools"], fields["items"], fields["screened"])


def compact_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Return `schema` without `$schema` and unreferenced `$defs`. Some servers repeat them all in each tool."""
    definitions = schema.get("$defs")
    compact = {key: value for key, value in schema.items() if key not in ("$schema", "$defs")}
    if not isinstance(definitions, dict):
        return compact
    used: dict[str, Any] = {}
    pending = [compact]
    while pending:
        for reference in _REFERENCE.findall(dump_json(pending.pop())):
            name = reference.removeprefix("#/$defs/").partition("/")[0]
            if name not in definitions:
                # An anchor, an escaped name or an outside reference may need any of them.
                return compact | {"$defs": definitions}
            if name not in used:
                used[name] = definitions[name]
                pending.append(definitions[name])
    return compact | ({"$defs": used} if used else {})


def create_pool_row(config: ServerConfig, name: str, content: dict[str, Any]) -> dict[str, str]:
    """Return a tool as a row of a Route pool. The row's name is bare, so `never_open` matches it with either name."""
    return {
        "id": config.qualify_name(name),
        "kind": "tool",
        "name": name,
        "description": content["description"],
        "schema": dump_json(compact_schema(content["inputSchema"])),
        "group": config.name,
    }
