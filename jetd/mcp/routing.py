"""Ask the daemon for search results, skills and `never_open`; or the files, when the daemon is unavailable."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from jetd import paths
from jetd.client import AsyncClient, PreparedPool
from jetd.client.options import RouteOptions
from jetd.errors import JetdError
from jetd.mcp.config import get_file_version
from jetd.messages import to_message
from jetd.route.pool import Capability, Pool
from jetd.v1 import jetd_pb2 as pb

# How long a search waits for models that are loading, or for a new pool to be indexed.
_MODEL_TIMEOUT_SECONDS = 8
_SETTINGS_SETTLE_SECONDS = 2
_UNROUTED_CODES = ("daemon_unavailable", "paused")


class Settings(Protocol):
    @property
    def skill_dirs(self) -> Sequence[str]: ...

    @property
    def never_open(self) -> Sequence[str]: ...


@dataclass
class Router:
    client: AsyncClient
    host: str
    cwd: str
    offers_skills: bool
    # Reads the settings files, for when the daemon is unavailable.
    read_settings: Callable[[], Settings]
    # Calling one of these does not count as a miss.
    _shown_ids: set[str] = field(default_factory=set)
    # As the daemon last reported. It may have settings that are in no file.
    _barred_ids: set[str] = field(default_factory=set)
    # By tool id, the version of the settings under which it was last permitted. A repeated call needs no Route.
    _permitted_versions: dict[str, object] = field(default_factory=dict)
    _waits_for_models: bool = True

    async def search_capabilities(self, query: str, tools: PreparedPool) -> pb.RouteResponse:
        """Return a response whose `results` are the matching ids, best first."""
        options: RouteOptions = {"search": True}
        response = await self._route(query, tools, options)
        if response.failure_code == "models_unavailable" and self._waits_for_models:
            with contextlib.suppress(TimeoutError):
                retry = self._route(query, tools, options | {"wait_for_models": True})
                response = await asyncio.wait_for(retry, _MODEL_TIMEOUT_SECONDS)
        # During a download, only the first search waits.
        self._waits_for_models = response.failure_code != "models_unavailable"
        self._shown_ids.update(response.results)
        return response

    async def load_skill(self, name: str, tools: PreparedPool) -> pb.Skill:
        """Return the skill `name` or `plugin:name`, with its body. Raises JetdError."""
        bare_name = name.strip().removeprefix("skill:").lstrip("/$")
        skill_id = f"skill:{bare_name}"
        response = await self._route("", tools, {"called": [skill_id]})
        _refuse_if_barred(skill_id, response)
        if skill_id in response.opened:
            return response.skills[skill_id]
        # The daemon resolves an alias, such as a plugin skill's bare name. `always_open` skills open in any response.
        always_open = (await self._route("", tools, {})).opened
        ids = [id_ for id_ in response.opened if id_ not in always_open or id_.endswith(f":{bare_name}")]
        if skill := next((response.skills[id_] for id_ in ids if id_ in response.skills), None):
            return skill
        raise JetdError(f"no skill is named {name!r}; find_capabilities searches them all")

    async def permit_call(self, tool_id: str, tools: PreparedPool) -> None:
        """Record the tool's first call. Raises JetdError if `never_open` names the tool."""
        version = _get_settings_version()
        if version and self._permitted_versions.get(tool_id) == version:
            return
        options: RouteOptions = {"called": [tool_id], "open": [tool_id] if tool_id in self._shown_ids else []}
        _refuse_if_barred(tool_id, await self._route("", tools, options))
        self._shown_ids.add(tool_id)
        self._permitted_versions[tool_id] = version

    async def list_barred_ids(self, tools: PreparedPool) -> Sequence[str]:
        return (await self._route("", tools, {})).barred

    async def _route(self, task: str, tools: PreparedPool, options: RouteOptions) -> pb.RouteResponse:
        scope: RouteOptions = {"pool": tools, "cwd": self.cwd, "discover_skills": self.offers_skills}
        response = await self.client.route(task, **options | scope)
        if response.failure_code != "daemon_unavailable":
            self._barred_ids = set(response.barred)
        if response.failure_code not in _UNROUTED_CODES:
            return response
        request = to_message(pb.RouteRequest, {**options, "task": task})
        local = await asyncio.to_thread(self._route_from_disk, request, tools)
        local.reason, local.failure_code = response.reason, response.failure_code
        return local

    def _route_from_disk(self, request: pb.RouteRequest, tools: PreparedPool) -> pb.RouteResponse:
        # These import numpy and PyYAML, which nothing else here needs.
        from jetd.client.keywords import route_by_keywords
        from jetd.hosts.discovery import find_skills

        settings = self.read_settings()
        skills = find_skills(self.host, self.cwd, settings.skill_dirs).skills if self.offers_skills else ()
        rows = (Capability(row.id, "tool", row.name, row.description, group=row.group) for row in tools.capabilities)
        return route_by_keywords(request, Pool([*rows, *skills]), [*settings.never_open, *self._barred_ids])


def _get_settings_version() -> object:
    """Identify the settings files and the daemon's process; None if the daemon may not have read an edit yet."""
    try:
        versions = [
            get_file_version(file) for file in (paths.get_config_file(), paths.get_env_file(), paths.get_socket_file())
        ]
    except OSError, JetdError:
        return None
    settled_before_ns = time.time_ns() - _SETTINGS_SETTLE_SECONDS * 10**9
    return versions if all(version.changed_at_ns < settled_before_ns for version in versions if version) else None


def _refuse_if_barred(id_: str, response: pb.RouteResponse) -> None:
    if id_ in response.barred:
        raise JetdError(f"{id_.removeprefix('skill:')} is refused: the user's never_open setting names it")
