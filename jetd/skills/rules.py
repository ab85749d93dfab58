"""Describe a host's skill directories and its rules. Of two skills with one name, the earlier root's is kept."""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, IntEnum, auto
from pathlib import Path
from typing import NamedTuple

from jetd.skills.context import HostContext
from jetd.skills.parse import ParsedSkill, Restriction
from jetd.skills.roots import Root, get_name_on_disk


class Access(IntEnum):
    """What jetd may do with a skill, from the least to the most restricted."""

    FULL = auto()
    # The agent is told to load it, so that the host asks the user, unless the session approves everything.
    CONSENT = auto()
    # The agent is told to load it, because pasting the body would lose meaning.
    HOST_LOADER = auto()
    # The same, and jetd does not even hold the body: nothing of jetd's can replace the host's check.
    NAME_ONLY = auto()
    DENIED = auto()


class Trust(Enum):
    """What a host's own records say of a project."""

    TRUSTED = auto()
    # No record, and the host lists the project's skills regardless. They are NAME_ONLY until `jetd trust`.
    UNRECORDED = auto()
    # jetd cannot read the record, without which the host lists none. They are skipped until `jetd trust`.
    UNREADABLE = auto()
    REFUSED = auto()


class HostSkills(NamedTuple):
    roots: Sequence[Root]
    get_access: Callable[[ParsedSkill], Access] = lambda skill: Access.FULL
    project_roots: Sequence[Root] = ()
    # Called only if the project has skills.
    get_trust: Callable[[], Trust] = lambda: Trust.UNRECORDED
    enforced_restrictions: Sequence[Restriction] = (Restriction.NO_MODEL_INVOCATION,)
    # The loader also reaches the skills in a request's `skill_dirs`.
    loads_extra_directories: bool = False
    # Runs the host in the given empty directory, and returns the names of the skills that it loads from files.
    list_native_names: Callable[[Path], Iterable[str]] | None = None


type SkillDiscovery = Callable[[HostContext], HostSkills]


def deny_names(names: Iterable[str]) -> Callable[[ParsedSkill], Access]:
    """Return a rule that denies each skill whose name, alias or directory is in `names`, in any case."""
    denied = {name.strip().lower() for name in names}

    def get_access(skill: ParsedSkill) -> Access:
        if denied and any(
            name.lower() in denied for name in (skill.name, *skill.aliases, get_name_on_disk(skill.path))
        ):
            return Access.DENIED
        return Access.FULL

    return get_access


def matches_regex(pattern: str, text: str, flags: int = 0) -> bool:
    """Return whether the `pattern` of a host's rule occurs in `text`. An invalid pattern matches nothing."""
    try:
        return re.search(pattern, text, flags) is not None
    except re.PatternError:
        return False
