"""Resolve the roots that one request reads, in order of precedence, each with its host's rules."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import NamedTuple

from jetd.skills.context import HostContext
from jetd.skills.filesystem import TrackedFileSystem
from jetd.skills.parse import ParsedSkill, Restriction
from jetd.skills.roots import MAX_DEPTH, Root, Skipped, create_roots
from jetd.skills.rules import Access, HostSkills, SkillDiscovery, Trust
from jetd.skills.trust import is_trusted_by_user

_HOSTLESS_RESTRICTIONS = tuple(set(Restriction) - {Restriction.MATCHING_PATHS})


class Source(NamedTuple):
    root: Root
    host: str = ""
    rules: HostSkills = HostSkills([], enforced_restrictions=_HOSTLESS_RESTRICTIONS)
    # None for the user's own skills.
    get_trust: Callable[[], Trust] | None = None


class Sources(NamedTuple):
    sources: list[Source]
    problems: list[Skipped]


def resolve_sources(
    discoveries: Mapping[str, SkillDiscovery],
    host: str,
    cwd: str,
    extra_dirs: Iterable[str],
    filesystem: TrackedFileSystem,
) -> Sources:
    """Return `extra_dirs`, then the user's roots of each host in `discoveries`, then the project's.

    A `host` that is not in `discoveries` has no loader, and no naming convention of its own.
    """
    named = [Source(Root(directory, flat_files=True)) for directory in extra_dirs]
    user_sources, project_sources, problems = [], [], []
    for name, discover_skills in discoveries.items():
        context = HostContext(name, cwd, filesystem)
        rules = discover_skills(context)
        if name == host:
            own = {root.path: Source(root, name, rules) for root in rules.roots}
            extra_rules = rules if rules.loads_extra_directories else _detach_loader(rules)
            named = [own.get(source.root.path) or Source(source.root, name, extra_rules) for source in named]
        else:
            rules = _generalize_rules(rules)
        user_sources += [Source(root, name, rules) for root in rules.roots]
        user_sources += [
            Source(root, name, _detach_loader(rules)) for root in create_roots(context.bundled_directories)
        ]
        project_sources += _list_project_sources(name, rules, context)
        problems += context.problems
    return Sources(named + user_sources + project_sources, problems)


def _list_project_sources(host: str, rules: HostSkills, context: HostContext) -> list[Source]:
    # In the home directory, the project's roots are the user's own.
    user_paths = {root.path for root in rules.roots}
    roots = [root for root in rules.project_roots if root.path not in user_paths]
    if not roots or not context.project_directories:
        return []
    get_trust = cache(partial(_resolve_trust, rules, context))
    return [
        Source(root._replace(boundary=str(context.project_directories[-1])), host, rules, get_trust) for root in roots
    ]


def _resolve_trust(rules: HostSkills, context: HostContext) -> Trust:
    trust = rules.get_trust()
    return Trust.TRUSTED if trust in (Trust.UNRECORDED, Trust.UNREADABLE) and is_trusted_by_user(context) else trust


def _detach_loader(rules: HostSkills) -> HostSkills:
    """Return `rules` for skills that the host's own loader cannot reach."""

    def get_access(skill: ParsedSkill) -> Access:
        access = rules.get_access(skill)
        return Access.FULL if access <= Access.HOST_LOADER else access

    return rules._replace(get_access=get_access)


def _generalize_rules(rules: HostSkills) -> HostSkills:
    return _detach_loader(rules)._replace(
        roots=list(map(_generalize_root, rules.roots)),
        project_roots=list(map(_generalize_root, rules.project_roots)),
        enforced_restrictions=_HOSTLESS_RESTRICTIONS,
    )


def _generalize_root(root: Root) -> Root:
    """Drop one host's conventions, so that hosts which share a directory also share its walk."""
    if root.commands:
        return root
    depth = MAX_DEPTH if root.depth else 0
    return Root(root.path, depth, root.flat_files, namespace=root.namespace, nested_path=root.nested_path)
