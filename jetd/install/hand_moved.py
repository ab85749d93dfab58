"""Return the servers of a user's own `--servers` file to the editor's settings, in the editor's format."""

import os
import re
from pathlib import Path
from typing import Any

from jetd.install.command import get_jetd_arguments
from jetd.install.entries import MISSING, SettingsFiles, get_value
from jetd.install.moved_servers import restrict_mode
from jetd.install.plan import Plan
from jetd.install.server_entry import JetdServer, ServerFormat, get_argv, split_servers_files
from jetd.mcp.config import read_entries

VARIABLE = re.compile(r"\$\{(?:env:)?(?P<name>[A-Za-z_]\w*)(?P<default>:-[^}]*)?\}")
_URL_KEYS = ("url", "httpUrl", "serverUrl")
# VS Code and Cursor define these themselves.
_EDITOR_VARIABLES = ("workspaceFolder", "workspaceFolderBasename", "userHome", "pathSeparator")


def expand_servers_path(argument: str) -> Path:
    return Path.home() / os.path.expandvars(argument).removeprefix("~/")


def list_own_servers_files(files: SettingsFiles, server: JetdServer, managed_file: Path) -> list[Path]:
    """Return the files, other than `managed_file`, that the `jetd` entry passes to `--servers`."""
    with files.edit(server.file) as file:
        names = split_servers_files(server.get_arguments(file) or [])[0]
    return [path for path in map(expand_servers_path, filter(None, names)) if path != managed_file]


def restore_hand_moved(plan: Plan, files: SettingsFiles, server: JetdServer, servers_file: Path) -> None:
    """Copy each entry of `servers_file`, which itself is the user's and stays."""
    if not servers_file.exists():
        plan.summary.append(f"No server is restored from {servers_file}, which does not exist.")
        return
    restored, conflicts, unexpanded = [], [], []
    with files.edit(server.file) as file:
        for name, entry in read_entries(servers_file).items():
            if not isinstance(entry, dict) or get_jetd_arguments(get_argv(entry), "mcp") is not None:
                continue
            converted = convert_entry(entry, server.server_format)
            keys = (server.server_format.table, name)
            if (current := get_value(file, keys)) is MISSING:
                file.add(keys, converted, last=(name,))
                restrict_mode(plan, server.file, servers_file)
                restored.append(name)
                if not server.server_format.variable_template and VARIABLE.search(str(converted)):
                    unexpanded.append(name)
            elif current not in (entry, converted):
                conflicts.append(name)
    for names, template in (
        (restored, "Copies {names} back from {file}."),
        (conflicts, "Leaves {names} in {file}: the editor has another server of that name."),
        (unexpanded, "Replace the variables in {names} with their values: the editor does not expand them."),
    ):
        plan.summary += [template.format(names=", ".join(names), file=servers_file)] if names else []


def convert_entry(entry: dict[str, Any], server_format: ServerFormat) -> dict[str, Any]:
    """Convert an entry in the standard `mcpServers` format. Keys that have no counterpart are kept."""
    if isinstance(entry.get("command"), list) or entry.get("type") == "remote":
        return entry
    fields = {key: value for key, value in entry.items() if value is not None}
    if url_key := next((key for key in _URL_KEYS if key in fields), None):
        if url_key not in server_format.url_keys:
            fields["url"] = fields.pop(url_key)
        fields = {**server_format.remote_fields, **fields}
    elif "command" in fields:
        if server_format.has_command_list:
            fields |= server_format.format_command([str(word) for word in (fields["command"], *fields.pop("args", ()))])
        fields = {**server_format.fixed_fields, **fields}
    if isinstance(environment := fields.pop("env", None), dict):
        fields[server_format.environment_key] = {name: str(value) for name, value in environment.items()}
    if server_format.uses_enabled and "disabled" in fields:
        fields["enabled"] = not fields.pop("disabled")
    return server_format.adapt_entry(_convert_variables(fields, server_format.variable_template))


def _convert_variables(value: Any, template: str) -> Any:
    def convert_reference(reference: re.Match[str]) -> str:
        if not template or reference["name"] in _EDITOR_VARIABLES:
            return reference[0]
        # Only the plain form has a syntax for a default.
        default = (reference["default"] or "") if template == "${%s}" else ""
        return template % (reference["name"] + default)

    if isinstance(value, dict):
        return {key: _convert_variables(member, template) for key, member in value.items()}
    if isinstance(value, list):
        return [_convert_variables(item, template) for item in value]
    return VARIABLE.sub(convert_reference, value) if isinstance(value, str) else value
