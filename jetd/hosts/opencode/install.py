"""Install jetd into OpenCode."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from jetd import paths
from jetd.hosts.opencode.tool_rules import APPROVED_TOOLS, DECLARED_TOOLS, SETTINGS_FILES, OpenCodeToolRules
from jetd.hosts.tool_rules import Level
from jetd.install.command import build_command
from jetd.install.entries import Setting, SettingsFiles
from jetd.install.gateway_editor import GatewayEditor
from jetd.install.plan import Plan
from jetd.install.server_entry import ServerFormat
from jetd.screen.wording import UNCHECKED_NOTE

_INSTALLED_COMMAND = re.compile(r'= (\["/.*"hook", "opencode"\])')


def _adapt_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """Replace the transport's name, since OpenCode has one type for every remote transport."""
    return entry | {"type": "remote" if "url" in entry else "local"}


class OpenCodeInstaller(GatewayEditor):
    host = program = moved_directory = "opencode"
    default_directory = ".config/opencode"
    variable = "XDG_CONFIG_HOME"
    server_format = ServerFormat(
        "mcp",
        {"type": "local"},
        has_command_list=True,
        environment_key="environment",
        remote_fields={"type": "remote"},
        uses_enabled=True,
        variable_template="{env:%s}",
        adapt_entry=_adapt_entry,
    )
    other_variables = (
        *("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_DISABLE_CLAUDE_CODE"),
        *("OPENCODE_DISABLE_CLAUDE_CODE_SKILLS", "OPENCODE_DISABLE_EXTERNAL_SKILLS"),
    )
    tool_rules = OpenCodeToolRules
    default_timeout_ms = 30_000

    @property
    def server_settings_file(self) -> Path:
        """Prefer the file that has jetd's entries: OpenCode reads both, and the user may add the other later."""
        plain = self.directory / "opencode.json"
        present = [file for file in (plain, plain.with_suffix(".jsonc")) if file.is_file()]
        return max(present, key=lambda file: b'"jetd"' in file.read_bytes(), default=plain)

    @property
    def _plugin_file(self) -> Path:
        return self.directory / "plugins/jetd.js"

    def list_trim_settings(self) -> list[Setting]:
        """Precede the user's rules, since the last match wins. The built-in skill has no file to route, so it stays."""
        rules = {"customize-opencode": "allow", "*": "deny"}
        return [
            Setting(self.server_settings_file, ("permission", "skill", name), action, last=("skill",))
            for name, action in rules.items()
        ]

    def list_server_settings_files(self) -> list[Path]:
        others = (self.directory / name for name in (*SETTINGS_FILES, "config.json"))
        return list(dict.fromkeys([self.server_settings_file, *(file for file in others if file.is_file())]))

    def write_gateway_rules(
        self, plan: Plan, files: SettingsFiles, written: dict[str, Any], servers: Mapping[str, Any]
    ) -> dict[Path, object]:
        path = self.server_settings_file
        asks_by_default = bool(servers) and OpenCodeToolRules(None).decide_tool("", "", {}, {})[0].level == Level.ASK
        rules = [(DECLARED_TOOLS, "ask", bool(servers)), *((name, "allow", asks_by_default) for name in APPROVED_TOOLS)]
        with files.edit(path) as file:
            for name, action, is_needed in rules if servers else reversed(rules):
                setting = Setting(path, ("permission", name), action, last=(name,))
                if not is_needed:
                    # These names are jetd's, so they are removed even without a manifest.
                    written.setdefault(setting.name, action)
                # `permission` may be one action for every tool.
                with suppress(ValueError):
                    (setting.add if is_needed else setting.remove)(file, written)
            return {path: file.data}

    def build_own_files(self) -> dict[Path, str]:
        plugin = paths.get_bundled_path("adapters/opencode/jetd.js").read_text(encoding="utf-8")
        plugin = plugin.replace("JETD_UNCHECKED_NOTE", json.dumps(UNCHECKED_NOTE))
        return {self._plugin_file: plugin.replace("JETD_HOOK_COMMAND", json.dumps(build_command("hook", self.host)))}

    def list_commands(self) -> list[list[str]]:
        plugin = self._plugin_file.read_text(encoding="utf-8") if self._plugin_file.exists() else ""
        return [*map(json.loads, _INSTALLED_COMMAND.findall(plugin)), *super().list_commands()]


INSTALLER = OpenCodeInstaller()
