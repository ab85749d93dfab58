"""Separate the user's own sentences from pasted logs, code and documents, by their form and in linear time."""

import re
from collections import Counter

# One line of at most this length is typed, whatever it looks like.
_TYPED_LINE_CHARS = 400
# Unbroken prose of this length beside a few short lines is a pasted document.
_DOCUMENT_CHARS = 1_500
_MAX_SEGMENTS = 6_000
_MIN_TEMPLATE_REPEATS = 4

_FENCED_BLOCK = re.compile(r"(?s)(```|~~~).*?(?:\1|\Z)")
_JSON_START = re.compile(r"\{\s*\"[^\"\n]{1,100}\"\s*:")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_PHRASE = re.compile(rf" [^\W\d_]{{2,20}} [^\W\d_]|[{_CJK}]{{2}}|^/|^[^\W\d_]{{2,20}} [^\W\d_]")
_MACHINE_START = re.compile(
    r"""\s*(?:
        [\[(]?(?:\d{2,4}[-/:]\d\d[-/:]\d\d|[A-Z][a-z]{2}\s+\d+\s\d\d:|\d+\.\d+\.\d+\.\d+\s|[IWEF]\d{4}\s)  # timestamp
      | \[?(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL|FAIL(?:ED)?|PASS(?:ED)?)\b | npm\s(?:ERR|WARN|error|warn)
      | (?:error|warning|fatal|panic)(?:\[\w+\])?: | \[[\w.:/ -]{1,40}\](?<!\[[ x]\])\s | \w+=\S
      | at\s\S+\s?\( | at\s\S+:\d | File\s" | Traceback\s\( | Caused\sby: | [\w.]*(?:Error|Exception): | \S+:\d+:
      | ["'][^"'\n]{1,100}["']\s*: | [a-z][\w.-]*:\s*\S*$                                            # JSON, YAML
      | >|\$\s | @@ | \+\+\+ | diff\s-- | // | /\* | \#include | </?\w+[\s>]                         # quote, code
      | (?:import|package)\s[\w.{*]+(?:$|\s(?:as|from)\s) | from\s\S+\simport\s | (?:def|fn|func|function)\s\w+\(
      | class\s\w+[:(] | (?:const|let|var)\s\w+\s= | [\w.]+\s[-+:]?=\s
    ) | (?:\t|\s{4})\s*[^\s*\d•-]                                                                    # indented
    """,
    re.VERBOSE,
)
_CODE_END = re.compile(r"(?:\)\s?[;{]|[}\]][,;]|[\"'][,;])\s*$")
_PLAIN_WORD = re.compile(rf"\W{{0,3}}[^\W\d_]+(?:['’-][^\W_]+)*\W{{0,4}}|\S*[{_CJK}]\S*")
_DIGITS = re.compile(r"\d+")


def _remove_inline_json(line: str) -> str:
    start = _JSON_START.search(line)
    return f"{line[: start.start()]} {line[start.end() :].rpartition('}')[2]}" if start else line


def _is_prose(segment: str) -> bool:
    if _MACHINE_START.match(segment) or _CODE_END.search(segment[-20:]):
        return False
    words = segment[:_TYPED_LINE_CHARS].split()
    plain_count = sum(bool(_PLAIN_WORD.fullmatch(word)) for word in words)
    is_command = segment.startswith("/") and "/" not in words[0][1:]
    return is_command or (plain_count > 0 and plain_count >= min(0.5 * len(words), max(4, 0.3 * len(words))))


def _get_template(segment: str) -> str:
    """Return what the lines of one log have in common: their start, with numbers masked."""
    return _DIGITS.sub("0", segment[:48])[:32]


def _split_segments(lines: list[str]) -> list[tuple[str, bool]]:
    """Return the short lines and the sentences of the long ones, each with whether its line was long."""
    segments: list[tuple[str, bool]] = []
    for line in map(_remove_inline_json, lines):
        if len(line) <= _TYPED_LINE_CHARS:
            segments.append((line, False))
            continue
        for sentence in dict.fromkeys(_SENTENCE_END.split(line)):
            # A request can follow a paste with no sentence break.
            is_unbroken = len(sentence) > 2 * _TYPED_LINE_CHARS
            parts = (sentence[:200], sentence[-200:]) if is_unbroken else (sentence,)
            segments += ((part, True) for part in parts)
    return segments


def _keep_ends[Item](items: list[Item]) -> list[Item]:
    return items if len(items) <= _MAX_SEGMENTS else items[: _MAX_SEGMENTS // 2] + items[-_MAX_SEGMENTS // 2 :]


def find_own_text(prompt: str) -> str:
    """Return the lines of `prompt` that its author wrote, wherever they are. The result may be empty."""
    if len(prompt) <= _TYPED_LINE_CHARS and "\n" not in prompt.strip() and "```" not in prompt:
        return _remove_inline_json(prompt).strip()
    lines = list(dict.fromkeys(_FENCED_BLOCK.sub("\n", prompt).splitlines()))
    if len(lines) > _MAX_SEGMENTS:
        lines = [line for line in lines if not _MACHINE_START.match(line) and _PHRASE.search(line)]
    segments = _keep_ends(_split_segments(_keep_ends(lines)))
    prose = [(segment, is_long) for segment, is_long in segments if _is_prose(segment)]
    templates = Counter(_get_template(segment) for segment, _ in prose)
    prose = [item for item in prose if templates[_get_template(item[0])] < _MIN_TEMPLATE_REPEATS]
    short_chars = sum(len(segment) for segment, is_long in prose if not is_long)
    long_chars = sum(len(segment) for segment, is_long in prose if is_long)
    has_document = short_chars >= 10 and long_chars > max(_DOCUMENT_CHARS, 5 * short_chars)
    return "\n".join(segment.strip() for segment, is_long in prose if not (is_long and has_document))
