"""The hook format of Gemini CLI."""

import contextlib
import re
from collections.abc import Mapping
from itertools import pairwise
from types import MappingProxyType
from typing import Any

from jetd.hooks.protocol import ErrorReplacingHookProtocol, Event, get_string

_SHELLS = ("sh", "bash", "dash", "zsh")


class GeminiHookProtocol(ErrorReplacingHookProtocol):
    host = "gemini"
    event_matchers = MappingProxyType(
        {
            "SessionStart": "",
            "BeforeAgent": "",
            "AfterTool": "web_fetch|google_web_search|mcp_.*|read_mcp_resource|list_mcp_resources|activate_skill",
        }
    )
    decision = "deny"
    max_context_bytes = 16_000
    max_result_chars = 40_000
    web_tools = ("web_fetch", "google_web_search")
    jetd_tool_prefix = "mcp_jetd_"
    skill_tool = "activate_skill"
    # PreCompress fires before every request, whether or not anything is compressed.
    compaction_mark = b"<state_snapshot>"
    skill_read_pattern = re.compile(
        rb'"name":"read_file","args":\{"file_path":"[^"]*/([^"/]{1,200})/SKILL\.md"\},"result":'
        rb'\[\{"functionResponse":\{[^{}]{0,300}\{"output"'
    )

    def get_result(self, payload: Mapping[str, Any]) -> Any:
        response = super().get_result(payload)
        return response.get("llmContent") if isinstance(response, dict) else response

    def get_server(self, event: Event) -> str:
        return get_string(event.payload.get("mcp_context"), "server_name")

    def auto_approves(self, event: Event) -> bool:
        # Neither the payload nor the environment has the approval mode.
        arguments = _read_host_arguments(event.environment.get("PPID", ""))
        has_flag = not {"--yolo", "-y", "--approval-mode=yolo"}.isdisjoint(arguments)
        return has_flag or ("--approval-mode", "yolo") in pairwise(arguments)

    def is_jetd_tool(self, event: Event) -> bool:
        # The name alone would also match the tool `tool` of a server `jetd_call`.
        return super().is_jetd_tool(event) and self.get_server(event) in ("", "jetd")

    def has_failed(self, event: Event) -> bool:
        response = event.payload.get("tool_response")
        return isinstance(response, dict) and bool(response.get("error"))


def _read_host_arguments(parent_pid: str) -> list[str]:
    """Return the argv of the hook's nearest ancestor that is not a shell."""
    import psutil

    with contextlib.suppress(ValueError, psutil.Error):
        process: psutil.Process | None = psutil.Process(int(parent_pid))
        while process and process.name() in _SHELLS:
            process = process.parent()
        return process.cmdline() if process else []
    return []


HOOK_PROTOCOL = GeminiHookProtocol()
