"""The hook format of jetd's OpenCode plugin, which follows that of Claude Code."""

import re
from pathlib import Path

from jetd.hooks.protocol import Event, HookProtocol, get_string, resolve_saved_file

_SAVED_RESULT = re.compile(r"Full output saved to: (/[^\n]+)")
# OpenCode's notice of a saved result ends the text.
_MAX_NOTICE_CHARS = 2000


class OpenCodeHookProtocol(HookProtocol):
    host = "opencode"
    max_context_bytes = 16_000
    max_result_bytes = 51_200
    web_tools = ("webfetch", "websearch", "codesearch")
    jetd_tool_prefix = "jetd_"
    skill_tool = "skill"
    read_tool = "read"

    def find_invoked_skills(self, event: Event) -> list[str]:
        return [get_string(event.payload, "command")]

    def find_saved_result(self, event: Event) -> Path | None:
        if not (isinstance(event.result, str) and (files := _SAVED_RESULT.findall(event.result[-_MAX_NOTICE_CHARS:]))):
            return None
        environment = event.environment
        data_directory = environment.get("XDG_DATA_HOME") or Path(environment.get("HOME", "/"), ".local/share")
        return resolve_saved_file(files[-1], Path(data_directory, "opencode/tool-output"))


HOOK_PROTOCOL = OpenCodeHookProtocol()
