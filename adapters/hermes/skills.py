"""Hermes's skill index: which skills it lists, and which of them the conversation already holds."""

import re
from pathlib import Path

from agent import prompt_builder, skill_utils
from tools.registry import registry

from .files import get_message
from .request import Json

_INDEX = re.compile(r"(?<=<available_skills>\n).*?(?=\n</available_skills>)", re.DOTALL)
_SCAN_INSTRUCTION = re.compile(r"^Before replying, scan the skills below\..*\n", re.MULTILINE)
_INDEX_ENTRY = re.compile(r"^    - (.+?)(?:: (.*)|$)|\[names only\]: (.+)", re.MULTILINE)
# The headers of a slash command, a preloaded skill and a channel's skill, and a result of skill_view.
_LOADED_SKILL = re.compile(
    r'\[IMPORTANT: The (?:user has invoked the |user launched this CLI session with the )?"([^"\n]+)" skill[, ]'
    r'|\[Loaded as part of the stacked skill invocation "([^"\n]+)"'
    r'|\{"success": true, "name": "([^"\n]+)", "description"'
)

_skill_file_times: dict[Path, int] = {}


def remove_index(system_prompt: str) -> str:
    placeholder = get_message("skill_list_placeholder")
    return _INDEX.sub(lambda _: placeholder, _SCAN_INSTRUCTION.sub("", system_prompt), count=1)


def find_loaded_skills(text: str) -> list[str]:
    return ["".join(groups) for groups in _LOADED_SKILL.findall(text)]


def list_skill_directories() -> list[str]:
    return [str(directory) for directory in skill_utils.get_all_skills_dirs()]


def list_indexed_skills(tool_names: set[str]) -> dict[str, str]:
    """Return the name and description of each skill that Hermes would list now for an agent with `tool_names`.

    The index in the system prompt dates from the start of the conversation, so it lacks any skill added since.
    """
    if "skill_view" not in tool_names:
        return {}
    _invalidate_stale_index()
    toolsets = set(filter(None, map(registry.get_toolset_for_tool, tool_names)))
    prompt = prompt_builder.build_skills_system_prompt(available_tools=tool_names, available_toolsets=toolsets)
    entries = _INDEX_ENTRY.findall("".join(_INDEX.findall(prompt)))
    return {name: text for one, text, several in entries for name in ([one] if one else several.split(", "))}


def create_host_only_rows(indexed_skills: dict[str, str]) -> list[Json]:
    """Return pool rows for the entries that only Hermes can resolve.

    Releases after 0.19 list a plugin's skill as PLUGIN:NAME, and one of two namesakes by its path.
    """
    return [
        {"kind": "skill", "name": name, "description": description, "needs_host_loader": True}
        for name, description in indexed_skills.items()
        if ":" in name or "/" in name
    ]


def _invalidate_stale_index() -> None:
    """Clear Hermes's cached index if a skill file has changed. Hermes itself does so only for its own edits."""
    global _skill_file_times
    get_project_directories = getattr(skill_utils, "get_project_skills_dirs", list)
    file_times = {
        file: file.lstat().st_mtime_ns
        for directory in (*get_project_directories(), *skill_utils.get_all_skills_dirs())
        for file in skill_utils.iter_skill_index_files(directory, "SKILL.md")
    }
    if file_times != _skill_file_times:
        prompt_builder.clear_skills_system_prompt_cache()
        _skill_file_times = file_times
