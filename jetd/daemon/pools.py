"""The pools that requests route over: the capabilities that clients sent, joined with the skills on disk."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from jetd.cache import LRUCache
from jetd.errors import BadInput, UnknownPool
from jetd.hosts import BUILT_IN_HOSTS, load_cost_model
from jetd.hosts.discovery import load_discoveries
from jetd.limits import MAX_CAPABILITIES, check_limit
from jetd.report.tool_sizes import save_tool_sizes
from jetd.route.costs import CostModel
from jetd.route.delivery import PoolCosts
from jetd.route.policy import Policy
from jetd.route.pool import Capability, Pool
from jetd.route.rows import check_rows, get_capability_id
from jetd.settings.reload import Settings
from jetd.skills.library import SkillLibrary, SkillView
from jetd.skills.trust import ProjectTrust, read_project_trust, restrict_project_skills, take_trust_notice
from jetd.v1 import jetd_pb2 as pb

_REMEMBERED_CAPABILITIES = 60_000
# Makes a small pool count for the index that it keeps alive.
_POOL_BASE_SIZE = 500


class SkillScope(NamedTuple):
    host: str
    cwd: str
    extra_dirs: tuple[str, ...]
    defaults: bool


class SkillListing(NamedTuple):
    """The names that the host lists, and the directories of the `skill_dirs` setting, which the host does not read."""

    names: frozenset[str]
    exempt_directories: tuple[str, ...]

    def includes_skill(self, skill: Capability) -> bool:
        is_listed = not self.names.isdisjoint((skill.name, *skill.aliases))
        return is_listed or any(map(Path(skill.path).is_relative_to, self.exempt_directories))


class PolicyKey(NamedTuple):
    """Everything that a policy is made from."""

    pool_hash: str
    scope: SkillScope | None
    always_open: tuple[str, ...]
    never_open: tuple[str, ...]
    # Set if the sent pool has skills from the project.
    project: ProjectTrust | None = None
    listing: SkillListing | None = None


class _SentPool(NamedTuple):
    capabilities: Sequence[Capability] = ()
    has_project_skills: bool = False


class PoolCache:
    def __init__(self, on_skills_changed: Callable[[], None]) -> None:
        self.skills = SkillLibrary(load_discoveries, on_skills_changed)
        self._sent: LRUCache[str, _SentPool] = LRUCache(
            _REMEMBERED_CAPABILITIES, lambda sent: len(sent.capabilities) + _POOL_BASE_SIZE
        )
        self._policies: LRUCache[PolicyKey, tuple[SkillView | None, Policy]] = LRUCache(
            _REMEMBERED_CAPABILITIES, lambda entry: len(entry[1].pool) + _POOL_BASE_SIZE
        )
        self._costs: WeakKeyDictionary[Policy, dict[CostModel, PoolCosts]] = WeakKeyDictionary()
        self._untrusted_projects: WeakKeyDictionary[Policy, str] = WeakKeyDictionary()

    async def create_key(self, request: pb.RouteRequest, settings: Settings) -> PolicyKey:
        pool_hash = request.pool_hash
        if request.pool:
            check_limit("capabilities", len(request.pool), MAX_CAPABILITIES)
            pool_hash = await asyncio.to_thread(self._store_rows, request.pool)
            if _declares_tools(request) and (sent := self._sent.get(pool_hash)):
                await asyncio.to_thread(save_tool_sizes, request.host, sent.capabilities)
        scope = _select_skill_scope(request, settings)
        project = None
        if request.cwd and (sent := self._sent.get(pool_hash)) and sent.has_project_skills:
            project = read_project_trust(request.cwd)
        listing = None
        if request.HasField("skill_listing"):
            check_limit("names in skill_listing", len(request.skill_listing.names), MAX_CAPABILITIES)
            listing = SkillListing(frozenset(request.skill_listing.names), settings.skill_dirs)
        return PolicyKey(pool_hash, scope, settings.always_open, settings.never_open, project, listing)

    def _store_rows(self, rows: Sequence[pb.Capability]) -> str:
        check_rows(rows)
        hasher = hashlib.sha256()
        for row in rows:
            hasher.update(hashlib.sha256(row.SerializeToString(deterministic=True)).digest())
        pool_hash = hasher.hexdigest()
        if self._sent.get(pool_hash) is None:
            self._sent.put(pool_hash, _SentPool(list(map(_to_capability, rows)), any(row.from_project for row in rows)))
        return pool_hash

    async def get_policy(self, key: PolicyKey) -> Policy:
        """Return the same object for as long as the pool, skills and settings of `key` stay the same."""
        view = None
        if key.scope is not None:
            view = self.skills.get_cached_view(*key.scope)
            if view is None:
                view = await asyncio.to_thread(self.skills.load_view, *key.scope)
        sent = self._sent.get(key.pool_hash) if key.pool_hash else _SentPool()
        if (policy := self._get_cached_policy(key, view)) is not None:
            return policy
        if sent is None:
            raise UnknownPool("the daemon does not know this pool_hash; send the pool")
        policy = await asyncio.to_thread(_build_policy, key, sent.capabilities, view)
        # Of calls that raced to build it, all take the first, so that it is indexed once.
        policy = self._get_cached_policy(key, view) or policy
        self._policies.put(key, (view, policy))
        if key.project and not key.project.is_trusted:
            self._untrusted_projects[policy] = key.project.directory
        elif view:
            self._untrusted_projects[policy] = view.untrusted_project
        return policy

    def take_trust_notice(self, policy: Policy) -> str:
        """Return how to trust the project whose skills `policy` withholds, unless the user has been told before."""
        return take_trust_notice(self._untrusted_projects.pop(policy, ""))

    def get_costs(self, policy: Policy, host: str) -> PoolCosts:
        model, by_model = load_cost_model(host), self._costs.setdefault(policy, {})
        if model not in by_model:
            by_model[model] = PoolCosts.measure(policy.pool, model)
        return by_model[model]

    def _get_cached_policy(self, key: PolicyKey, view: SkillView | None) -> Policy | None:
        entry = self._policies.get(key)
        return entry[1] if entry is not None and entry[0] is view else None

    def list_keys_with_skills(self) -> list[PolicyKey]:
        return [key for key, _ in self._policies.items() if key.scope is not None]


def _declares_tools(request: pb.RouteRequest) -> bool:
    is_from_host = request.HasField("context") and not request.dry_run and request.host in BUILT_IN_HOSTS
    return is_from_host and load_cost_model(request.host).declares_tools


def _build_policy(key: PolicyKey, sent: Sequence[Capability], view: SkillView | None) -> Policy:
    sent = restrict_project_skills(sent, key.project) if key.project else sent
    skills = [skill for skill in (view.skills if view else ()) if not key.listing or key.listing.includes_skill(skill)]
    return Policy(Pool([*sent, *skills]), key.always_open, key.never_open)


def _to_capability(row: pb.Capability) -> Capability:
    return Capability(
        id=get_capability_id(row),
        kind=row.kind or "tool",
        name=row.name or row.id,
        description=row.description,
        schema=row.schema,
        group=row.group,
        body=row.body,
        path=row.path,
        needs_host_loader=row.needs_host_loader,
        from_project=row.from_project,
        call_with=row.call_with,
        group_instructions=row.group_instructions,
    )


def _select_skill_scope(request: pb.RouteRequest, settings: Settings) -> SkillScope | None:
    for directory in filter(None, (request.cwd, *request.skill_dirs)):
        if not directory.startswith("/") or "\0" in directory:
            raise BadInput("cwd and skill_dirs must be absolute paths")
    if request.HasField("discover_skills"):
        defaults = request.discover_skills
    else:
        defaults = not request.skill_dirs and bool(request.host or not (request.pool or request.pool_hash))
    if defaults:
        return SkillScope(request.host, request.cwd, (*request.skill_dirs, *settings.skill_dirs), True)
    return SkillScope("", "", tuple(request.skill_dirs), False) if request.skill_dirs else None
