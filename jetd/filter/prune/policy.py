"""Decide from the tool call and the task whether a result may be pruned."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from jetd.filter.prune.content import Content
from jetd.v1 import jetd_pb2 as pb

_MAX_ARGUMENT_CHARS = 500
_MAX_ARGUMENT_DEPTH = 3
_URL = re.compile(r"https?://[!-~]+")
_OPTION_KEY = re.compile(r"(?:format|mode|type|sort|order|direction|cursor|token|lang|language|encoding|headers)", re.I)

_WHOLE_TEXT_TASK = re.compile(
    r"""\b(?:summari[sz]e|tl;?dr|proof-?read|transcribe|paraphrase|recap|sum\ (?:it\ |this\ )?up|verbatim|word\ count
        |(?:give|write|make|provide|need|want|prepare|create|produce)\ (?:\w+\ ){0,4}
            (?:summary|overview|translation|outline)
        |(?:summary|overview|translation|outline|gist)\ of\ (?:this|that|it|the\ (?:page|article|doc\w*|text|post))
        |(?:main|key)\ (?:points|takeaways)|word\ for\ word|in\ its\ entirety
        |(?:whole|entire|full|complete)\ (?:text|page|article|document|content|list|post|paper|transcript|log|file)s?
        |(?:list|extract|enumerate|export|find|get|show)\ (?:me\ )?(?:all|every|each)
        |how\ many\ (?:\w+\ ){0,2}(?:rows|items|entries|lines|records|results|words|paragraphs|errors|occurrences)
        |how\ many\ [^.?!]{0,60}\b
            (?:are\ (?:listed|mentioned)|appears?|(?:in|on)\ (?:this|the)\ (?:page|list|table|log))
        |what\ is\ (?:this|the)\ (?:page|article|post|paper|document|text)\ about)\b
      |(?:^|[.,;:!?]\s|\b(?:and|then|please|you|to|me)\s)(?:translate|count|tally)\s
      |总结|總結|概括|概述|归纳|歸納|摘要|梳理|全文|整篇|通读|逐字|逐句|校对|要点|主要内容|(?<![小学传])[讲说][了的是]*(?:什么|啥)
      |翻[译譯][成为為一下这這该到]|(?:^|[请帮我并，])翻[译譯]|[译译翻]成|统计(?:一下|出|这|其中|所有)|(?:^|[请我并])统计|数一[数下]
      |(?:列出|提取|找出|列举)(?:所有|全部|每)|多少(?:条(?:记录|数据|结果|日志)|行|个字)
      |出现了?(?:多少|几)次""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_EDIT_TASK = re.compile(
    r"\b(?:edit|update|rewrite|revise|modify|change|fix|correct|append|add|replace|remove|delete|reformat|save|copy)\b"
    r"|修改|编辑|更新|改写|重写|修正|修复|改成|改为|追加|添加|替换|删除|删掉|保存|复制",
    re.IGNORECASE,
)
_WORD_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_FILE_NOUNS = frozenset({"file", "files", "blob", "diff", "patch", "gist", "notebook"})
_DOCUMENT_NOUNS = frozenset(
    {"page", "doc", "document", "note", "wiki", "draft", "config", "template", "issue", "post", "content", "workflow"}
)
_SEARCH_WORDS = frozenset({"search", "list", "query", "find", "web", "url"})
_READ_VERBS = frozenset({"get", "list", "search", "read", "fetch", "find", "view", "show", "describe", "lookup"})
_WRITE_VERBS = frozenset(
    {"create", "delete", "remove", "send", "pay", "charge", "transfer", "submit", "write", "update", "pop", "consume"}
)
_DIFF = re.compile(r"(?:^|\\n|\")(?:diff --git |@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@)", re.MULTILINE)
_DIFF_SAMPLE_CHARS = 3000


def build_query(query: str, arguments: str, task: str) -> str:
    """Join the explicit query, the text in the tool's arguments, and the task."""
    values: list[str] = []
    with contextlib.suppress(ValueError, RecursionError):
        values += _extract_argument_texts(json.loads(arguments or "{}"), _MAX_ARGUMENT_DEPTH)
    texts = (_URL.sub(" ", text).strip() for text in (query, " ".join(values)[:_MAX_ARGUMENT_CHARS], task))
    return "\n".join(dict.fromkeys(filter(None, texts))).encode(errors="replace").decode()


def _extract_argument_texts(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str) and _URL.fullmatch(value):
        # The rest of a URL describes the whole page, so it does not tell its parts apart.
        url = urlsplit(value)
        yield from (text for key, text in parse_qsl(url.query) if key in ("q", "query", "search", "wd"))
        yield unquote(url.fragment)
    elif isinstance(value, str):
        yield value
    elif depth and isinstance(value, dict | list):
        items = (
            [item for key, item in value.items() if not _OPTION_KEY.fullmatch(key)]
            if isinstance(value, dict)
            else value
        )
        for item in items:
            yield from _extract_argument_texts(item, depth - 1)


def needs_whole_text(query: str) -> bool:
    """Return whether `query` asks to summarise, translate or count, which no selection can serve."""
    return bool(_WHOLE_TEXT_TASK.search(query[:4000]))


def get_repeatability(request: pb.PruneRequest) -> bool | None:
    """Return whether the tool can safely be called again, or None if neither the host nor its name tells."""
    if request.HasField("repeatable"):
        return request.repeatable
    if not (request.tool and request.tool_output):
        return True
    for word in _split_tool_name(request.tool):
        if word in _READ_VERBS or word in _WRITE_VERBS:
            return word in _READ_VERBS
    return None


def _split_tool_name(tool: str) -> list[str]:
    return [word.lower() for word in _WORD_BOUNDARY.split(tool[:200].rpartition("__")[2])]


def may_be_written_back(tool: str, task: str, content: Content) -> bool:
    """Return whether the result is a diff, a file, or a document that the task asks to edit."""
    if any(_DIFF.search(part.text, 0, _DIFF_SAMPLE_CHARS) for part in content.parts):
        return True
    words = set(_split_tool_name(tool))
    if words & _SEARCH_WORDS:
        return False
    return bool(words & _FILE_NOUNS or (words & _DOCUMENT_NOUNS and _EDIT_TASK.search(task)))
