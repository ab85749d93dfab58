"""Find the skills that a host sees. This needs no daemon."""

import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from jetd.errors import BadInput
from jetd.hosts import list_hosts, load_skill_discovery
from jetd.skills.context import HostContext
from jetd.skills.filesystem import TrackedFileSystem
from jetd.skills.rules import SkillDiscovery
from jetd.skills.scan import SkillView, merge_walks
from jetd.skills.sources import resolve_sources
from jetd.skills.walk import walk_root


def load_discoveries(host: str, defaults: bool = True) -> dict[str, SkillDiscovery]:
    """Return the discovery function of `host`; of every host for "" or "mcp"; of none without `defaults`."""
    hosts = list_hosts()
    if host not in (*hosts, "", "mcp"):
        raise BadInput(f"unknown host {host}; choose from {', '.join(hosts)}")
    selected = ([host] if host in hosts else hosts) if defaults else []
    return {name: discovery for name in selected if (discovery := load_skill_discovery(name))}


def find_skills(host: str = "", cwd: str = "", extra_dirs: Iterable[str] = (), defaults: bool = True) -> SkillView:
    """Read the directories once. All paths are absolute. Raise BadInput for an unknown `host`."""
    filesystem = TrackedFileSystem()
    sources = resolve_sources(load_discoveries(host, defaults), host, cwd, extra_dirs, filesystem)
    return merge_walks(sources, {root: walk_root(root, filesystem) for root in {one.root for one in sources.sources}})


def find_missing_skills(host: str) -> list[str] | None:
    """Run `host`, and return the user's skills that it lists and jetd does not find; None if it gives no list.

    It runs in an empty directory, so that no project's plugins or commands run with it.
    """
    discover_skills = load_skill_discovery(host)
    rules = discover_skills(HostContext(host, "", TrackedFileSystem())) if discover_skills else None
    if not (rules and rules.list_native_names):
        return None
    with tempfile.TemporaryDirectory(prefix="jetd-", ignore_cleanup_errors=True) as directory:
        try:
            native_names = set(rules.list_native_names(Path(directory)))
        except OSError, subprocess.SubprocessError, ValueError, LookupError:
            return None
    view = find_skills(host)
    found_names = {name for skill in view.skills for name in (skill.name, *skill.aliases)}
    return sorted(native_names - found_names - view.refused_names)
