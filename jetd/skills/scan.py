"""Merge the walks of a request's roots into the skills that one host sees in one project."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from jetd.route.pool import Capability
from jetd.skills.parse import ParsedSkill, Restriction, is_safe_name
from jetd.skills.roots import Duplicate, Gap, Root, Skipped, get_name_on_disk
from jetd.skills.rules import Access, Trust
from jetd.skills.sources import Source, Sources
from jetd.skills.walk import Walk

# Where the host ignores these, the skill stays reachable by name.
_EXPLICIT_ONLY_RESTRICTIONS = (Restriction.NO_MODEL_INVOCATION, Restriction.OTHER_PLATFORM)
_TRUST_ORDER = {None: 0, Trust.TRUSTED: 1, Trust.UNRECORDED: 2, Trust.UNREADABLE: 3, Trust.REFUSED: 3}


@dataclass(frozen=True)
class SkillView:
    skills: tuple[Capability, ...]
    skipped: tuple[Skipped, ...]
    # The project directory, if `jetd trust` would allow more of its skills.
    untrusted_project: str = ""
    # The names and aliases of the skills that a rule keeps out.
    refused_names: frozenset[str] = frozenset()

    @property
    def gaps(self) -> tuple[Gap, ...]:
        """Why the host may list skills that jetd lacks. The host's list is trimmed only if there is none."""
        return tuple(item for item in self.skipped if isinstance(item, Gap))


def merge_walks(sources: Sources, walks: Mapping[Root, Walk]) -> SkillView:
    """Count each real file once, and offer it if any of its sources does."""
    merger = _Merger()
    populated = [source for source in sources.sources if walks[source.root].files]
    trusts = [source.get_trust and source.get_trust() for source in populated]
    for source, trust in sorted(zip(populated, trusts, strict=True), key=lambda pair: _TRUST_ORDER[pair[1]]):
        merger.add_source(source, trust, walks[source.root])
    problems = [*sources.problems, *(problem for source in sources.sources for problem in walks[source.root].problems)]
    skipped = {item.path: item for item in [*merger.skipped.values(), *problems]}
    return SkillView(
        tuple(merger.skills.values()),
        tuple(skipped.values()),
        merger.untrusted_project,
        frozenset(merger.refused_names),
    )


class _Merger:
    def __init__(self) -> None:
        # By name, and by real path.
        self.skills: dict[str, Capability] = {}
        self.skipped: dict[str, Skipped] = {}
        self.untrusted_project = ""
        self.refused_names: set[str] = set()
        self._offered_paths: set[str] = set()
        # The user's skills by lower-case name, those that are not offered too. No project may take such a name.
        self._user_skills: dict[str, ParsedSkill] = {}

    def add_source(self, source: Source, trust: Trust | None, walk: Walk) -> None:
        accepted: dict[str, Capability] = {}
        for real_path, file in walk.files.items():
            if file.content is None or real_path in self._offered_paths:
                continue
            result = (
                file.content if isinstance(file.content, Skipped) else self._apply_rules(file.content, source, trust)
            )
            if isinstance(result, Skipped):
                self.skipped.setdefault(real_path, result)
                if isinstance(file.content, ParsedSkill):
                    self.refused_names.update((file.content.name, *file.content.aliases))
            else:
                accepted[real_path] = result
        for real_path, skill in _rename_namesakes(accepted).items():
            if (first := self.skills.setdefault(skill.name, skill)) is skill:
                self._offered_paths.add(real_path)
                self.skipped.pop(real_path, None)
            else:
                self.skipped.setdefault(real_path, _describe_shadowing(skill, first))

    def _apply_rules(self, skill: ParsedSkill, source: Source, trust: Trust | None) -> Capability | Skipped:
        if trust is None:
            self._user_skills.setdefault(skill.name.lower(), skill)
        for restriction, reason in skill.restrictions.items():
            if restriction in source.rules.enforced_restrictions:
                return Skipped(skill.path, reason)
        access = source.rules.get_access(skill)
        if access is Access.DENIED:
            return Skipped(skill.path, f"it is disabled in {source.host}")
        if first := self.skills.get(skill.name) or (trust and self._user_skills.get(skill.name.lower())):
            return _describe_shadowing(skill, first)
        if trust in (Trust.UNRECORDED, Trust.UNREADABLE):
            self.untrusted_project = source.root.boundary
            access = Access.NAME_ONLY
        if trust in (Trust.UNREADABLE, Trust.REFUSED):
            return Skipped(skill.path, f"{source.host} is not known to trust this project")
        return skill.get_capability(
            with_body=access < Access.NAME_ONLY,
            needs_host_loader=access > Access.FULL,
            needs_only_consent=access is Access.CONSENT,
            from_project=trust is not None,
            explicit_only=any(map(_EXPLICIT_ONLY_RESTRICTIONS.__contains__, skill.restrictions)),
        )


def _describe_shadowing(skill: Capability | ParsedSkill, first: Capability | ParsedSkill) -> Skipped:
    if (skill.description, skill.body) == (first.description, first.body):
        return Duplicate(skill.path, f"it is a copy of {first.path}")
    return Skipped(skill.path, f"{first.path} has the same name and comes first")


def _rename_namesakes(skills: dict[str, Capability]) -> dict[str, Capability]:
    """Name a namesake within one root after its directory, because no order of precedence holds there."""
    owners = {skill.name: skill for skill in reversed(skills.values())}
    if len(owners) == len(skills):
        return skills
    owners |= {skill.name: skill for skill in reversed(skills.values()) if skill.name == get_name_on_disk(skill.path)}
    return {path: skill if owners[skill.name] is skill else _rename_skill(skill) for path, skill in skills.items()}


def _rename_skill(skill: Capability) -> Capability:
    name = get_name_on_disk(skill.path)
    return replace(skill, id=f"skill:{name}", name=name) if is_safe_name(name) else skill
