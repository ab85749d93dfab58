"""Describe a directory of skills: how a host traverses it, and how it names what it finds."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from jetd.skills.context import SettingsReader

MAX_DEPTH = 6


class Skipped(NamedTuple):
    path: str
    reason: str


class Duplicate(Skipped):
    """An identical copy of an offered skill."""


class Gap(Skipped):
    """Something that jetd cannot read, and from which the host may list skills."""


def get_declared_name(declared_name: str, path_parts: tuple[str, ...]) -> str:
    return declared_name or path_parts[-1]


def get_path_name(declared_name: str, path_parts: tuple[str, ...]) -> str:
    return ":".join(path_parts)


class Root(NamedTuple):
    path: str
    depth: int = MAX_DEPTH
    # NAME.md directly in the directory is a skill, if its frontmatter has a name and a description.
    flat_files: bool = False
    # Every NAME.md is a skill, at any depth. `path` may be one such file.
    commands: bool = False
    # Skills are also looked for inside a skill, except in its `support_directories`.
    enters_skills: bool = False
    support_directories: tuple[str, ...] = ()
    enters_hidden: bool = False
    # The frontmatter fields without which the host ignores a skill.
    required_fields: tuple[str, ...] = ()
    # Takes the frontmatter's name, and the path from the root to the skill's directory or file stem.
    get_name: Callable[[str, tuple[str, ...]], str] = get_declared_name
    # Precedes each name, with a colon.
    namespace: str = ""
    # Returns the roots that replace a subdirectory which holds a plugin manifest.
    expand_plugin: Callable[[SettingsReader, Path], list[Root]] | None = None
    # If set, the skills are at this relative path in any subdirectory of `path`.
    nested_path: str = ""
    # If set, the project directory that no link may lead out of.
    boundary: str = ""


def create_roots(directories: Iterable[Path], **options: Any) -> list[Root]:
    """Return a Root for each directory. `options` are fields of Root."""
    return [Root(str(directory), **options) for directory in directories]


def is_skill_file(name: str) -> bool:
    return name.lower() == "skill.md"


def get_name_on_disk(path: str) -> str:
    *_, directory_name, file_name = path.rsplit("/", 2)
    return directory_name if is_skill_file(file_name) else file_name.removesuffix(".md")
