"""Install jetd into Cursor."""

from pathlib import Path

from jetd.install.command import build_hook_command
from jetd.install.editor import Editor, get_event_matchers
from jetd.install.entries import Hooks, HooksVersion, Setting
from jetd.install.server_entry import ServerFormat


class CursorInstaller(Editor):
    host = program = "cursor"
    default_directory = ".cursor"
    server_format = ServerFormat(variable_template="${env:%s}")

    @property
    def server_settings_file(self) -> Path:
        return self.directory / "mcp.json"

    def list_hook_entries(self) -> list[Setting | Hooks]:
        file, item = self.directory / "hooks.json", {"command": build_hook_command(self.host)}
        return [HooksVersion(file, ("version",), 1), Hooks(file, dict.fromkeys(get_event_matchers(self.host), item))]


INSTALLER = CursorInstaller()
