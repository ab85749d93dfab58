"""Add, repair and remove the `jetd` entry among an editor's MCP servers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jetd import paths
from jetd.environment import LOCATION_VARIABLES
from jetd.install.command import build_command, find_missing_program, get_jetd_arguments
from jetd.install.entries import MISSING, SettingsFile, get_value

SERVER_NAME = "jetd"
NO_SKILLS_FLAG = "--no-skills"
# Release 0.1.0 wrote these into the entry's environment.
_LEGACY_VARIABLES = (*LOCATION_VARIABLES, "HF_HOME", "HF_ENDPOINT")


@dataclass(frozen=True)
class ServerFormat:
    """How one editor writes an MCP server."""

    table: str = "mcpServers"
    fixed_fields: Mapping[str, Any] = field(default_factory=dict)
    # `command` is the whole argv, and there is no `args`.
    has_command_list: bool = False
    environment_key: str = "env"
    # The fields of a remote server, and the keys that may hold its address.
    remote_fields: Mapping[str, Any] = field(default_factory=dict)
    url_keys: Sequence[str] = ("url",)
    # A server is switched off by `enabled`, not by `disabled`.
    uses_enabled: bool = False
    # A reference to the environment variable %s; empty if the editor expands none.
    variable_template: str = "${%s}"
    # Applies the editor's remaining conventions to a converted entry.
    adapt_entry: Callable[[dict[str, Any]], dict[str, Any]] = dict
    # Returns the fields that make the editor pass these variables, which it would withhold, to the gateway.
    forward_variables: Callable[[Sequence[str]], dict[str, Any]] = lambda names: {}

    def format_command(self, argv: Sequence[str]) -> dict[str, Any]:
        command = {"command": list(argv)} if self.has_command_list else {"command": argv[0], "args": list(argv[1:])}
        return {**self.fixed_fields, **command}


def get_argv(entry: object) -> list[str]:
    match entry:
        case {"command": list(argv)}:
            return list(map(str, argv))
        case {"command": str(program), "args": list(arguments)}:
            return [program, *map(str, arguments)]
    return []


def split_servers_files(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the value of each `--servers` option, and the other arguments."""
    files, others = [], []
    words = iter(arguments)
    for word in words:
        if word == "--servers":
            files.append(next(words, ""))
        elif word.startswith("--servers="):
            files.append(word.removeprefix("--servers="))
        else:
            others.append(word)
    return files, others


@dataclass(frozen=True)
class JetdServer:
    """The entry that runs `jetd mcp`. An update keeps the arguments and fields that the user added."""

    file: Path
    server_format: ServerFormat
    host: str

    @property
    def keys(self) -> tuple[str, str]:
        return self.server_format.table, SERVER_NAME

    @property
    def name(self) -> str:
        return ".".join(self.keys)

    def get_arguments(self, file: SettingsFile) -> list[str] | None:
        """Return the arguments after `mcp`; None if there is no entry, or if it runs another program."""
        return get_jetd_arguments(get_argv(get_value(file, self.keys)), "mcp")

    def is_own(self, file: SettingsFile, written: dict[str, Any]) -> bool:
        """Return whether an install wrote the entry, which its shape shows even without a manifest."""
        if (arguments := self.get_arguments(file)) is None:
            return self.name in written and get_value(file, self.keys) is not MISSING
        argv = get_argv(get_value(file, self.keys))
        is_pinned = any(word.startswith(f"{paths.PINNED_STATE_VARIABLE}=") for word in argv)
        is_legacy = Path(argv[0]).is_absolute() and arguments[:2] == ["--host", self.host]
        return self.name in written or is_pinned or is_legacy

    def is_customized(self, file: SettingsFile, managed_file: Path) -> bool:
        """Return whether the user has given the entry another program or a servers file of their own."""
        if (arguments := self.get_arguments(file)) is None:
            return get_value(file, self.keys) is not MISSING
        return any(name != str(managed_file) for name in split_servers_files(arguments)[0])

    def write(
        self,
        file: SettingsFile,
        written: dict[str, Any],
        managed_file: Path,
        arguments: Sequence[str],
        fields: Mapping[str, Any],
    ) -> None:
        """Write the entry with `arguments` and `fields`, in addition to the user's own."""
        current = get_value(file, self.keys)
        previous_arguments = self.get_arguments(file)
        if current is not MISSING and previous_arguments is None:
            return
        servers_files, others = split_servers_files(previous_arguments or ["--host", self.host])
        if current is not MISSING and not (self.is_own(file, written) or str(managed_file) in arguments):
            if not find_missing_program(get_argv(current)):
                return
            # A hand-written entry is repaired, and keeps its tools.
            arguments = []
        kept = [word for word in others if word != NO_SKILLS_FLAG]
        kept += [word for name in servers_files if name != str(managed_file) for word in ("--servers", name)]
        entry = {} if current is MISSING else dict(current)
        entry = self.server_format.format_command(build_command("mcp", *kept, *arguments)) | {
            key: value for key, value in entry.items() if key not in ("command", "args")
        }
        environment_key = self.server_format.environment_key
        previous_environment = entry.pop(environment_key, None)
        environment = {
            name: value
            for name, value in (previous_environment if isinstance(previous_environment, dict) else {}).items()
            if name not in _LEGACY_VARIABLES
        } | fields.get(environment_key, {})
        for key, value in fields.items():
            # A list, such as the names of forwarded variables, keeps the user's items.
            entry[key] = list(dict.fromkeys([*entry.get(key, ()), *value])) if isinstance(value, list) else value
        entry |= {environment_key: environment} if environment else {}
        if current is MISSING:
            file.add(self.keys, entry)
        elif entry != current:
            file.replace(self.keys, entry)
        written[self.name] = True

    def remove(self, file: SettingsFile, written: dict[str, Any]) -> None:
        if self.is_own(file, written):
            file.remove(self.keys)
        written.pop(self.name, None)
