"""The hook format of Cursor."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from jetd.files import write_state_file
from jetd.hooks.protocol import (
    SLASH_COMMAND,
    Event,
    HookProtocol,
    Outcome,
    convert_to_text,
    drop_empty_fields,
    get_string,
)
from jetd.hooks.replies import parse_lenient_json
from jetd.hooks.session_state import get_state_file


class CursorHookProtocol(HookProtocol):
    host = "cursor"
    event_matchers = MappingProxyType(
        dict.fromkeys(
            (
                "sessionStart",
                "beforeSubmitPrompt",
                "afterMCPExecution",
                "postToolUse",
                "postToolUseFailure",
                "preCompact",
            ),
            "",
        )
    )
    web_tools = ("WebFetch", "WebSearch", "Fetch")
    screened_tools = re.compile(rf"MCP:.*|FetchMcpResource|ListMcpResources|{'|'.join(web_tools)}", re.DOTALL)
    # Cursor omits the server's name.
    jetd_tool_prefix = "MCP:"
    read_tool = "Read"
    invocation_pattern = SLASH_COMMAND

    def parse_event(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        # Only this event, which precedes postToolUse, tells jetd's load_skill from that of another server.
        is_loader = payload.get("hook_event_name") == "afterMCPExecution" and payload.get("tool_name") == "load_skill"
        if is_loader and get_string(payload, "mcp_server_name") not in ("", "jetd", "user-jetd"):
            with contextlib.suppress(OSError):
                write_state_file(_get_foreign_call_file(payload), {})
        return super().parse_event(payload, environment)

    def get_cwd(self, payload: Mapping[str, Any]) -> str:
        match payload.get("workspace_roots"):
            case [str(root), *_]:
                return root
        return super().get_cwd(payload)

    def get_result(self, payload: Mapping[str, Any]) -> Any:
        output = payload.get("tool_output", payload.get("error_message"))
        try:
            return parse_lenient_json(output) if isinstance(output, str) else output
        except ValueError, RecursionError:
            return output

    def is_jetd_tool(self, event: Event) -> bool:
        # Other servers have tools with names such as call_tool, and screening a result twice does no harm.
        return event.tool == "MCP:load_skill" and not _get_foreign_call_file(event.payload).exists()

    def can_replace(self, event: Event) -> bool:
        return event.name == "postToolUse" and event.tool.startswith("MCP:")

    def can_prune(self, event: Event) -> bool:
        blocks = _get_blocks(event.result) or ()
        return super().can_prune(event) and all(isinstance(block, dict) and "text" in block for block in blocks)

    def can_notify(self, event: Event) -> bool:
        return event.kind == "prompt"

    def format_reply(self, event: Event, outcome: Outcome) -> dict[str, Any]:
        result = outcome.result
        if (blocks := _get_blocks(result)) is not None:
            # Cursor would send the model an image block as Base64 text.
            result = {**result, "content": [{"type": "text", "text": convert_to_text(block)} for block in blocks]}
        fields = drop_empty_fields(
            additional_context=outcome.context, updated_mcp_tool_output=result, user_message=outcome.notice
        )
        return {"continue": True, **fields} if event.kind == "prompt" else fields


def _get_foreign_call_file(payload: Mapping[str, Any]) -> Path:
    return get_state_file("cursor-call", get_string(payload, "tool_use_id"))


def _get_blocks(result: Any) -> list[Any] | None:
    return blocks if isinstance(result, dict) and isinstance(blocks := result.get("content"), list) else None


HOOK_PROTOCOL = CursorHookProtocol()
