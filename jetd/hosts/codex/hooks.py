"""The hook format of Codex."""

import re
from types import MappingProxyType

from jetd.hooks.protocol import ErrorReplacingHookProtocol, Event, get_string


class CodexHookProtocol(ErrorReplacingHookProtocol):
    host = "codex"
    event_matchers = MappingProxyType(
        {"SessionStart": "", "UserPromptSubmit": "", "PostToolUse": "mcp__.*|read_mcp_resource|list_mcp_resource.*"}
    )
    decision = "block"
    # 10,000 tokens of four bytes.
    max_result_bytes = 40_000
    invocation_pattern = re.compile(r"\$([A-Za-z0-9_:-]+)")
    home_variable = "CODEX_HOME"
    # Codex loads a skill with a shell command, and records that command as a read.
    skill_read_pattern = re.compile(rb'\{"type":"read",[^{}]{0,2000}?"path":"[^"]*/([^"/]{1,200})/SKILL\.md"')

    def get_server(self, event: Event) -> str:
        return "" if event.tool.startswith("mcp__") else get_string(event.arguments, "server")


HOOK_PROTOCOL = CodexHookProtocol()
