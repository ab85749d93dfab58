"""Install into an editor that sends every tool's schema, moving its MCP servers behind the gateway."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jetd.hosts.tool_rules import ToolRules
from jetd.install.editor import Editor
from jetd.install.entries import MISSING, SettingsFiles, get_value
from jetd.install.gateway import ServerSelection, format_names, select_servers
from jetd.install.moved_servers import MovedServers
from jetd.install.plan import Plan


class GatewayEditor(Editor):
    tool_rules: type[ToolRules]
    # The editor's timeout for a call to a server that sets none.
    default_timeout_ms: int

    def list_server_settings_files(self) -> list[Path]:
        """Return the user-level files that may define servers."""
        return [self.server_settings_file]

    @abstractmethod
    def write_gateway_rules(
        self, plan: Plan, files: SettingsFiles, written: dict[str, Any], servers: Mapping[str, Any]
    ) -> dict[Path, object]:
        """Set the rules for the gateway's tools, or with no `servers`, remove them. Return the parsed files."""

    def can_reach_server(self) -> bool:
        return self.tool_rules(None).can_reach_gateway()

    def _open_moved_servers(self, files: SettingsFiles) -> MovedServers:
        table = self.server_format.table
        return MovedServers(files, table, self.list_server_settings_files(), self.managed_servers_file)

    def update_server(self, plan: Plan, files: SettingsFiles, written: dict[str, Any], *, serves_skills: bool) -> None:
        moved_servers = self._open_moved_servers(files)
        already_moved = moved_servers.read_moved_entries()
        entries, conflicts = moved_servers.list_candidates()
        with files.edit(self.server.file) as file:
            is_foreign = get_value(file, self.server.keys) is not MISSING and self.server.get_arguments(file) is None
        if is_foreign or not self.use_gateway:
            reason = "your jetd entry runs another program" if self.use_gateway else "--no-gateway"
            selection = ServerSelection(reasons=dict.fromkeys(entries, reason))
        else:
            selection = select_servers(
                entries,
                already_moved,
                self.tool_rules(None),
                lambda servers: self.tool_rules(None, self.write_gateway_rules(plan, files, written, servers)),
                self.directory,
                partial(self._estimate_overhead, serves_skills=serves_skills),
            )
        selection.reasons |= dict.fromkeys(conflicts, "it is defined in two files")
        plan.summary += selection.summarize(self.managed_servers_file)
        servers = selection.moved | {name: already_moved[name] for name in conflicts if name in already_moved}
        self.write_gateway_rules(plan, files, written, servers)
        self.write_server(files, written, serves_skills=serves_skills, moved=servers, fields=self._get_timeout(servers))
        moved_servers.move_entries(plan, servers)

    def _estimate_overhead(self, tool_names: Mapping[str, Sequence[str]], *, serves_skills: bool) -> int:
        from jetd.mcp.definitions import estimate_listing_tokens

        without_gateway = estimate_listing_tokens(self.host, None, serves_skills)
        return estimate_listing_tokens(self.host, tool_names, serves_skills) - without_gateway

    def _get_timeout(self, servers: Mapping[str, Any]) -> dict[str, Any]:
        timeouts = [entry.get("timeout") for entry in servers.values() if isinstance(entry, dict)]
        longest = max((timeout for timeout in timeouts if isinstance(timeout, int | float)), default=0)
        return {"timeout": longest} if longest > self.default_timeout_ms else {}

    def restore_moved_servers(self, plan: Plan, files: SettingsFiles, written: dict[str, Any]) -> None:
        self.write_gateway_rules(plan, files, written, {})
        restored, conflicts = self._open_moved_servers(files).restore_entries(plan)
        plan.summary += [f"Moves {format_names(restored)} back into the editor."] if restored else []
        if conflicts:
            names, file = format_names(conflicts), self.managed_servers_file
            plan.summary.append(f"Leaves {names} in {file}: the editor has another server of that name.")
