"""Describe the skill directories and rules of dsh."""

from jetd.skills.context import HostContext
from jetd.skills.roots import create_roots
from jetd.skills.rules import HostSkills


def discover_skills(context: HostContext) -> HostSkills:
    user = [context.get_directory("DSH_HOME", ".dsh") / "skills", context.home / ".agents/skills"]
    project = [root / name for root in context.project_directories[-1:] for name in (".dsh/skills", ".agents/skills")]
    return HostSkills(
        create_roots(user, depth=1, flat_files=True), project_roots=create_roots(project, depth=1, flat_files=True)
    )
