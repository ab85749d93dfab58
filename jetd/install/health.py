"""Check the installed entries, for `jetd doctor`."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

from jetd import paths
from jetd.environment import read_saved_environment, read_user_environment
from jetd.errors import JetdError
from jetd.hosts import list_hosts
from jetd.hosts.discovery import find_missing_skills, find_skills
from jetd.install.command import find_missing_program, get_jetd_arguments
from jetd.install.editor import Editor
from jetd.install.gateway import format_names
from jetd.install.hand_moved import expand_servers_path
from jetd.install.manifest import InstallManifest
from jetd.install.plan import Installer
from jetd.install.server_entry import split_servers_files
from jetd.install.state import load_installed_editor, read_install_state
from jetd.install.targets import load_installers
from jetd.install.trim import decide_trim
from jetd.skills.context import get_install_record_path

# These differ between shells, and do not change the daemon's results.
_IGNORED_VARIABLES = ("LANG", "LC_", "TZ", "LD_LIBRARY_PATH")


type Level = Literal["ok", "note", "problem"]


class Finding(NamedTuple):
    check: str
    level: Level
    detail: str
    fix: str = ""


def check_installs() -> Iterator[Finding]:
    for target, installer in load_installers().items():
        try:
            yield from _check_target(target, load_installed_editor(target) or installer)
        except (JetdError, OSError, ValueError) as error:
            yield Finding("install", "note", f"{target}: {error}", "correct that file")
    if (saved := read_saved_environment()) is not None:
        differing = {name for name, _ in saved.items() ^ read_user_environment().items()}
        if names := sorted(name for name in differing if not name.startswith(_IGNORED_VARIABLES)):
            detail = f"a daemon that starts on demand gets the last install's {', '.join(names)}, not this shell's"
            yield Finding("install", "note", detail, "to record this shell's, run `jetd install` and `jetd stop`")


def compare_skill_lists(skill_dirs: Sequence[str]) -> Iterator[Finding]:
    """Run the listing command of each installed editor, and report the skills that only the editor finds."""
    hosts = [host for host in list_hosts() if get_install_record_path(host).exists()]
    extra_names = {skill.name for skill in find_skills(extra_dirs=skill_dirs, defaults=False).skills}
    with ThreadPoolExecutor() as pool:
        for host, native_only in zip(hosts, pool.map(find_missing_skills, hosts), strict=True):
            missing = native_only and [name for name in native_only if name not in extra_names]
            if missing:
                level: Level = "problem" if read_install_state(host).is_trimmed else "note"
                detail = f"{host} lists skills that jetd does not find: {format_names(missing)}"
                yield Finding("skills", level, detail, "add their directory to skill_dirs")
            elif missing is not None:
                yield Finding("skills", "ok", f"jetd finds every skill that {host} lists")


def _check_target(target: str, installer: Installer) -> Iterator[Finding]:
    commands: list[list[str]] = getattr(installer, "list_commands", list)()
    fix = f"run `jetd install {target}`"
    problems = {
        f"{target}: an entry runs {program}, which does not exist": f"{fix}, or `jetd uninstall {target}`"
        for program in map(find_missing_program, commands)
        if program
    }
    for argv in commands:
        for name in split_servers_files(get_jetd_arguments(argv, "mcp") or [])[0]:
            if not (path := expand_servers_path(name)).is_file():
                problems[f"{target}: the servers file {path} does not exist"] = (
                    "restore it, or remove it from --servers"
                )
    yield from (Finding("install", "problem", detail, remedy) for detail, remedy in problems.items())
    if problems or not (commands and InstallManifest(target).exists):
        return
    is_pinned = all(any(word.startswith(f"{paths.PINNED_STATE_VARIABLE}=") for word in argv) for argv in commands)
    if target != "service" and not is_pinned:
        yield Finding("install", "note", f"{target}: a project's variables can redirect its entries", fix)
    elif isinstance(installer, Editor) and (detail := _check_trim(installer)):
        yield Finding("install", "note", f"{target}: {detail}", fix)
    else:
        yield Finding("install", "ok", f"{target}: every entry can be run")


def _check_trim(editor: Editor) -> str | None:
    """Return how the trim differs from what an install would decide now, since skills come and go."""
    is_trimmed, decision = read_install_state(editor.host).is_trimmed, decide_trim(editor)
    if is_trimmed and not decision.is_worthwhile:
        return f"its skill list should no longer be trimmed. {decision.summary}"
    if decision.is_worthwhile and InstallManifest(editor.host).facts.get("declined_trim"):
        return "trimming its skill list would now save tokens"
    return None
