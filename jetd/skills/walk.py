"""Find the skills under one root."""

import os
import re
import stat
import time
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jetd.errors import BadInput
from jetd.limits import MAX_CAPABILITIES
from jetd.skills.context import SettingsReader, get_nested_value
from jetd.skills.filesystem import (
    ANY_SUBDIRECTORY,
    FileTooLarge,
    Listing,
    TrackedFileSystem,
    describe_error,
    read_text,
)
from jetd.skills.parse import ParsedSkill, Restriction, is_safe_name, parse_skill_file
from jetd.skills.roots import Gap, Root, Skipped, get_name_on_disk, is_skill_file

_EXCLUDED_DIRECTORIES = frozenset(("node_modules", "site-packages", "venv", ".venv", ".git", "__pycache__"))
_MANIFEST_DIRECTORIES = (".claude-plugin", ".codex-plugin")
_UNSAFE_PATH_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff<>]")
_MAX_PROJECT_DEPTH = 4
_MAX_PROJECT_DIRECTORIES = 1000
# File times advance in ticks of the kernel's clock, so a file this new may change again and keep its times.
_CLOCK_TICK_NS = 20_000_000
_OUTSIDE_PROJECT = "it is a link to something other than a skill inside the project"


class _Location(NamedTuple):
    """Everything but the file's content that its ParsedSkill depends on."""

    root: Root
    path: str
    path_parts: tuple[str, ...]
    bundled_names: tuple[str, ...] = ()
    allows_implicit_invocation: bool = True


class SkillFile(NamedTuple):
    location: _Location
    # Equal stamps mean equal content. None equals nothing.
    stamp: tuple[int, int, int] | None
    # None for Markdown that is not a skill.
    content: ParsedSkill | Skipped | None


class Walk(NamedTuple):
    # Both by real path.
    files: dict[str, SkillFile]
    listings: dict[str, Listing]
    problems: list[Skipped]


def walk_root(root: Root, filesystem: TrackedFileSystem, previous: Walk | None = None) -> Walk:
    """Return the skills under `root`, reusing each file that has not changed since `previous`."""
    walker = _Walker(root, filesystem, previous or Walk({}, {}, []))
    walker.visit_all()
    return Walk(walker.files, walker.listings, walker.problems)


class _Directory(NamedTuple):
    root: Root
    path: str
    # Has links left to resolve, unless `is_resolved`.
    real_path: str
    path_parts: tuple[str, ...] = ()
    is_resolved: bool = False
    is_inside_skill: bool = False


