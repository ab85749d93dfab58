"""Show changes to settings files without printing any value that the user wrote, since it may be a credential."""

import difflib
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jetd.environment import remove_url_credentials
from jetd.jsonc import to_strict_json

_HIDDEN = "…"
_WORD = re.compile(r"\w+")
# A member of an object or list is summarized at this depth, such as mcpServers.NAME.
_SUMMARY_DEPTH = 2


class FileChange(NamedTuple):
    path: Path
    # None if the file does not exist.
    old: str | None
    new: str | None
    is_confidential: bool = False


class _Leaf(NamedTuple):
    # Without list indexes, which change when a neighbor is added.
    keys: tuple[str, ...]
    value: str


def format_changes(changes: Sequence[FileChange]) -> Iterator[str]:
    for change in changes:
        if change.new is None:
            yield f"* remove {change.path}"
            continue
        yield f"* {'create' if change.old is None else 'edit'} {change.path}"
        try:
            old, new = (Counter(_parse_leaves(change.path, text or "")) for text in (change.old, change.new))
        except ValueError, RecursionError:
            yield from _format_lines(change)
        else:
            yield from _format_leaves(old, new, is_confidential=change.is_confidential)


def _parse_leaves(path: Path, text: str) -> Iterator[_Leaf]:
    if path.suffix == ".toml":
        return _flatten(tomllib.loads(text.removeprefix("\ufeff")), ())
    if path.suffix in (".json", ".jsonc"):
        return _flatten(json.loads(to_strict_json(text).strip() or "{}"), ())
    raise ValueError(f"{path} is neither JSON nor TOML")


def _flatten(value: object, keys: tuple[str, ...]) -> Iterator[_Leaf]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _flatten(member, (*keys, key))
    elif isinstance(value, list):
        for item in value:
            yield from _flatten(item, keys)
    else:
        yield _Leaf(keys, json.dumps(value, ensure_ascii=False, default=str))


def _format_leaves(old: Counter[_Leaf], new: Counter[_Leaf], *, is_confidential: bool) -> Iterator[str]:
    """Yield the keys of the removed values, then the added values by key."""
    remaining = {leaf.keys[:_SUMMARY_DEPTH] for leaf in new}
    removed = (
        leaf.keys if leaf.keys[:_SUMMARY_DEPTH] in remaining else leaf.keys[:_SUMMARY_DEPTH] for leaf in old - new
    )
    yield from (f"- {'.'.join(keys)}" for keys in dict.fromkeys(removed))
    added: dict[tuple[str, ...], list[str]] = {}
    for leaf in (new - old).elements():
        added.setdefault(leaf.keys[:_SUMMARY_DEPTH] if is_confidential else leaf.keys, []).append(leaf.value)
    for keys, values in added.items():
        yield f"+ {'.'.join(keys)} = {_HIDDEN if is_confidential else remove_url_credentials(' '.join(values))}"


def _format_lines(change: FileChange) -> Iterator[str]:
    """Yield the added lines. In a line that replaces another, the words of the old line are hidden."""
    old, new = (text.splitlines() if text else [] for text in (change.old, change.new))
    for operation, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if operation == "equal":
            continue
        if old_end > old_start:
            yield f"- line {old_start + 1}" + (f" to {old_end}" if old_end > old_start + 1 else "")
        # The matcher can report an unchanged line as moved.
        old_words = set(_WORD.findall("\n".join(old[old_start:old_end])))
        for line in new[new_start:new_end]:
            is_hidden = change.is_confidential or (line.strip() and line in old)
            yield f"+{_HIDDEN if is_hidden else _hide_words(remove_url_credentials(line), old_words)}"


def _hide_words(line: str, words: set[str]) -> str:
    return _WORD.sub(lambda word: _HIDDEN if word[0] in words else word[0], line)
