"""Store the projects that the user trusts with `jetd trust`, and tell the user of an untrusted one once."""

import hashlib
import os
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jetd import paths
from jetd.files import read_state_file, write_state_file
from jetd.route.pool import Capability
from jetd.skills.context import HostContext, get_nested_strings
from jetd.skills.filesystem import TrackedFileSystem


def _get_store_path() -> Path:
    return paths.get_state_dir() / "trusted-projects.json"


def is_trusted_by_user(context: HostContext) -> bool:
    return context.is_project_among(get_nested_strings(context.read_settings(_get_store_path()), "directories"))


class ProjectTrust(NamedTuple):
    directory: str
    is_trusted: bool


def read_project_trust(cwd: str) -> ProjectTrust:
    context = HostContext("", cwd, TrackedFileSystem())
    # The home directory's skills are the user's own.
    is_trusted = context.cwd == context.home or is_trusted_by_user(context)
    return ProjectTrust(str(context.project_directories[-1]), is_trusted)


def restrict_project_skills(capabilities: Iterable[Capability], project: ProjectTrust) -> list[Capability]:
    """Apply the rules for a project's skills to `capabilities`, which a host discovered itself and sent."""
    boundary = os.path.realpath(project.directory)

    def is_inside_project(path: str) -> bool:
        real_path = Path(os.path.realpath(path.replace("\0", "")))
        return real_path.is_relative_to(boundary) and real_path.suffix == ".md"

    return [
        replace(item, body="", needs_host_loader=True) if item.from_project and not project.is_trusted else item
        for item in capabilities
        if not (item.from_project and item.path) or is_inside_project(item.path)
    ]


def update_trusted_directories(*, add: list[Path], remove: list[Path]) -> list[str]:
    """Store the change, and return the directories that were removed."""
    from filelock import FileLock

    store_path = _get_store_path()
    store_path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(store_path.with_suffix(".lock")):
        stored = get_nested_strings(read_state_file(store_path), "directories")
        removed = set(map(os.path.realpath, remove)).intersection(stored)
        write_state_file(store_path, {"directories": sorted({*stored, *map(os.path.realpath, add)} - removed)})
    return sorted(removed)


def format_trust_notice(project: str) -> str:
    command = f"jetd trust {shlex.quote(project)}" if project.isprintable() else "jetd trust"
    return f"jetd does not load the skills of this untrusted project. To allow them, run: {command}"


def take_trust_notice(project: str) -> str:
    """Return the notice on the first call for `project`, and an empty string on every later one."""
    if not project:
        return ""
    marker = paths.get_state_dir() / "trust-notices" / hashlib.sha256(os.fsencode(project)).hexdigest()[:32]
    try:
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch(exist_ok=False)
    except OSError:
        return ""
    return format_trust_notice(project)
