"""Add the plugin to `plugins.enabled` in config.yaml, or remove it, without changing any other byte."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from jetd.errors import BadInput
from jetd.safe_yaml import load_yaml

PLUGIN = "jetd"
_KEYS = ("plugins", "enabled")
_LIST_ITEM = re.compile(
    rf"""^[ \t]*- +(?P<quote>["']?){PLUGIN}(?P=quote)[ \t]*(#.*)?\r?(\n|\Z)|(["']?)\b{PLUGIN}\b\4\s*,? *""",
    re.MULTILINE,
)


class Edit(NamedTuple):
    old: str
    new: str


def is_listed(text: str, key: str) -> bool:
    """Return whether the plugin is in `plugins.enabled` or `plugins.disabled`."""
    return PLUGIN in _parse_config(text, key)[0]


def enable_plugin(text: str) -> tuple[str, Edit]:
    """Return the new text, and the edit that `disable_plugin` reverts."""
    names, rest = _parse_config(text)
    start, end, new = _find_insertion(text)
    if "\r\n" in text:
        new = new.replace("\n", "\r\n")
    edited = text[:start] + new + text[end:]
    if not _parses_to(edited, [PLUGIN, *names], rest):
        raise BadInput(f"{PLUGIN} cannot be added safely; put it in plugins.enabled yourself, and install again")
    return edited, Edit(text[start:end], new)


def disable_plugin(text: str, edit: Edit | None) -> str:
    names, rest = _parse_config(text)
    if PLUGIN not in names:
        return text
    for edited in _generate_removals(text, edit):
        if _parses_to(edited, [name for name in names if name != PLUGIN], rest):
            return edited
    raise BadInput(f"{PLUGIN} cannot be removed safely; take it out of plugins.enabled yourself, and uninstall again")


def _generate_removals(text: str, edit: Edit | None) -> Iterator[str]:
    if edit is not None:
        yield text.replace(edit.new, edit.old, 1)
    # The user or Hermes has rewritten the list since.
    for item in _LIST_ITEM.finditer(text):
        yield text[: item.start()] + text[item.end() :]


def _parse_config(text: str, key: str = "enabled") -> tuple[list[Any], dict[str, Any]]:
    """Return the list `plugins.KEY`, and all the other settings."""
    try:
        settings = load_yaml(text) or {}
    except ValueError as error:
        raise BadInput(str(error)) from None
    plugins = (settings.get("plugins") or {}) if isinstance(settings, dict) else None
    if not isinstance(plugins, dict) or not isinstance(names := plugins.get(key) or [], list):
        raise BadInput(f"plugins.{key} cannot be read as a list")
    return names, {**settings, "plugins": {name: value for name, value in plugins.items() if name != key}}


def _parses_to(text: str, names: list[Any], rest: dict[str, Any]) -> bool:
    with contextlib.suppress(BadInput):
        return _parse_config(text) == (names, rest)
    return False


def _find_insertion(text: str) -> tuple[int, int, str]:
    """Return the span to replace and its new text, at the deepest of the keys that the file has."""
    root: Any = yaml.compose(text, yaml.SafeLoader)
    node = root
    missing = list(_KEYS)
    while missing and isinstance(node, yaml.MappingNode):
        child = {key.value: value for key, value in node.value}.get(missing[0])
        if child is None:
            break
        node = child
        del missing[0]

    if node is root and not getattr(node, "flow_style", False):
        line_break = "\n" if text.lstrip("\ufeff") and not text.endswith("\n") else ""
        return len(text), len(text), f"{line_break}plugins:\n  enabled:\n    - {PLUGIN}\n"
    start = node.start_mark.index
    if isinstance(node, yaml.ScalarNode):
        return start, node.end_mark.index, ("" if node.value else " ") + _format_flow_value(missing)
    entry = _format_flow_value(missing)[1:-1]
    if node.flow_style:
        return start + 1, start + 1, entry + (", " if node.value else "")
    return start, start, f"{entry if missing else f'- {PLUGIN}'}\n{' ' * node.start_mark.column}"


def _format_flow_value(keys: list[str]) -> str:
    return f"{{{keys[0]}: {_format_flow_value(keys[1:])}}}" if keys else f"[{PLUGIN}]"
