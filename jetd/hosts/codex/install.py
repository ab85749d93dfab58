"""Install jetd into Codex."""

from pathlib import Path
from typing import Any

from jetd.install.editor import Editor
from jetd.install.entries import Hooks, Setting
from jetd.install.hand_moved import VARIABLE
from jetd.install.server_entry import ServerFormat

_RENAMED_KEYS = {"headers": "http_headers", "includeTools": "enabled_tools", "excludeTools": "disabled_tools"}


def _adapt_entry(standard: dict[str, Any]) -> dict[str, Any]:
    """Replace references, which Codex does not expand, with the keys by which it names variables."""
    entry = {_RENAMED_KEYS.get(key, key): value for key, value in standard.items() if key != "type"}
    for name, value in list(entry.get("env", {}).items()):
        if (reference := VARIABLE.fullmatch(value)) and reference["name"] == name:
            entry.setdefault("env_vars", []).append(name)
            del entry["env"][name]
    for header, value in list(entry.get("http_headers", {}).items()):
        if reference := VARIABLE.fullmatch(str(value)):
            entry.setdefault("env_http_headers", {})[header] = reference["name"]
        elif header.lower() == "authorization" and (reference := VARIABLE.fullmatch(value.removeprefix("Bearer "))):
            entry["bearer_token_env_var"] = reference["name"]
        if reference:
            del entry["http_headers"][header]
    return {key: value for key, value in entry.items() if value != {}}


class CodexInstaller(Editor):
    host = program = "codex"
    default_directory = ".codex"
    variable = "CODEX_HOME"
    server_format = ServerFormat(
        "mcp_servers",
        uses_enabled=True,
        variable_template="",
        adapt_entry=_adapt_entry,
        # Codex gives a server only a short list of variables.
        forward_variables=lambda names: {"env_vars": list(names)},
    )
    after_install = "Start codex and approve jetd's hooks in /hooks. Until then it skips them."
    defers_trim = True

    @property
    def server_settings_file(self) -> Path:
        return self.directory / "config.toml"

    def list_hook_entries(self) -> list[Setting | Hooks]:
        return [Hooks(self.directory / "hooks.json", self.build_hook_groups())]

    def list_trim_settings(self) -> list[Setting]:
        return [Setting(self.server_settings_file, ("skills", "include_instructions"), False)]


INSTALLER = CodexInstaller()
