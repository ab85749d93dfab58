"""JSON with comments and trailing commas, in which editors keep their settings."""

import re

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*+|/\*(?s:.*?)(?:\*/|\Z)|\A\ufeff)")
_STRING_OR_LAST_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[]}}])")


def remove_comments(text: str) -> str:
    """Spaces take their place, so that every position and line number stays what it was."""
    return _STRING_OR_COMMENT.sub(_blank, text)


def to_strict_json(text: str) -> str:
    """Positions stay here too."""
    return _STRING_OR_LAST_COMMA.sub(_blank, remove_comments(text))


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0]
