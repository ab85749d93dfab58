"""Install jetd into Copilot CLI, whose hook file VS Code reads too."""

import json
import shlex
import shutil
from pathlib import Path

from jetd.install.command import build_hook_command
from jetd.install.editor import Editor, get_event_matchers
from jetd.install.entries import Hooks, SettingsFiles
from jetd.install.manifest import InstallManifest
from jetd.install.plan import Plan
from jetd.install.server_entry import ServerFormat
from jetd.install.state import load_installed_editor

# Both programs run every file in the hooks directory, so they share one, with the first installed host of these.
_SHARING_HOSTS = ("copilot", "vscode")


class CopilotHookEditor(Editor):
    """An editor that reads `hooks/` and `skills/` in Copilot's directory."""

    @property
    def _hook_file(self) -> Path:
        return self.skills_parent / "hooks/jetd.json"

    def _find_other_host(self) -> str | None:
        """Return the other host, if it is installed and reads the same hook file."""
        other = next(host for host in _SHARING_HOSTS if host != self.host)
        editor = load_installed_editor(other)
        return other if editor and editor.skills_parent == self.skills_parent else None

    def build_own_files(self) -> dict[Path, str]:
        return {self._hook_file: _format_hook_file(_SHARING_HOSTS[0] if self._find_other_host() else self.host)}

    def plan_uninstall(self, manifest: InstallManifest) -> Plan:
        plan = super().plan_uninstall(manifest)
        if other := self._find_other_host():
            plan.files[self._hook_file] = _format_hook_file(other)
        return plan

    def update_skill(self, plan: Plan, manifest: InstallManifest, *, is_needed: bool) -> None:
        """Leave the shared copy to VS Code, which needs it, while that is installed."""
        if self._find_other_host() != "vscode":
            super().update_skill(plan, manifest, is_needed=is_needed)

    def plan_install(self, manifest: InstallManifest) -> Plan:
        if other := self._find_other_host():
            # Whichever host is uninstalled last removes the shared directories.
            manifest.adopt_created(InstallManifest(other), self.skills_parent)
        return super().plan_install(manifest)

    def list_commands(self) -> list[list[str]]:
        with SettingsFiles(InstallManifest(self.host)).edit(self._hook_file) as file:
            return [*map(shlex.split, Hooks(self._hook_file, {}).list_commands(file)), *super().list_commands()]


def _format_hook_file(host: str) -> str:
    item = {"type": "command", "command": build_hook_command(host)}
    return json.dumps({"hooks": {event: [item] for event in get_event_matchers(host)}}, indent=2) + "\n"


class CopilotInstaller(CopilotHookEditor):
    host = program = "copilot"
    default_directory = ".copilot"
    variable = "COPILOT_HOME"
    server_format = ServerFormat(
        fixed_fields={"type": "local", "tools": ["*"]}, remote_fields={"type": "http", "tools": ["*"]}
    )

    @property
    def server_settings_file(self) -> Path:
        return self.directory / "mcp-config.json"

    def is_detected(self) -> bool:
        """Look for the CLI's own files, since an install for VS Code creates the directory too."""
        has_files = any(
            (self.directory / name).exists() for name in ("config.json", "settings.json", "mcp-config.json")
        )
        return (
            has_files
            or shutil.which(self.program) is not None
            or (self.directory.is_dir() and not self._hook_file.exists())
        )


INSTALLER = CopilotInstaller()
