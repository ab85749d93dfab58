"""Install jetd into Gemini CLI."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from jetd.files import read_state_file
from jetd.hosts.gemini.tool_rules import POLICY_FILE, GeminiToolRules
from jetd.install.editor import HOOK_TIMEOUT_SECONDS
from jetd.install.entries import Hooks, Setting, SettingsFiles
from jetd.install.gateway_editor import GatewayEditor
from jetd.install.plan import Plan
from jetd.install.server_entry import ServerFormat
from jetd.mcp.variables import FORWARDED_PREFIX
from jetd.skills.context import get_install_record_path

_POLICY_HEADER = "# `jetd install` rewrites this file. It gives the gateway's tools the approvals of your servers.\n\n"


class GeminiInstaller(GatewayEditor):
    host = program = "gemini"
    default_directory = moved_directory = ".gemini"
    variable = "GEMINI_CLI_HOME"
    other_variables = ("GEMINI_CLI_SYSTEM_SETTINGS_PATH",)
    server_format = ServerFormat(
        url_keys=("url", "httpUrl"),
        # Gemini CLI removes secrets from the environment that a server inherits.
        forward_variables=lambda names: {"env": {FORWARDED_PREFIX + name: f"${name}" for name in names}},
    )
    tool_rules = GeminiToolRules
    default_timeout_ms = 600_000

    @property
    def server_settings_file(self) -> Path:
        return self.directory / "settings.json"

    def list_hook_entries(self) -> list[Setting | Hooks]:
        return [Hooks(self.server_settings_file, self.build_hook_groups(timeout=HOOK_TIMEOUT_SECONDS * 1000))]

    def list_trim_settings(self) -> list[Setting]:
        return [Setting(self.server_settings_file, ("skills", "enabled"), False)]

    def write_gateway_rules(
        self, plan: Plan, files: SettingsFiles, written: dict[str, Any], servers: Mapping[str, Any]
    ) -> dict[Path, object]:
        file, policy = self.directory / POLICY_FILE, GeminiToolRules(None).build_policy(servers) if servers else {}
        plan.files[file] = _POLICY_HEADER + tomlkit.dumps(policy) if policy else None
        return {file: policy}

    def list_bundled_skill_directories(self) -> list[Path]:
        if program := shutil.which(self.program):
            return [Path(program).resolve().with_name("builtin")]
        return list(map(Path, read_state_file(get_install_record_path(self.host)).get("folders", ())))


INSTALLER = GeminiInstaller()
