"""Implement `jetd skills`."""

import os
from pathlib import Path

import click

from jetd.cli.flags import json_flag, resolve_directory, skills_option
from jetd.cli.terminal import escape_text, print_json, print_line, print_table

_SHOWN_DESCRIPTION_CHARS = 100


@click.command()
@skills_option
@click.option("--host", default="", help="Show what this host sees in the current directory.")
@json_flag
def skills(directories: tuple[Path, ...], host: str, as_json: bool) -> None:
    """List the skills that Route chooses among, and every file that was skipped."""
    from jetd.hosts.discovery import find_skills
    from jetd.skills.trust import format_trust_notice

    named = [str(resolve_directory(directory)) for directory in directories]
    view = find_skills(host, str(Path.cwd()), named or _read_configured_directories(), defaults=not named)
    found = [
        {"name": skill.name, "description": skill.description, "path": skill.path}
        | {key: True for key in ("from_project", "needs_host_loader", "opens_only_by_name") if getattr(skill, key)}
        for skill in view.skills
    ]
    if as_json:
        skipped = [{"path": escape_text(path), "reason": reason} for path, reason in view.skipped]
        untrusted = {"untrusted_project": escape_text(view.untrusted_project)} if view.untrusted_project else {}
        print_json({"skills": found, "skipped": skipped, **untrusted})
        return
    if view.skills:
        rows = (
            (skill.name + " [project]" * skill.from_project, _shorten_text(skill.description), skill.path)
            for skill in view.skills
        )
        print_table(("Skill", "Description", "File"), rows)
    for path, reason in view.skipped:
        print_line(f"Skipped {path}: {reason}", "yellow")
    print_line(f"{len(view.skills):,} found, {len(view.skipped):,} skipped.", "bold")
    if view.untrusted_project:
        print_line(format_trust_notice(view.untrusted_project), "yellow")


def _shorten_text(text: str) -> str:
    return text if len(text) <= _SHOWN_DESCRIPTION_CHARS else f"{text[: _SHOWN_DESCRIPTION_CHARS - 1]}…"


def _read_configured_directories() -> tuple[str, ...]:
    from jetd.settings.sources import resolve_settings

    return resolve_settings(os.environ).settings.skill_dirs
