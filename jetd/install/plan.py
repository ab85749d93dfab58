"""Describe an installer's changes, so that they can be shown before any is applied."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol

from jetd import paths
from jetd.errors import JetdError
from jetd.files import write_atomically
from jetd.install.diff import FileChange, format_changes
from jetd.install.manifest import InstallManifest

SHIPPED_SKILL_NAME = "jev-memory"
_SHIPPED_SKILL = f"skills/{SHIPPED_SKILL_NAME}/SKILL.md"
# The SHA-256 of the skill in release 0.1.0, whose manifests record no digest.
_FIRST_SKILL_DIGEST = "6687a31ba7ea255adc355975260627100ee3106b0c31c61ca94fa588d3c097be"


class ConcurrentEdit(JetdError):
    """Another program changed a file after the plan read it."""


def read_if_present(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _read_shipped_skill() -> bytes:
    return paths.get_bundled_path(_SHIPPED_SKILL).read_bytes()


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _is_unedited_skill(file: Path, manifest: InstallManifest) -> bool:
    digests = (_FIRST_SKILL_DIGEST, _compute_digest(_read_shipped_skill()), manifest.facts.get("skill_digest"))
    return file.is_file() and _compute_digest(file.read_bytes()) in digests


def _check_unchanged(path: Path, expected_contents: Mapping[Path, bytes | None]) -> None:
    if path in expected_contents and read_if_present(path) != expected_contents[path]:
        raise ConcurrentEdit(f"another program keeps changing {path}; close it, and run this command again")


@dataclass(frozen=True)
class Step:
    """An action other than writing a file, such as running a command."""

    description: str
    run: Callable[[], object]


@dataclass
class Plan:
    """Steps run after the files are written, except those in `first`. The plan of a finished install is empty."""

    first: list[Step] = field(default_factory=list)
    # Written in this order. None deletes the file.
    files: dict[Path, str | None] = field(default_factory=dict)
    # Without an entry here, a file keeps its mode, and a new file gets 0600.
    modes: dict[Path, int] = field(default_factory=dict)
    # Files that hold the user's own values, of which the diff shows only the keys.
    confidential_files: set[Path] = field(default_factory=set)
    # Directories that only jetd writes, as text by relative path. Each is one line of the diff; None deletes it.
    packages: dict[Path, dict[str, str] | None] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    # Short lines on the plan's effect, shown before the user confirms.
    summary: list[str] = field(default_factory=list)
    # What the user has to do after the plan is applied.
    notes: list[str] = field(default_factory=list)

    def add_skill(self, host_directory: Path, manifest: InstallManifest) -> None:
        """Add the shipped skill, unless the user has edited it or has another of that name."""
        file = host_directory / _SHIPPED_SKILL
        if not file.exists() or _is_unedited_skill(file, manifest):
            self.files[file] = _read_shipped_skill().decode()
            manifest.facts["skill_digest"] = _compute_digest(_read_shipped_skill())

    def remove_skill(self, host_directory: Path, manifest: InstallManifest) -> None:
        """Remove the shipped skill, unless the user has edited it."""
        file = host_directory / _SHIPPED_SKILL
        if _is_unedited_skill(file, manifest):
            self.files[file] = None
        elif manifest.was_created(file) and file.exists():
            self.summary.append(f"Keeps {file}, which you edited.")

    def list_file_changes(self) -> list[FileChange]:
        changes = []
        for path, new in self.files.items():
            old = read_if_present(path)
            if old != (None if new is None else new.encode()):
                old_text = None if old is None else old.decode(errors="replace")
                changes.append(FileChange(path, old_text, new, is_confidential=path in self.confidential_files))
        return changes

    def _find_changed_packages(self) -> Iterator[tuple[Path, dict[str, str] | None]]:
        for directory, files in self.packages.items():
            if files is None:
                is_changed = directory.exists()
            else:
                is_changed = any(read_if_present(directory / name) != text.encode() for name, text in files.items())
            if is_changed:
                yield directory, files

    def list_changed_paths(self) -> list[Path]:
        return [*(change.path for change in self.list_file_changes()), *dict(self._find_changed_packages())]

    def format_diff(self) -> list[str]:
        """Return the lines that describe every change, without the user's values. An empty plan has none."""
        return [
            *(f"* {step.description}" for step in self.first),
            *(
                f"* remove {directory}" if files is None else f"* copy jetd's plugin to {directory}"
                for directory, files in self._find_changed_packages()
            ),
            *format_changes(self.list_file_changes()),
            *(f"* {step.description}" for step in self.steps),
        ]

    def apply(self, manifest: InstallManifest, expected_contents: Mapping[Path, bytes | None] | None = None) -> None:
        """Make the changes. Raise ConcurrentEdit instead of replacing a file that differs from `expected_contents`."""
        expected_contents = expected_contents or {}
        for path in self.files:
            _check_unchanged(path, expected_contents)
        changes = self.list_file_changes()
        for step in self.first:
            step.run()
        for directory, files in list(self._find_changed_packages()):
            # An older release's files must not stay beside the new ones.
            if directory.exists():
                shutil.rmtree(directory)
            if files is not None:
                manifest.record_if_missing(directory)
                for name, text in files.items():
                    write_atomically(directory / name, text, 0o644)
        for change in changes:
            check_unchanged = partial(_check_unchanged, change.path, expected_contents)
            if change.new is None:
                check_unchanged()
                change.path.unlink()
            else:
                manifest.record_if_missing(change.path)
                write_atomically(change.path, change.new, self.modes.get(change.path), before_replace=check_unchanged)
        for step in self.steps:
            step.run()


class Installer(Protocol):
    """One target. Planning changes only the manifest in memory, and raises BadInput for a file that it cannot parse.

    A target is planned again immediately before each write, so planning must be repeatable.
    An installer may also define `list_commands() -> list[list[str]]`, the argv of each installed entry, for `doctor`.
    """

    def is_detected(self) -> bool: ...

    def plan_install(self, manifest: InstallManifest) -> Plan: ...

    def plan_uninstall(self, manifest: InstallManifest) -> Plan: ...
