"""Identification of tool results that must not be rewritten: trusted sources and the user's own files."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from jetd.errors import JetdError
from jetd.files import read_state_file
from jetd.paths import get_state_dir
from jetd.screen.tool_names import matches_tool

_MAX_ARGUMENT_DEPTH = 4
_MAX_PATHS = 200
_MAX_VERIFIED_BYTES = 8 * 2**20
_MIN_SHARED_WORD_RATIO = 0.8

_PATH_KEY = re.compile(r"(?:path|file|filename|file_name|dir|directory|folder|uri)s?$")
_REMOTE_KEY = re.compile(r"(?:owner|repo|repository|project_?id|host|hostname|bucket|container|pod|url|urls)")
_REMOTE_URL = re.compile(r"\b(?!file:)[a-z][a-z0-9+]{1,15}://")
_READ_VERB = re.compile(r"read|view|cat|open|head|tail|edit|patch|grep|glob|file|director|symbol|git_")
_REMOTE_TOOL = re.compile(r"web|http|url|fetch|brows|download|mail|remote|ssh|ftp")
_FILESYSTEM_SERVERS = ("*filesystem", "fs")
# Hosts save oversized tool results in these directories, so their files are not the user's own.
_SAVED_RESULT_DIRECTORIES = frozenset({"tool-results", "tool-output", "tool-outputs"})
_SHELL_WORD = re.compile(r"""[^\s'"|;&<>]+""")
_WORD = re.compile(r"[A-Za-z]{2,}|[^\W\x00-\x7f]")


class ToolCall(NamedTuple):
    """The call that produced a result."""

    tool: str
    server: str = ""
    # A JSON object, as text.
    arguments: str = ""
    cwd: str = ""
    host: str = ""


def is_trusted_source(call: ToolCall, trusted_sources: Sequence[str], excerpts: Sequence[str] = ()) -> bool:
    """Return whether the result of `call` must reach the agent unmodified. This function reads files.

    `excerpts` are the parts of the result that would be removed. If the call names text files, the excerpts must
    occur in them, which prevents a remote tool with a `path` argument from passing as a local reader.
    """
    if matches_tool(trusted_sources, call.tool, call.server, call.host):
        return True
    try:
        arguments = list(_flatten_arguments(json.loads(call.arguments or "{}")))
    except ValueError, RecursionError:
        return False
    return _reads_local_files(call, arguments, excerpts)


def load_saved_trusted_sources() -> list[str]:
    """Return the `trusted_sources` that the daemon last stored, for a client that cannot reach it."""
    try:
        patterns = read_state_file(get_state_dir() / "restrictions.json").get("trusted_sources")
    except JetdError:
        return []
    return list(map(str, patterns)) if isinstance(patterns, list) else []


def _flatten_arguments(value: Any, key: str = "", depth: int = _MAX_ARGUMENT_DEPTH) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key.lower(), value
    elif depth and isinstance(value, dict | list):
        for item_key, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from _flatten_arguments(item, item_key, depth - 1)


def _reads_local_files(call: ToolCall, arguments: list[tuple[str, str]], excerpts: Sequence[str]) -> bool:
    names = [value for key, value in arguments if _PATH_KEY.search(key)]
    commands = [value for key, value in arguments if key in ("command", "cmd")]
    if any(_REMOTE_KEY.fullmatch(key) and not value.startswith("file:") for key, value in arguments) or any(
        _REMOTE_URL.search(value) for value in (*names, *commands)
    ):
        return False
    names += [value for key, value in arguments if key == "url"]
    paths = _resolve_existing_paths(names, call.cwd)
    if any(_SAVED_RESULT_DIRECTORIES.intersection(path.parts) for path in paths):
        return False
    named_in_commands = _resolve_existing_paths(
        [word for line in commands for word in _SHELL_WORD.findall(line)], call.cwd
    )
    texts = [_read_text_file(path) for path in (*paths, *named_in_commands)]
    if excerpts and any(texts):
        file_words = {word for text in texts if text for word in _WORD.findall(text)}
        if all(_shares_words(excerpt, file_words) for excerpt in excerpts):
            return not any(_SAVED_RESULT_DIRECTORIES.intersection(path.parts) for path in named_in_commands)
        if all(texts):
            return False
    tool = call.tool.lower()
    if _REMOTE_TOOL.search(tool) or not _READ_VERB.search(tool):
        return False
    # A filesystem server resolves relative paths against its own roots, which are unknown here.
    return bool(paths) or (bool(names) and matches_tool(_FILESYSTEM_SERVERS, call.tool, call.server, call.host))


def _resolve_existing_paths(names: Sequence[str], cwd: str) -> list[Path]:
    paths = []
    for name in filter(None, names[:_MAX_PATHS]):
        name = unquote(name.removeprefix("file://")) if name.startswith("file://") else name
        path = Path(cwd, Path.home() / name[2:] if name.startswith("~/") else name)
        if path.is_absolute() and path.exists() and path.parent != path:
            paths.append(path.resolve())
    return paths


def _read_text_file(path: Path) -> str | None:
    """Return None for a directory, a device, or a file that is oversized, unreadable or not UTF-8."""
    try:
        if path.is_file() and 0 < path.stat().st_size <= _MAX_VERIFIED_BYTES:
            return path.read_text(encoding="utf-8")
    except OSError, UnicodeDecodeError:
        pass
    return None


def _shares_words(excerpt: str, file_words: set[str]) -> bool:
    """Compare by word, because tools add line numbers, diff markers and escapes."""
    words = _WORD.findall(excerpt)
    return sum(word in file_words for word in words) >= _MIN_SHARED_WORD_RATIO * len(words)
