"""Describe the skills and MCP servers that one host has now, and what its stock list of them costs."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from jetd.errors import JetdError
from jetd.hosts import load_cost_model, load_hook_protocol, load_installer
from jetd.hosts.discovery import find_skills
from jetd.install.editor import Editor
from jetd.install.state import load_installed_editor, read_install_state
from jetd.mcp.cache import load_catalogue
from jetd.mcp.catalogue import Catalogue, create_pool_row
from jetd.mcp.config import ServerConfig, read_servers_files
from jetd.mcp.definitions import estimate_listing_tokens
from jetd.messages import dump_json
from jetd.report.events import TranscriptFormat
from jetd.report.tool_sizes import read_tool_sizes
from jetd.route.pool import Capability
from jetd.skills.context import HostContext, get_install_record_path
from jetd.skills.filesystem import TrackedFileSystem

JETD_SERVER = "jetd"
_MAX_SCANNED_PROJECTS = 8


def count_text_tokens(text: str) -> int:
    """Estimate like `estimate_tokens`, for text that may hold unpaired surrogates."""
    return ((len(text) if text.isascii() else len(text.encode(errors="replace"))) + 3) // 4


def count_tool_tokens(name: str, definition: Mapping[str, Any]) -> int:
    schema = dump_json(definition.get("parameters") or definition.get("inputSchema") or {})
    return Capability(name, "tool", name).tokens + count_text_tokens(f"{definition.get('description', '')}{schema}")


class Inventory:
    def __init__(self, host: str, transcript_format: TranscriptFormat, *, start_servers: bool = False) -> None:
        self.host, self.format, self.model = host, transcript_format, load_cost_model(host)
        self.context = HostContext(host, "", TrackedFileSystem())
        self._start_servers = start_servers
        # Every skill that was found, by name, and the name for each alias.
        self.skills: dict[str, Capability] = {}
        self._aliases: dict[str, str] = {}
        self._trimmed_tokens: dict[str, int] = {}

    @cached_property
    def editor(self) -> Editor | None:
        installer = load_installer(self.host)
        with suppress(JetdError):
            installer = load_installed_editor(self.host) or installer
        return installer if isinstance(installer, Editor) else None

    @cached_property
    def install_time(self) -> float:
        """When jetd was last installed in this editor; infinity if it is not. A plugin can be off in some sessions."""
        record = get_install_record_path(self.host)
        return record.stat().st_mtime if self.editor and record.exists() else float("inf")

    @cached_property
    def is_trimmed(self) -> bool:
        return read_install_state(self.host).is_trimmed if self.editor else self.model.can_trim

    @cached_property
    def max_result_chars(self) -> float:
        """The size at which the stock host cuts a tool result."""
        return getattr(load_hook_protocol(self.host), "max_result_chars", 0) or float("inf")

    def count_trimmed_tokens(self, cwd: str = "") -> int:
        """Return what the trim removes in `cwd`. Past the first few projects, only the user's own skills count."""
        if cwd not in self._trimmed_tokens:
            if cwd and not (len(self._trimmed_tokens) <= _MAX_SCANNED_PROJECTS and is_directory(cwd)):
                return self.count_trimmed_tokens()
            skills = find_skills(self.host, cwd).skills
            self._trimmed_tokens[cwd] = self.model.count_trimmed_tokens(skills)
            self.skills = {skill.name: skill for skill in skills} | self.skills
            self._aliases |= {alias: skill.name for skill in skills for alias in skill.aliases}
            self._aliases |= {Path(skill.path).parent.name: skill.name for skill in skills}
        return self._trimmed_tokens[cwd]

    def resolve_skill_name(self, name: str) -> str:
        return name if name in self.skills else self._aliases.get(name, name)

    def _read_servers(self, file: Path) -> dict[str, ServerConfig]:
        with suppress(JetdError):
            return read_servers_files([file], self.host)
        return {}

    @cached_property
    def gateway_servers(self) -> dict[str, ServerConfig]:
        return self._read_servers(self.editor.managed_servers_file) if self.editor else {}

    @cached_property
    def servers(self) -> dict[str, ServerConfig]:
        return self._read_servers(self.editor.server_settings_file) | self.gateway_servers if self.editor else {}

    @cached_property
    def server_names(self) -> list[str]:
        return [*self.servers, *self.format.list_servers(self.context)]

    @cached_property
    def catalogues(self) -> dict[str, Catalogue]:
        """The tools of each server that jetd has connected to before, or starts now."""
        if self._start_servers and self.editor:
            from jetd.mcp.probe import probe_servers

            unknown = {name: config.fields for name, config in self.servers.items() if not load_catalogue(config)}
            probe_servers(unknown, self.host, self.editor.directory)
        return {name: catalogue for name, config in self.servers.items() if (catalogue := load_catalogue(config))}

    @cached_property
    def server_tokens(self) -> dict[str, int]:
        """What the stock host sends for each server in every request, where that is known."""
        sizes = {} if self.model.defers_tools else dict.fromkeys(self.catalogues, 0)
        for server in sizes:
            entry = self.servers[server].entry
            for name, tool in self.catalogues[server].tools.items():
                if entry and entry.includes_tool(name):
                    sizes[server] += count_tool_tokens(self.join_tool_name(server, name), tool.content)
        return sizes | self.sum_by_server(self.tool_sizes.items())

    @cached_property
    def tool_sizes(self) -> dict[str, int]:
        return read_tool_sizes(self.host)

    def count_overhead_tokens(self, servers: Iterable[str], *, is_trimmed: bool) -> int:
        """Return the size of jetd's own tools and instructions, with `servers` behind the gateway."""
        if self.editor is None or self.model.defers_tools:
            return self.model.overhead_tokens
        tools = {name: self.catalogues.get(name, Catalogue()).tools for name in servers}
        return estimate_listing_tokens(self.host, tools or None, is_trimmed) if tools or is_trimmed else 0

    def list_gateway_rows(self) -> list[dict[str, str]]:
        """Return the Route pool that the gateway would have with every known server behind it."""
        return [
            create_pool_row(self.servers[server], name, tool.content) | {"call_with": "call_tool"}
            for server, catalogue in self.catalogues.items()
            for name, tool in catalogue.tools.items()
        ]

    def join_tool_name(self, server: str, tool: str) -> str:
        return f"{self.format.tool_prefix}{server}{self.format.tool_separator}{tool}"

    @cached_property
    def _server_prefixes(self) -> list[tuple[str, str]]:
        # Hosts replace some characters of a server's name.
        names = [*self.server_names, JETD_SERVER]
        spellings = {re.sub(pattern, "_", name): name for pattern in (r"\W", r"[^\w-]") for name in names}
        return sorted(((self.join_tool_name(key, ""), name) for key, name in spellings.items()), reverse=True)

    def split_tool_name(self, name: str) -> tuple[str, str]:
        """Return the server and the tool. The server of a built-in tool is empty."""
        prefix, separator = self.format.tool_prefix, self.format.tool_separator
        if not name.startswith(prefix):
            return "", name
        for server_prefix, server in self._server_prefixes:
            if name.startswith(server_prefix):
                return server, name.removeprefix(server_prefix)
        server, _, tool = name.removeprefix(prefix).partition(separator)
        return (server, tool) if prefix and tool else ("", name)

    def sum_by_server(self, tool_sizes: Iterable[tuple[str, int]]) -> dict[str, int]:
        sums: dict[str, int] = {}
        for name, tokens in tool_sizes:
            if (server := self.split_tool_name(name)[0]) not in ("", JETD_SERVER):
                sums[server] = sums.get(server, 0) + tokens
        return sums


def is_directory(path: str) -> bool:
    return path.startswith("/") and path.isprintable() and Path(path).is_dir()
