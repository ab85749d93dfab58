"""`jetd install` and `jetd uninstall`."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from jetd import paths
from jetd.cli.terminal import print_line, warn
from jetd.environment import has_mirror_credentials
from jetd.errors import BadInput, JetdError
from jetd.hosts import BUILT_IN_HOSTS
from jetd.install.editor import Editor
from jetd.install.manifest import InstallManifest
from jetd.install.plan import Installer, Plan
from jetd.install.state import load_installed_editor
from jetd.install.targets import load_installers
from jetd.install.transaction import install_target, uninstall_target

_DIFF_STYLES = {"+": "green", "-": "red", "*": "bold"}
_TARGETS = f"Targets: {', '.join(BUILT_IN_HOSTS)}, service."

_dry_run_flag = click.option("--dry-run", is_flag=True, help="Show the summary and every change, and make none.")
_yes_flag = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


def _select_installers(targets: tuple[str, ...]) -> dict[str, Installer]:
    known = load_installers()
    for target in targets:
        if target not in known:
            raise BadInput(f"unknown target {target}; choose from {', '.join(known)}")
    return {target: known[target] for target in targets or known}


@click.command(epilog=_TARGETS)
@click.argument("targets", nargs=-1)
@click.option("--no-gateway", is_flag=True, help="Leave your MCP servers in the editor, or move them back.")
@_dry_run_flag
@_yes_flag
def install(targets: tuple[str, ...], no_gateway: bool, dry_run: bool, yes: bool) -> None:
    """Connect jetd to a host, or to every host found. Shows a summary first."""
    installers = {
        target: type(installer)(use_gateway=False) if no_gateway and isinstance(installer, Editor) else installer
        for target, installer in _select_installers(targets).items()
        if targets or installer.is_detected()
    }
    if not installers:
        print_line("No supported host was found. To install for one anyway, name it.")
    _run_installers(installers, removing=False, dry_run=dry_run, yes=yes)
    if has_mirror_credentials():
        print_line("The password in HF_ENDPOINT is not saved. Run `jetd models pull` in this shell to use it.")


@click.command(epilog=_TARGETS)
@click.argument("targets", nargs=-1)
@_dry_run_flag
@_yes_flag
def uninstall(targets: tuple[str, ...], dry_run: bool, yes: bool) -> None:
    """Remove what `jetd install` added and move your MCP servers back, for one host or for all."""
    installers = {
        target: _locate_install(target, installer)
        for target, installer in _select_installers(targets).items()
        if targets or InstallManifest(target).exists or installer.is_detected()
    }
    if not installers:
        print_line("jetd is not installed for any host.")
    _run_installers(installers, removing=True, dry_run=dry_run, yes=yes)


def _locate_install(target: str, installer: Installer) -> Installer:
    """Prefer the directory that the install recorded, if this shell's variables lead to one without jetd."""
    with contextlib.suppress(JetdError, OSError, ValueError):
        if isinstance(installer, Editor) and not installer.list_commands():
            return load_installed_editor(target) or installer
    return installer


@contextlib.contextmanager
def _report_failure(target: str, failed_targets: list[str]) -> Iterator[None]:
    """Keep one target's unusable file from stopping the other targets."""
    try:
        yield
    except (JetdError, OSError, UnicodeError) as error:
        warn(f"{target}: {error}")
        failed_targets.append(target)


def _run_installers(installers: dict[str, Installer], *, removing: bool, dry_run: bool, yes: bool) -> None:
    failed_targets: list[str] = []
    plans: dict[str, Plan] = {}
    diffs: dict[str, list[str]] = {}
    for target, installer in installers.items():
        with _report_failure(target, failed_targets):
            plan = (installer.plan_uninstall if removing else installer.plan_install)(InstallManifest(target))
            diffs[target] = plan.format_diff()
            plans[target] = plan
            _print_summary(target, plan, has_changes=bool(diffs[target]))
    diff = [line for lines in diffs.values() for line in lines]
    if dry_run:
        _print_diff(diff)
    elif yes or not diff or not sys.stdin.isatty() or _confirm(diff):
        for target, confirmed in plans.items():
            with _report_failure(target, failed_targets):
                applied = (uninstall_target if removing else install_target)(target, installers[target])
                if diffs[target]:
                    print_line(" ".join([f"{target}: {'removed' if removing else 'installed'}.", *applied.notes]))
                # A file that was edited during the confirmation can change the plan.
                _print_details([line for line in applied.summary if line not in confirmed.summary])
    if failed_targets:
        raise SystemExit(1)


def _print_summary(target: str, plan: Plan, *, has_changes: bool) -> None:
    changed = [path for path in plan.list_changed_paths() if not path.is_relative_to(paths.get_state_dir())]
    if changed:
        # A file of the user's comes before those that jetd creates.
        first = min(changed, key=lambda path: (not path.exists(), "jetd" in path.name))
        print_line(f"{target}: changes {_abbreviate_home(str(first))}{_count_others(len(changed) - 1)}", "bold")
    else:
        print_line(f"{target}: {'updates its records' if has_changes else 'nothing to change'}.", "bold")
    _print_details(plan.summary)


def _count_others(count: int) -> str:
    return f" and {count} more" if count else ""


def _abbreviate_home(text: str) -> str:
    return text.replace(f"{Path.home()}/", "~/")


def _print_details(lines: list[str]) -> None:
    for line in lines:
        print_line(f"  {_abbreviate_home(line)}")


def _print_diff(diff: list[str]) -> None:
    for line in ["", *diff] if diff else []:
        print_line(line.expandtabs(4), _DIFF_STYLES.get(line[:1], ""))


def _confirm(diff: list[str]) -> bool:
    choices = click.Choice(["y", "yes", "n", "no", "d"], case_sensitive=False)
    prompt = "Apply these changes? [Y/n, or d for the diff]"
    while (choice := click.prompt(prompt, "y", type=choices, show_choices=False, show_default=False)) == "d":
        _print_diff(diff)
    return choice in ("y", "yes")
