"""Describe the skill directories and rules of Zed."""

import re
import sys

from jetd.skills.context import HostContext, get_nested_value
from jetd.skills.parse import ParsedSkill
from jetd.skills.roots import create_roots
from jetd.skills.rules import Access, HostSkills, Trust, matches_regex

# In order of precedence.
_RULE_LISTS = {"always_deny": "deny", "always_confirm": "confirm", "always_allow": "allow"}
_DECISIONS = {"deny": Access.DENIED, "allow": Access.FULL}


def discover_skills(context: HostContext) -> HostSkills:
    config = (
        context.home / ".config" if sys.platform == "darwin" else context.get_directory("XDG_CONFIG_HOME", ".config")
    )
    settings = context.read_settings(config / "zed/settings.json")
    permissions = get_nested_value(settings, "agent.tool_permissions", dict)
    rules = get_nested_value(permissions, "tools.skill", dict)
    default = get_nested_value(rules, "default", str) or get_nested_value(permissions, "default", str)

    def get_access(skill: ParsedSkill) -> Access:
        decisions = (
            decision
            for key, decision in _RULE_LISTS.items()
            for rule in get_nested_value(rules, key, list)
            if _matches_rule(rule, skill.path)
        )
        # Zed asks before the model loads a skill, unless a rule decides.
        return _DECISIONS.get(next(decisions, default), Access.CONSENT)

    # Zed keeps its trust in single projects in a database of its own.
    trust = Trust.TRUSTED if get_nested_value(settings, "session.trust_all_worktrees", bool) else Trust.UNREADABLE
    return HostSkills(
        create_roots(context.list_home_paths(".agents/skills"), depth=1),
        get_access,
        create_roots(context.list_project_paths(".agents/skills"), depth=1),
        lambda: trust,
    )


def _matches_rule(rule: object, path: str) -> bool:
    pattern = get_nested_value(rule, "pattern", str)
    flags = 0 if get_nested_value(rule, "case_sensitive", bool) else re.IGNORECASE
    return bool(pattern) and matches_regex(pattern, path, flags)
