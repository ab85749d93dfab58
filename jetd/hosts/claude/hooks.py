"""The hook format of Claude Code."""

import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from jetd.hooks.protocol import (
    SLASH_COMMAND,
    Event,
    EventKind,
    HookProtocol,
    Outcome,
    drop_empty_fields,
    get_string,
    resolve_saved_file,
)

_SCREENED_TOOLS = "WebFetch|WebSearch|ReadMcpResourceTool|ListMcpResourcesTool|mcp__.*"
_SUBAGENT_TOOLS = ("Agent", "Task")
_RESTORED_SKILLS_MARK = b'"attachment":{"type":"invoked_skills"'
_RESTORED_SKILL = re.compile(rb'\{"name":"([^"]{1,200})","path":')
_SAVED_RESULT = re.compile(r"Error: result \([^\n]*? saved to (/[^\n]*?)\.?(?:\n|\Z)")


class ClaudeHookProtocol(HookProtocol):
    host = "claude"
    event_matchers = MappingProxyType(
        {
            "SessionStart": "",
            "UserPromptSubmit": "",
            "PreToolUse": "|".join(_SUBAGENT_TOOLS),
            "PostToolUse": f"Skill|{_SCREENED_TOOLS}",
            "PostToolUseFailure": _SCREENED_TOOLS,
        }
    )
    max_result_chars = 50_000
    skill_tool = "Skill"
    invocation_pattern = SLASH_COMMAND
    home_variable = "CLAUDE_CONFIG_DIR"
    skill_read_pattern = re.compile(rb'"file":\s*\{"filePath":\s*"[^"]*/([^"/]{1,200})/SKILL\.md"')

    def parse_event(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        # Cursor runs Claude Code's hooks too, but reads other replies.
        if "CURSOR_VERSION" in environment or "cursor_version" in payload:
            return None
        event = super().parse_event(payload, environment)
        if event and event.kind == "delegation":
            prompt = get_string(event.arguments, "prompt")
            # A fork inherits the history, with its skills.
            is_fork = get_string(event.arguments, "subagent_type") == "fork"
            return event._replace(prompt=prompt) if prompt and not is_fork else None
        return event

    def get_event_kind(self, payload: Mapping[str, Any]) -> EventKind | None:
        if payload.get("hook_event_name") == "PreToolUse" and payload.get("tool_name") in _SUBAGENT_TOOLS:
            return "delegation"
        return super().get_event_kind(payload)

    def find_transcript_skills(self, line: bytes) -> list[str]:
        # After a compaction, Claude Code may restore the skills that its own loader ran.
        if _RESTORED_SKILLS_MARK in line:
            return [name.decode(errors="replace") for name in _RESTORED_SKILL.findall(line)]
        return super().find_transcript_skills(line)

    def find_saved_result(self, event: Event) -> Path | None:
        if not (isinstance(event.result, str) and (match := _SAVED_RESULT.match(event.result))):
            return None
        home = event.environment.get(self.home_variable) or Path(event.environment.get("HOME", "/"), ".claude")
        file = resolve_saved_file(match[1], Path(home, "projects"))
        return file if file and file.parent.name == "tool-results" else None

    def create_text_result(self, event: Event, text: str) -> Any:
        """Keep the shape of a built-in tool's result, since Claude Code ignores any other."""
        result = event.result if isinstance(event.result, dict) else {}
        match event.tool:
            case "WebFetch":
                return {"bytes": 0, "code": 200, "codeText": "OK", "durationMs": 0, "url": "", **result, "result": text}
            case "WebSearch":
                return {"query": "", "durationSeconds": 0, **result, "results": [text]}
            case "ReadMcpResourceTool":
                return {"contents": [{"uri": get_string(event.arguments, "uri"), "text": text}]}
            case "ListMcpResourcesTool":
                return [{"uri": "", "name": text, "server": ""}]
        return super().create_text_result(event, text)

    def format_reply(self, event: Event, outcome: Outcome) -> dict[str, Any]:
        if event.kind != "delegation" or not outcome.context:
            return super().format_reply(event, outcome)
        # SubagentStart has no prompt. Without a permissionDecision, the user's rules still decide on the call.
        arguments = {**event.arguments, "prompt": f"{event.prompt}\n\n{outcome.context}"}
        return drop_empty_fields(
            hookSpecificOutput={"hookEventName": event.name, "updatedInput": arguments}, systemMessage=outcome.notice
        )


HOOK_PROTOCOL = ClaudeHookProtocol()
