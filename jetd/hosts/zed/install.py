"""Install jetd into Zed."""

import sys
from pathlib import Path

from jetd.install.editor import Editor
from jetd.install.server_entry import ServerFormat


class ZedInstaller(Editor):
    host = program = moved_directory = "zed"
    default_directory = ".config/zed"
    # Zed ignores XDG_CONFIG_HOME on macOS.
    variable = "" if sys.platform == "darwin" else "XDG_CONFIG_HOME"
    server_format = ServerFormat("context_servers", uses_enabled=True, variable_template="")

    @property
    def skills_parent(self) -> Path:
        return Path.home() / ".agents"

    @property
    def server_settings_file(self) -> Path:
        return self.directory / "settings.json"


INSTALLER = ZedInstaller()
