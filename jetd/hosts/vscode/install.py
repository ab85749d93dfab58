"""Install jetd into VS Code."""

import sys
from pathlib import Path

from jetd.hosts.copilot.install import CopilotHookEditor
from jetd.install.server_entry import ServerFormat


class VSCodeInstaller(CopilotHookEditor):
    host = "vscode"
    program = "code"
    default_directory = "Library/Application Support/Code/User" if sys.platform == "darwin" else ".config/Code/User"
    variable = "" if sys.platform == "darwin" else "XDG_CONFIG_HOME"
    moved_directory = "Code/User"
    server_format = ServerFormat(
        "servers", {"type": "stdio"}, remote_fields={"type": "http"}, variable_template="${env:%s}"
    )
    after_install = "Restart VS Code to load jetd."

    @property
    def skills_parent(self) -> Path:
        return Path.home() / ".copilot"

    @property
    def server_settings_file(self) -> Path:
        return self.directory / "mcp.json"


INSTALLER = VSCodeInstaller()
