"""Plan an editor's install from the hooks, server entry and settings that it declares."""

import os
import shlex
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from jetd.errors import BadInput
from jetd.files import format_state_file, read_state_file
from jetd.hosts import load_cost_model, load_hook_protocol
from jetd.install.command import build_hook_command
from jetd.install.entries import Hooks, Setting, SettingsFiles, get_value
from jetd.install.hand_moved import expand_servers_path, list_own_servers_files, restore_hand_moved
from jetd.install.manifest import InstallManifest
from jetd.install.plan import Plan, Step
from jetd.install.server_entry import NO_SKILLS_FLAG, JetdServer, ServerFormat, get_argv, split_servers_files
from jetd.install.trim import TrimDecision, decide_trim
from jetd.mcp.config import read_entries
from jetd.mcp.entries import list_variables
from jetd.skills.context import get_install_record_path, get_trim_record_path

HOOK_TIMEOUT_SECONDS = 15
SERVERS_FILE_NAME = "jetd-servers.json"


class Editor(ABC):
    host: str
    program: str
    # The editor's directory is `default_directory` under HOME, or `moved_directory` under the value of `variable`.
    default_directory: str
    variable = ""
    moved_directory = ""
    # Other variables that affect the editor's skills or rules, which the daemon reads from the install record.
    other_variables: tuple[str, ...] = ()
    server_format = ServerFormat()
    after_install = ""
    # The editor skips hooks until the user approves them, so the first prompt hook applies the trim.
    defers_trim = False

    def __init__(self, environment: Mapping[str, str] = os.environ, *, use_gateway: bool = True) -> None:
        self.environment = environment
        self.use_gateway = use_gateway

    @property
    def directory(self) -> Path:
        if moved := self.environment.get(self.variable):
            return Path(moved).expanduser().absolute() / self.moved_directory
        return Path.home() / self.default_directory

    @property
    def skills_parent(self) -> Path:
        return self.directory

    @property
    @abstractmethod
    def server_settings_file(self) -> Path:
        """Return the file that holds the editor's MCP servers."""

    @property
    def managed_servers_file(self) -> Path:
        """Return the file that holds the servers that jetd moved behind the gateway."""
        return self.directory / SERVERS_FILE_NAME

    @property
    def server(self) -> JetdServer:
        return JetdServer(self.server_settings_file, self.server_format, self.host)

    def list_hook_entries(self) -> list[Setting | Hooks]:
        return []

    def list_trim_settings(self) -> list[Setting]:
        """Return the settings that remove the editor's own skill list from each request."""
        return []

    def build_own_files(self) -> dict[Path, str]:
        """Return the files that only jetd writes."""
        return {}

    def list_bundled_skill_directories(self) -> list[Path]:
        """Return the directories of the program's built-in skills, which the trim also hides."""
        return []

    def build_hook_groups(self, timeout: int = HOOK_TIMEOUT_SECONDS) -> dict[str, dict[str, Any]]:
        """Return one item for each event of the host's hook protocol, in Claude Code's layout."""
        groups = {}
        for event, matcher in get_event_matchers(self.host).items():
            command = build_hook_command(self.host, reports_failure=event == "SessionStart")
            hooks = [{"type": "command", "command": command, "timeout": timeout}]
            groups[event] = {"matcher": matcher, "hooks": hooks} if matcher else {"hooks": hooks}
        return groups

    def is_detected(self) -> bool:
        return self.directory.is_dir() or shutil.which(self.program) is not None

    def plan_install(self, manifest: InstallManifest) -> Plan:
        files, written, plan = SettingsFiles(manifest), self._get_written_values(manifest), Plan()
        previous_commands = self._list_hook_commands(files)
        for entry in self.list_hook_entries():
            with files.edit(entry.file) as file:
                entry.add(file, written)
        # A changed command revokes the editor's approval of the hook.
        has_hook_run = manifest.facts.get("has_hook_run") and previous_commands == self._list_hook_commands(files)
        manifest.facts["has_hook_run"] = bool(has_hook_run)

        decision = decide_trim(self)
        manifest.facts["declined_trim"] = not decision.is_worthwhile
        trimmed = self._update_trim(files, written, is_enabled=decision.is_worthwhile)
        if decision.is_worthwhile and not trimmed:
            name = self.list_trim_settings()[-1].name
            decision = TrimDecision(False, f"The skill list is not trimmed, since your own settings decide {name}.")
        is_deferred = bool(trimmed) and self.defers_trim and not has_hook_run
        if is_deferred:
            trimmed = self._update_trim(files, written, is_enabled=False)
        plan.summary += [decision.summary + " It stays until a hook has run." * is_deferred] if decision.summary else []

        # The trim record comes first, so that a failed write leaves no trim without it.
        plan.files[get_trim_record_path(self.directory)] = format_state_file({"settings": trimmed}) if trimmed else None
        self.update_server(plan, files, written, serves_skills=decision.is_worthwhile)
        with files.edit(self.server.file) as file:
            has_server = self.server.get_arguments(file) is not None
        plan.files |= files.get_texts() | self.build_own_files()
        plan.files[get_install_record_path(self.host)] = self._format_install_record(
            has_server=has_server, is_deferred=is_deferred
        )
        # The shipped skill is one more entry in a list that is not trimmed.
        self.update_skill(plan, manifest, is_needed=self._needs_all_tools(serves_skills=decision.is_worthwhile))
        self._register_servers_files(plan, files)
        plan.notes.append(self.after_install or f"Restart {self.program} to load jetd.")
        return plan

    def plan_deferred_trim(self, manifest: InstallManifest) -> Plan:
        """Plan the trim that `plan_install` deferred, and nothing else."""
        files, record = SettingsFiles(manifest), read_state_file(get_install_record_path(self.host))
        if not record.get("is_trim_deferred"):
            return Plan()
        trimmed = self._update_trim(files, self._get_written_values(manifest), is_enabled=True)
        manifest.facts["has_hook_run"] = True
        return Plan(
            files={
                get_trim_record_path(self.directory): format_state_file({"settings": trimmed}) if trimmed else None,
                **files.get_texts(),
                get_install_record_path(self.host): format_state_file(record | {"is_trim_deferred": False}),
            }
        )

    def plan_uninstall(self, manifest: InstallManifest) -> Plan:
        files, written, plan = SettingsFiles(manifest), self._get_written_values(manifest), Plan()
        own_servers_files = []
        with files.edit(self.server.file) as file, suppress(ValueError):
            if self.server.is_own(file, written):
                own_servers_files = list_own_servers_files(files, self.server, self.managed_servers_file)
            self.server.remove(file, written)
        self.restore_moved_servers(plan, files, written)
        for path in own_servers_files:
            restore_hand_moved(plan, files, self.server, path)
        self._update_trim(files, written, is_enabled=False)
        for entry in reversed(self.list_hook_entries()):
            with files.edit(entry.file) as file, suppress(ValueError):
                entry.remove(file, written)
        own_files = [*self.build_own_files(), get_install_record_path(self.host), get_trim_record_path(self.directory)]
        plan.files |= files.get_texts() | dict.fromkeys(own_files)
        self.update_skill(plan, manifest, is_needed=False)
        self._register_servers_files(plan, files)
        return plan

    def update_skill(self, plan: Plan, manifest: InstallManifest, *, is_needed: bool) -> None:
        (plan.add_skill if is_needed else plan.remove_skill)(self.skills_parent, manifest)

    def _register_servers_files(self, plan: Plan, files: SettingsFiles) -> None:
        """Let the prompt hook offer the servers' tools before the gateway first starts, and stop when it is removed."""
        previous, current = (self._list_servers_files(one) for one in (SettingsFiles(files.manifest), files))
        if current != previous:
            from jetd.mcp.cache import register_servers_files

            register = partial(register_servers_files, self.host, current)
            plan.steps.append(Step("tell the prompt hook which servers are behind the gateway", register))

    def _list_servers_files(self, files: SettingsFiles) -> list[Path]:
        with files.edit(self.server.file) as file, suppress(ValueError):
            return list(map(expand_servers_path, split_servers_files(self.server.get_arguments(file) or [])[0]))
        return []

    def list_commands(self) -> list[list[str]]:
        """Return the argv of each jetd hook and server in the editor's settings."""
        files = SettingsFiles(InstallManifest(self.host))
        with files.edit(self.server.file) as file:
            commands = [shlex.split(command) for command in self._list_hook_commands(files)]
            if self.server.get_arguments(file) is not None:
                commands.append(get_argv(get_value(file, self.server.keys)))
        return commands

    def _list_hook_commands(self, files: SettingsFiles) -> list[str]:
        commands = []
        for entry in self.list_hook_entries():
            if isinstance(entry, Hooks):
                with files.edit(entry.file) as file:
                    commands += entry.list_commands(file)
        return commands

    def _update_trim(self, files: SettingsFiles, written: dict[str, Any], *, is_enabled: bool) -> list[str]:
        """Add or remove the trim, and return the names of the settings that are jetd's."""
        settings, trimmed = self.list_trim_settings(), []
        for setting in settings if is_enabled else reversed(settings):
            # A value of the user's at these keys prevents the trim.
            with files.edit(setting.file) as file, suppress(ValueError):
                (setting.add if is_enabled else setting.remove)(file, written)
                if setting.is_own(file, written):
                    trimmed.append(setting.name)
        if is_enabled and settings and settings[-1].name not in trimmed:
            return self._update_trim(files, written, is_enabled=False)
        return trimmed

    def can_reach_server(self) -> bool:
        """Return whether the editor's rules let the agent use jetd's tools."""
        return True

    def _needs_all_tools(self, *, serves_skills: bool) -> bool:
        """Return whether jetd's tools are needed, or cost almost nothing. Without hooks they are jetd's only entry."""
        return serves_skills or load_cost_model(self.host).defers_tools or not load_hook_protocol(self.host)

    def update_server(self, plan: Plan, files: SettingsFiles, written: dict[str, Any], *, serves_skills: bool) -> None:
        self.write_server(files, written, serves_skills=serves_skills, moved={}, fields={})

    def write_server(
        self,
        files: SettingsFiles,
        written: dict[str, Any],
        *,
        serves_skills: bool,
        moved: Mapping[str, Any],
        fields: Mapping[str, Any],
    ) -> None:
        """Write the `jetd` entry in front of the `moved` servers, or remove it where it would list no tool."""
        has_all_tools = self._needs_all_tools(serves_skills=serves_skills)
        arguments = [] if has_all_tools else [NO_SKILLS_FLAG]
        arguments += ["--servers", str(self.managed_servers_file)] if moved else []
        entries = list(moved.values())
        for path in list_own_servers_files(files, self.server, self.managed_servers_file):
            # The gateway reports an unusable file.
            with suppress(BadInput):
                entries += read_entries(path).values()
        if variables := list(dict.fromkeys(name for entry in entries for name in list_variables(entry, self.host))):
            fields = {**fields, **self.server_format.forward_variables(variables)}
        # A hook that prunes results needs the read_result tool.
        prunes = (protocol := load_hook_protocol(self.host)) and not protocol.replaces_with_error
        with files.edit(self.server.file) as file:
            if has_all_tools or moved or prunes or self.server.is_customized(file, self.managed_servers_file):
                self.server.write(file, written, self.managed_servers_file, arguments, fields)
            else:
                self.server.remove(file, written)

    def restore_moved_servers(self, plan: Plan, files: SettingsFiles, written: dict[str, Any]) -> None:
        """Return the servers that the install moved, after the `jetd` entry has been removed."""
        return

    def _get_written_values(self, manifest: InstallManifest) -> dict[str, Any]:
        """Return the values that jetd wrote, by dotted name. The trim's are known even without a manifest."""
        written: dict[str, Any] = manifest.facts.setdefault("written", {})
        trimmed = read_state_file(get_trim_record_path(self.directory)).get("settings", ())
        for setting in self.list_trim_settings():
            if setting.name in trimmed:
                written.setdefault(setting.name, setting.value)
        return written

    def _format_install_record(self, *, has_server: bool, is_deferred: bool) -> str:
        variables = {name: value for name in self.other_variables if (value := self.environment.get(name))}
        if moved := self.environment.get(self.variable):
            variables[self.variable] = str(Path(moved).expanduser().absolute())
        return format_state_file(
            {
                "variables": variables,
                "folders": list(map(str, self.list_bundled_skill_directories())),
                "has_server": has_server,
                "is_trim_deferred": is_deferred,
            }
        )


def get_event_matchers(host: str) -> Mapping[str, str]:
    protocol = load_hook_protocol(host)
    return protocol.event_matchers if protocol else {}
