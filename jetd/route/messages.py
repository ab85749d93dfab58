"""Every sentence about routing that jetd sends to an agent. Names and descriptions are untrusted, and stay text."""

import json
import re
from typing import Any

from jetd.route.pool import Capability

NOTHING_NEEDED = "No external capabilities needed."
# Starts every message, so that the agent, the user and `jetd report` can tell jetd's text from the user's.
PREFIX = "[jetd]"
_SUMMARY_CHARS = 120
_TOOL_DESCRIPTION_CHARS = 2000
_PLAIN_TEXT = re.compile(r"[\w./:@+~-]+")

FIND_TOOL: dict[str, Any] = {
    "name": "find_capabilities",
    "description": "More tools and skills exist than you can see. Search here before you decide that one is missing.",
    "parameters": {
        "type": "object",
        "properties": {"query": {"type": "string", "description": "What you need to do, or exact names."}},
        "required": ["query"],
    },
}
CALL_TOOL: dict[str, Any] = {
    "name": "call_capability",
    "description": "Call a tool that was described in the conversation but is not in your tool list.",
    "parameters": {
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": True}},
        "required": ["name", "arguments"],
    },
}
_FIND = FIND_TOOL["name"]

# Replaces the entries of a host's own skill list.
SKILL_LIST_PLACEHOLDER = f"Skills that fit a task are added to the conversation. For others, ask {_FIND}."
NOTHING_HIDDEN = "Nothing is hidden from you."
# Takes the capability's id.
BARRED = "{id} is in jetd's never_open setting"
PLAN_FIRST = (
    f"{PREFIX} You have no tools or skills yet. If you can answer completely without any, start with exactly "
    f'"{NOTHING_NEEDED}" and put the whole answer after it. Otherwise give a short plan that says '
    "what you need to do, and the tools and skills for it will be provided."
)
CONTINUE_TASK = (
    f"{PREFIX} You have tools now, so go on with the task. If it needs something that you do not have, ask {_FIND}. "
    "If your answer was already complete, give it again in full: the user has not seen it."
)


def _dump(value: Any) -> str:
    # An escaped "<" cannot close the tag that a host puts around this text.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def quote_text(text: str) -> str:
    """Return a plain name or path unchanged, and anything else as a JSON string."""
    return text if _PLAIN_TEXT.fullmatch(text) else _dump(text)


def render_body(skill: Capability) -> str:
    owner = "project's" if skill.from_project else "user's"
    file = f"\nFile: {quote_text(skill.path)}" if skill.path else ""
    heading = f"{PREFIX} The {owner} skill below is loaded. Follow it where it applies."
    return f"{heading}\n# Skill: {quote_text(skill.name)}{file}\n\n{skill.body}"


def render_entry(skill: Capability, *, with_path: bool, with_summary: bool) -> str:
    """Return one line of a list of skills or tools."""
    line = f"- {quote_text(skill.name)}"
    if skill.from_project:
        line += " [project]"
    if with_path and skill.path:
        line += f" ({quote_text(skill.path)})"
    if with_summary and skill.description:
        summary = skill.description[:_SUMMARY_CHARS]
        line += f": {_dump(summary if summary == skill.description else f'{summary}…')}"
    return line


def render_schema(tool: Capability) -> str:
    fields = _dump(
        {"name": tool.id if tool.call_with else tool.name, "description": tool.description[:_TOOL_DESCRIPTION_CHARS]}
    )
    schema = " ".join(tool.schema.splitlines()).replace("<", "\\u003c") or "{}"
    return f'{fields[:-1]},"parameters":{schema}}}'


def render_group_instructions(tool: Capability) -> str:
    return _dump({"server": tool.group, "instructions": tool.group_instructions})


def render_load_heading(loader: str) -> str:
    return f"{PREFIX} Skills that fit. Load each {loader} before you start:"


def render_suggestion_heading(loader: str) -> str:
    return f"{PREFIX} If one fits, load it {loader}:"


def render_reminder_heading(loader: str) -> str:
    return f"{PREFIX} Skills in use before the history was compacted. If you still need one, load it {loader}:"


def render_tool_heading(call_tool: str) -> str:
    if call_tool:
        return f"{PREFIX} You can use these tools through {call_tool}:"
    return f"{PREFIX} These tools may help. To use one, give its name to {_FIND}:"


def render_search_result(opened_names: list[str], skill_entries: list[str], loader: str) -> str:
    lines = [f"Open from your next step: {', '.join(map(quote_text, opened_names))}."] if opened_names else []
    if skill_entries:
        lines += [f"Skills, to load {loader}:", *skill_entries]
    return "\n".join(lines) or "Nothing matched. Use what you have, or ask in other words."


def render_notice(skills: list[Capability]) -> str:
    """Return the line that tells the user which skills were added."""
    names = ", ".join(quote_text(skill.name) + " (project)" * skill.from_project for skill in skills)
    return f"jetd added the skill{'s' * (len(skills) > 1)} {names}."
