"""Install jetd into Claude Code."""

from pathlib import Path

from jetd.install.editor import Editor
from jetd.install.entries import Hooks, Setting
from jetd.install.server_entry import ServerFormat


class ClaudeInstaller(Editor):
    host = program = "claude"
    default_directory = ".claude"
    variable = "CLAUDE_CONFIG_DIR"
    server_format = ServerFormat(remote_fields={"type": "http"})

    @property
    def server_settings_file(self) -> Path:
        return (self.directory if self.environment.get(self.variable) else Path.home()) / ".claude.json"

    def list_hook_entries(self) -> list[Setting | Hooks]:
        return [Hooks(self.directory / "settings.json", self.build_hook_groups())]

    def list_trim_settings(self) -> list[Setting]:
        """Keep the names, so that the Skill tool still loads each skill."""
        return [Setting(self.directory / "settings.json", ("env", "SLASH_COMMAND_TOOL_CHAR_BUDGET"), "1")]


INSTALLER = ClaudeInstaller()
