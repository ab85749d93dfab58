"""Matching of tool and server names against wildcard patterns, in every host's spelling."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_MCP_PREFIX = re.compile(r"mcp(?:__|[_:])")
_EXPLICIT_SEPARATOR = re.compile(r"__|[/:]")
_WORD_SEPARATOR = re.compile(r"[_. -]+")
# These hosts join a server and a tool with one character and add no prefix.
_UNPREFIXED_HOSTS = ("opencode", "copilot")
_MAX_NAME_CHARS = 300


def _split_name(name: str, may_have_server: bool) -> list[tuple[str, str]]:
    """Return each possible (server, tool) pair of a name without its MCP prefix. An unknown server is empty."""
    if len(parts := _EXPLICIT_SEPARATOR.split(name, 1)) == 2:
        return [(_WORD_SEPARATOR.sub("_", parts[0]), _WORD_SEPARATOR.sub("_", parts[1]))]
    words = _WORD_SEPARATOR.split(name)
    return [("_".join(words[:index]), "_".join(words[index:])) for index in range(len(words) if may_have_server else 1)]


def matches_tool(patterns: Iterable[str], tool: str, server: str = "", host: str = "") -> bool:
    """Return whether a pattern names `tool`, its server, or both, as `docs`, `read_*` and `mcp__docs__*` do."""
    if not tool or len(tool) > _MAX_NAME_CHARS:
        return False
    tool = tool.lower()
    prefix = _MCP_PREFIX.match(tool)
    name = tool[prefix.end() :] if prefix else tool
    pairs = _split_name(name, tool.startswith("mcp_") or host in _UNPREFIXED_HOSTS)
    if server:
        server = _WORD_SEPARATOR.sub("_", server.lower())
        pairs = [pair for pair in pairs if pair[0] == server] or [(server, _WORD_SEPARATOR.sub("_", name))]
    for pattern in (pattern.lower().removeprefix("tool:") for pattern in patterns):
        if fnmatchcase(tool, pattern):
            return True
        pattern_prefix = _MCP_PREFIX.match(pattern)
        if pattern_prefix and not (prefix or any(pair[0] for pair in pairs)):
            continue
        unprefixed = pattern[pattern_prefix.end() :] if pattern_prefix else pattern
        for server_pattern, tool_pattern in _split_name(unprefixed, may_have_server=True):
            for server_name, tool_name in pairs:
                if server_pattern:
                    is_match = fnmatchcase(server_name, server_pattern) and fnmatchcase(tool_name, tool_pattern)
                else:
                    is_match = any(part and fnmatchcase(part, tool_pattern) for part in (server_name, tool_name))
                if is_match:
                    return True
    return False
