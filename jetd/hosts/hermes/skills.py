"""Describe the skill directories and rules of Hermes."""

import os

from jetd.skills.context import HostContext, get_nested_strings, get_nested_value
from jetd.skills.parse import ParsedSkill, Restriction
from jetd.skills.roots import create_roots
from jetd.skills.rules import Access, HostSkills, Trust, deny_names

# skill_view resolves these, and asks the user for what is missing.
_LOADER_FIELDS = frozenset(
    ("required-environment-variables", "required-credential-files", "prerequisites", "setup", "metadata.config")
)
_SUPPORT_DIRECTORIES = ("references", "templates", "assets", "scripts")


def discover_skills(context: HostContext) -> HostSkills:
    home = context.get_directory("HERMES_HOME", ".hermes")
    settings = get_nested_value(context.read_settings(home / "config.yaml"), "skills", dict)

    def get_paths(key: str) -> list[str]:
        return [os.path.expandvars(text) for text in get_nested_strings(settings, key)]

    platform = context.get_variable("HERMES_PLATFORM") or "cli"
    check_disabled = deny_names(
        get_nested_strings(settings, "disabled") + get_nested_strings(settings, f"platform_disabled.{platform}")
    )

    def get_access(skill: ParsedSkill) -> Access:
        runs_commands = settings.get("inline_shell") and skill.uses_inline_commands
        needs_loader = runs_commands or skill.uses_substitution or not _LOADER_FIELDS.isdisjoint(skill.fields)
        return max(check_disabled(skill), Access.HOST_LOADER if needs_loader else Access.FULL)

    def get_trust() -> Trust:
        is_trusted = settings.get("project_discovery", True) and context.is_project_among(
            get_paths("trusted_project_dirs")
        )
        return Trust.TRUSTED if is_trusted else Trust.REFUSED

    user = [home / "skills", *(context.expand_path(text, home) for text in get_paths("external_dirs"))]
    project = [
        root / name for root in context.project_directories[-1:] for name in (".hermes/skills", ".agents/skills")
    ]
    options = {"enters_skills": True, "support_directories": _SUPPORT_DIRECTORIES}
    return HostSkills(
        create_roots(user, **options),
        get_access,
        create_roots(project, **options),
        get_trust,
        (Restriction.OTHER_PLATFORM,),
        loads_extra_directories=True,
    )
