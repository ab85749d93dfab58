"""The hook formats of Copilot CLI and of VS Code's own engine, which read the same hook files."""

import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from jetd.hooks.protocol import (
    JETD_TOOLS,
    SLASH_COMMAND,
    Event,
    HookProtocol,
    Outcome,
    drop_empty_fields,
    get_string,
    resolve_saved_file,
)

_SAVED_RESULT = re.compile(r"Output too large to read at once \([^)\n]*\)\. Saved to: (/[^\n]+)")
_SAVED_FILE_NAME = re.compile(r"\d+-copilot-tool-output-\w+\.\w+")
# Copilot CLI's interactive mode rewrites `/NAME` to one of these.
_CLI_INVOCATION = re.compile(r'(?:Use the skill tool to invoke|The user explicitly invoked) the "/?([^"\n]+)" skill')
# VS Code's own engine names these tools differently.
_VSCODE_TOOL_NAMES = {"read_file": "Read", **{f"mcp_jetd_{tool}": f"jetd-{tool}" for tool in JETD_TOOLS}}


class CopilotHookProtocol(HookProtocol):
    host = "copilot"
    event_matchers = MappingProxyType(
        dict.fromkeys(("SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "PreCompact"), "")
    )
    max_result_bytes = 20_480
    web_tools = ("WebFetch", "WebSearch", "web_fetch", "web_search", "fetch_webpage", "copilot_fetchWebPage")
    # An MCP tool is SERVER-TOOL in Copilot CLI, and mcp_SERVER_TOOL in VS Code.
    screened_tools = re.compile(rf"[^-]*-.*|mcp_.*|github_repo|github_text_search|{'|'.join(web_tools)}", re.DOTALL)
    jetd_tool_prefix = "jetd-"
    skill_tool = "skill"
    read_tool = "Read"
    home_variable = "COPILOT_HOME"

    def parse_event(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        tool = get_string(payload, "tool_name")
        return super().parse_event({**payload, "tool_name": _VSCODE_TOOL_NAMES.get(tool, tool)}, environment)

    def get_result(self, payload: Mapping[str, Any]) -> Any:
        return get_string(payload.get("tool_result"), "text_result_for_llm") or super().get_result(payload)

    def find_invoked_skills(self, event: Event) -> list[str]:
        # With `-p`, Copilot CLI passes `/NAME` to the model as it is.
        return (_CLI_INVOCATION if "COPILOT_CLI" in event.environment else SLASH_COMMAND).findall(event.prompt)

    def find_saved_result(self, event: Event) -> Path | None:
        if not (isinstance(event.result, str) and (match := _SAVED_RESULT.match(event.result))):
            return None
        file = resolve_saved_file(match[1], get_string(event.environment, "TMPDIR", "TMP", "TEMP") or "/tmp")
        return file if file and _SAVED_FILE_NAME.fullmatch(file.name) else None

    def can_replace(self, event: Event) -> bool:
        # Only Copilot CLI's engine sends this field.
        return "tool_result" in event.payload

    def format_reply(self, event: Event, outcome: Outcome) -> dict[str, Any]:
        if event.name == "PostToolUse" and not self.can_replace(event):
            return super().format_reply(event, outcome._replace(result=None))
        result = None if outcome.result is None else {"resultType": "success", "textResultForLlm": outcome.result}
        return drop_empty_fields(additionalContext=outcome.context, modifiedResult=result, systemMessage=outcome.notice)


HOOK_PROTOCOL = CopilotHookProtocol()
