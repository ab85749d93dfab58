"""Decide whether to remove an editor's own skill list from its requests."""

from typing import TYPE_CHECKING, NamedTuple

from jetd.hosts import load_cost_model
from jetd.hosts.discovery import find_skills
from jetd.install.plan import SHIPPED_SKILL_NAME

if TYPE_CHECKING:
    from jetd.install.editor import Editor


class TrimDecision(NamedTuple):
    is_worthwhile: bool
    # One line for the install summary.
    summary: str


def decide_trim(editor: Editor) -> TrimDecision:
    """Decide from the user's own skills, so that the result does not depend on the working directory."""
    if not editor.list_trim_settings():
        return TrimDecision(False, "Keeps its own skill list, which has no setting to trim it.")
    if not editor.can_reach_server():
        return TrimDecision(False, "The skill list is not trimmed, since your settings block jetd's tools.")
    bundled = tuple(map(str, editor.list_bundled_skill_directories()))
    view = find_skills(editor.host, "", bundled)
    if view.gaps:
        path, reason = view.gaps[0]
        return TrimDecision(False, f"The skill list is not trimmed, since jetd may miss a skill. {path}: {reason}.")
    skills = [skill for skill in view.skills if skill.name != SHIPPED_SKILL_NAME]
    own_count = sum(not skill.path.startswith(bundled) for skill in skills)
    if not own_count:
        return TrimDecision(True, "Trims the skill list, which will save tokens once you add skills.")
    if (saving := load_cost_model(editor.host).estimate_trim_saving(skills)) <= 0:
        return TrimDecision(False, f"Keeps its own skill list: with {own_count} of yours, a trim would save nothing.")
    return TrimDecision(True, f"Trims the list of {len(skills):,} skills: about {saving:,} tokens saved per request.")