class _Walker(SettingsReader):
    def __init__(self, root: Root, filesystem: TrackedFileSystem, previous: Walk) -> None:
        super().__init__(filesystem)
        self.files: dict[str, SkillFile] = {}
        self.listings: dict[str, Listing] = {}
        self._root = root
        self._previous = previous
        self._boundary = root.boundary and os.path.realpath(root.boundary).rstrip("/") + "/"
        self._queue: deque[_Directory] = deque()

    def visit_all(self) -> None:
        """Visit breadth first, so that a skill that two paths reach gets the shorter."""
        self._enqueue_roots(self._find_nested_roots() if self._root.nested_path else [self._root])
        visited: set[tuple[str, Root]] = set()
        while self._queue and len(visited) <= MAX_CAPABILITIES:
            directory = self._queue.popleft()
            try:
                resolved = directory if directory.is_resolved else self._resolve_directory(directory)
                if resolved and (key := (resolved.real_path, resolved.root)) not in visited:
                    visited.add(key)
                    self._visit_directory(resolved)
            except (OSError, ValueError) as error:
                self.problems.append(Skipped(directory.path, describe_error(error)))
        if self._queue:
            self.problems.append(Gap(self._root.path, f"only its first {MAX_CAPABILITIES:,} directories were read"))

    def _enqueue_roots(self, roots: list[Root]) -> None:
        self._queue.extend(_Directory(root, root.path.rstrip("/"), root.path) for root in roots)

    def _find_nested_roots(self) -> list[Root]:
        roots = []
        first_component = self._root.nested_path.partition("/")[0]
        paths = [(self._root.path, os.path.realpath(self._root.path), 0)]
        for path, real_path, depth in paths:
            try:
                entries = self.filesystem.list_entries(real_path, wildcard=ANY_SUBDIRECTORY)
            except OSError:
                continue
            # Another repository is another project, with a trust record of its own.
            if depth and ".git" in entries:
                continue
            if depth and first_component in entries:
                roots.append(self._root._replace(path=f"{path}/{self._root.nested_path}", nested_path=""))
            if depth < _MAX_PROJECT_DEPTH:
                names = [name for name, kind in entries.items() if kind == "directory" and _is_searched(name)]
                names = names[: _MAX_PROJECT_DIRECTORIES - len(paths)]
                paths.extend((f"{path}/{name}", f"{real_path}/{name}", depth + 1) for name in names)
        return roots

    def _is_outside_boundary(self, real_path: str) -> bool:
        return not f"{real_path}/".startswith(self._boundary)

    def _resolve_directory(self, directory: _Directory) -> _Directory | None:
        real_path = self.filesystem.resolve_path(directory.real_path)
        if Path(real_path).is_dir():
            if not self._is_outside_boundary(real_path):
                return directory._replace(real_path=real_path)
            self.problems.append(Gap(directory.path, _OUTSIDE_PROJECT))
        elif directory.path_parts:
            if not (directory.is_inside_skill or Path(real_path).exists()):
                self.problems.append(Skipped(directory.path, "it is a link to nothing"))
        elif directory.root.commands and real_path.endswith(".md") and not self._is_outside_boundary(real_path):
            location = _Location(directory.root, directory.path, (get_name_on_disk(directory.path),))
            real_directory, _, name = real_path.rpartition("/")
            self._read_file(location, real_directory, name)
        return None

    def _visit_directory(self, directory: _Directory) -> None:
        root, path, real_path, path_parts, _, is_inside_skill = directory
        if len(path_parts) > root.depth:
            if not is_inside_skill and self.filesystem.exists(Path(real_path, "SKILL.md")):
                self.problems.append(Skipped(path, "it is nested too deeply"))
            return
        previous_entries = self._previous.listings.get(real_path)
        entries = self.listings[real_path] = self.filesystem.list_entries(real_path, previous_entries)
        is_plugin = path_parts and not entries.keys().isdisjoint(_MANIFEST_DIRECTORIES)
        if is_plugin and root.expand_plugin and (plugin_roots := root.expand_plugin(self, Path(path))):
            self._enqueue_roots(plugin_roots)
            return
        skill_file = "SKILL.md" if "SKILL.md" in entries else next(filter(is_skill_file, entries), None)
        if skill_file:
            self._read_file(self._locate_skill(directory, skill_file, entries), real_path, skill_file)
            # A stray SKILL.md in a host's own directory must not hide the skills beside it.
            if path_parts or not path.endswith("/skills"):
                if not root.enters_skills:
                    return
                is_inside_skill = True
        if root.commands or (root.flat_files and not path_parts):
            for name in entries:
                if name.endswith(".md") and name != skill_file:
                    self._read_file(_Location(root, f"{path}/{name}", (*path_parts, name[:-3])), real_path, name)
        excluded = (skill_file, *root.support_directories) if skill_file else ()
        self._queue.extend(
            _Directory(
                root, f"{path}/{name}", f"{real_path}/{name}", (*path_parts, name), kind != "link", is_inside_skill
            )
            for name, kind in entries.items()
            if kind != "file" and name not in excluded and _is_searched(name, root.enters_hidden)
        )

    def _locate_skill(self, directory: _Directory, skill_file: str, entries: Listing) -> _Location:
        bundled_names = tuple(
            f"{name}/" if kind == "directory" else name
            for name, kind in entries.items()
            if name != skill_file and not name.lower().startswith((".", "license"))
        )
        allows_implicit_invocation = True
        if "agents" in entries:
            problem_count = len(self.problems)
            metadata = self.read_settings(Path(directory.real_path, "agents/openai.yaml"))
            # Codex ignores metadata that it cannot parse, so no skill is missing.
            self.problems[problem_count:] = [Skipped(*problem) for problem in self.problems[problem_count:]]
            flag = get_nested_value(metadata, "policy", dict).get("allow_implicit_invocation")
            allows_implicit_invocation = str(flag).lower() != "false"
        path = f"{directory.path}/{skill_file}"
        path_parts = directory.path_parts or (get_name_on_disk(path),)
        return _Location(directory.root, path, path_parts, bundled_names, allows_implicit_invocation)

    def _read_file(self, location: _Location, real_directory: str, name: str) -> None:
        real_path = f"{real_directory}/{name}"
        changed = self.filesystem.watch(real_directory, name)
        previous = self._previous.files.get(real_path)
        if changed is not None and name not in changed and previous and previous.location == location:
            self.files.setdefault(real_path, previous)
            return
        try:
            status = os.lstat(real_path)
            if stat.S_ISLNK(status.st_mode):
                real_path = self.filesystem.resolve_path(real_path)
                # A project's own .env is as private as a file outside it.
                if self._boundary and (self._is_outside_boundary(real_path) or not real_path.endswith(".md")):
                    self.problems.append(Gap(location.path, _OUTSIDE_PROJECT))
                    return
                status = os.lstat(real_path)
            if real_path not in self.files:
                self.files[real_path] = _refresh_file(location, status, self._previous.files.get(real_path))
        except OSError as error:
            self.problems.append(Skipped(location.path, describe_error(error)))


def _is_searched(name: str, enters_hidden: bool = False) -> bool:
    return name not in _EXCLUDED_DIRECTORIES and (enters_hidden or not name.startswith("."))


def _refresh_file(location: _Location, status: os.stat_result, previous: SkillFile | None) -> SkillFile:
    stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
    if previous and (previous.location, previous.stamp) == (location, stamp):
        return previous
    is_settled = time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NS
    content = _load_skill(location, status)
    if previous and previous.content == content:
        content = previous.content
    return SkillFile(location, stamp if is_settled else None, content)


def _load_skill(location: _Location, status: os.stat_result) -> ParsedSkill | Skipped | None:
    root, path, path_parts, bundled_names, allows_implicit_invocation = location
    if _UNSAFE_PATH_CHARACTER.search(path):
        return Skipped(path, "its path holds a control character or markup, or is not UTF-8")
    is_flat_file = not root.commands and not is_skill_file(path.rpartition("/")[2])
    try:
        skill = parse_skill_file(read_text(path, status), path)
    except (FileTooLarge, UnicodeError) as error:
        return Gap(path, describe_error(error))
    except BadInput as error:
        return Skipped(path, describe_error(error))
    # This tells a flat NAME.md from a README beside it.
    if is_flat_file and not skill.fields >= {"name", "description"}:
        return None
    if missing := [field for field in root.required_fields if field not in skill.fields]:
        return Skipped(path, f"the host ignores a skill whose frontmatter has no {missing[0]}")
    name = root.get_name(skill.declared_name, path_parts)
    name = f"{root.namespace}:{name}" if root.namespace else name
    if not is_safe_name(name):
        return Skipped(path, "its name holds a control character or markup")
    if not allows_implicit_invocation:
        reason = "its agents/openai.yaml sets allow_implicit_invocation to false"
        skill.restrictions[Restriction.NO_IMPLICIT_INVOCATION] = reason
    return replace(skill, name=name, bundled_names=bundled_names)
