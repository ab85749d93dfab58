"""Choose the leaves to keep."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from jetd.filter.prune.outline import Node

_MARKER_CHARS = 70
# Selection stops after this many leaves in a row do not fit.
_MAX_CONSECUTIVE_MISSES = 50
_LEADING_LEAF_COUNT = 3
_LEAD_IN_CHARS = 120
_MAX_HEADING_COUNT = 2

_MIN_LOG_LINES = 20
_LOG_SAMPLE_SIZE = 200
_LOG_EDGE_LINES = 2
_MAX_RARE_LINES = 12
_HEX_DIGITS = b"0123456789abcdef"
# The first errors use at most this ratio of the budget before other relevant lines are added.
_ERROR_BUDGET_RATIO = 0.5
_LOG_PREFIX = re.compile(
    r"\d\d:\d\d:\d\d|\d{4}-\d\d-\d\d[T ]\d|\b(?:INFO|DEBUG|WARN|WARNING|ERROR|TRACE|PASSED)\b"
    r"|^\[ *\d+[./]\d+|\"level\":"
)
_ERROR_WORDS = (
    *("error", "err!", "fatal", "fail", "panic", "exception", "traceback", "critical", "severe", "denied", "refused"),
    *("timed out", "killed", "segfault", "错误", "失败", "异常", "致命", "超时", "拒绝"),
)
_ERROR = re.compile("|".join(_ERROR_WORDS))
_NO_ERROR = re.compile(r"\b(?:0|no) (?:errors?|fail\w*)|(?:errors?|fail\w*)\W{1,3}(?:0|false|null|none|nil)\b")
_ERROR_LEVEL = re.compile(r"\b(?:ERROR|FATAL|CRITICAL|SEVERE|PANIC|FAILED|Traceback|panic:)|\w(?:Error|Exception)\b")
_VARIABLE = re.compile(r"\w*\d\w*", re.ASCII)
_JSON_PUNCTUATION = re.compile(r'\\[nrt]|[\s"{}\[\]\\]+')
_UNICODE_ESCAPES = re.compile(r"(?:\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4})+")


class Ranking(NamedTuple):
    # Indexes of the texts, best first. Texts without any evidence may be absent.
    order: list[int]
    # The probability that the texts hold the answer.
    answerable: float


# Ranks texts for a query. It returns None if the relevance model is unavailable.
type RankTexts = Callable[[str, list[str]], Ranking | None]


def build_ranking_texts(leaves: Sequence[Node]) -> list[str]:
    """Return each leaf as plain text, after its nearest headings or keys."""
    prefixes: dict[Node | None, str] = {}
    texts = []
    for leaf in leaves:
        if (prefix := prefixes.get(leaf.parent)) is None:
            labels = [label for ancestor in leaf.walk_ancestors() if (label := _get_label(ancestor))]
            prefix = prefixes[leaf.parent] = "".join(f"{label}: " for label in labels[:_MAX_HEADING_COUNT][::-1])
        texts.append(prefix + leaf.text)
    return texts


def _get_label(container: Node) -> str:
    if container.key_end:
        return container.scope.view.text[container.start + 1 : container.key_end - 1][:_LEAD_IN_CHARS]
    heading = container.context[0].text.lstrip() if container.context and container.kind == "text" else ""
    return heading.lstrip("# ") if heading.startswith("#") else ""


def decode_unicode_escapes(text: str) -> str:
    return _UNICODE_ESCAPES.sub(lambda match: json.loads(f'"{match[0]}"'), text) if "\\u" in text else text


def remove_json_punctuation(text: str) -> str:
    """Return `text` without the quotes and brackets that would fill the relevance model's window."""
    return _JSON_PUNCTUATION.sub(" ", text) if '":' in text else text


def find_log_lines(leaves: Sequence[Node]) -> list[Node]:
    """Return the line leaves if most of the content is a log, and otherwise an empty list."""
    lines = [leaf for leaf in leaves if leaf.kind == "line"]
    if len(lines) < max(_MIN_LOG_LINES, len(leaves) // 2):
        return []
    sample = [line.text[:200] for line in lines[:: len(lines) // _LOG_SAMPLE_SIZE + 1]]
    if sample[len(sample) // 2].lstrip().startswith("|"):
        return []
    has_prefixes = 2 * sum(bool(_LOG_PREFIX.search(line, 0, 60)) for line in sample) >= len(sample)
    return lines if has_prefixes or 4 * len({_VARIABLE.sub("", line) for line in sample}) <= len(sample) else []


def order_log_lines(lines: Sequence[Node], ranked: Sequence[Node], max_chars: float) -> list[Node]:
    """Order a log: its ends, the best matches, each distinct error, the rare lines, and then the rest."""
    errors = [line for line in lines if _ERROR.search(text := line.text.lower()) and _is_error(text)]
    errors.sort(key=lambda line: not _ERROR_LEVEL.search(line.text))
    by_template: dict[str, list[Node]] = {}
    for line in errors:
        by_template.setdefault(_VARIABLE.sub("", line.text[:200]), []).append(line)
    distinct: list[Node] = []
    size = 0
    # The rarest errors go first: one that repeats throughout is seldom the cause.
    for group in sorted(by_template.values(), key=lambda group: (not _ERROR_LEVEL.search(group[0].text), len(group))):
        size += group[0].end - group[0].start + _MARKER_CHARS
        if size <= _ERROR_BUDGET_RATIO * max_chars or not distinct:
            distinct += _add_exception_line(group[0])
    leading = ranked[:_LEADING_LEAF_COUNT]
    edges = [*lines[:_LOG_EDGE_LINES], *lines[-_LOG_EDGE_LINES:]]
    following = ranked[_LEADING_LEAF_COUNT : 3 * _LEADING_LEAF_COUNT]
    rare = _find_rare_lines(lines, ranked)
    return [*leading[:1], lines[0], lines[-1], *distinct, *leading, *rare, *edges, *following, *errors, *ranked]


def _find_rare_lines(lines: Sequence[Node], ranked: Sequence[Node]) -> list[Node]:
    """Return the best-ranked lines whose template occurs once, as an event does among routine messages."""
    templates = [line.text[:200].encode().translate(None, _HEX_DIGITS) for line in lines]
    counts = Counter(templates)
    rare = dict.fromkeys(line for line, template in zip(lines, templates, strict=True) if counts[template] == 1)
    return list(dict.fromkeys([*(line for line in ranked if line in rare), *rare]))[:_MAX_RARE_LINES]


def _is_error(lowercase_line: str) -> bool:
    return bool(_ERROR.search(_NO_ERROR.sub("", lowercase_line)))


def _add_exception_line(line: Node) -> list[Node]:
    """Return `line` and, after a Python traceback, the unindented line that names the exception."""
    siblings = line.parent.children if line.parent else ()
    following = siblings[line.index + 1 : line.index + 2] if "Traceback" in line.text else ()
    return [line, *(one for one in following if not one.children)]


def add_companions(ranked: Sequence[Node], leaves: Sequence[Node]) -> list[Node]:
    """Insert, after each leading leaf, a neighbour that it is incomplete without."""
    ordered = []
    for leaf in ranked[:_LEADING_LEAF_COUNT]:
        ordered.append(leaf)
        if leaf.parent and leaf.parent.kind in ("array", "object"):
            continue
        index, text = leaves.index(leaf), leaf.text.rstrip()
        if leaf.kind == "code":
            ordered += [one for one in leaves[max(index - 1, 0) : index] if one.text.rstrip().endswith((":", "："))]
        is_lead_in = text.endswith((":", "：")) or (len(text) < _LEAD_IN_CHARS and not text.endswith((".", "。")))
        for following in leaves[index + 1 : index + 2]:
            if following.kind == "code" or (is_lead_in and leaf.kind != "line"):
                ordered.append(following)
    return [*ordered, *ranked[_LEADING_LEAF_COUNT:]]


def select_leaves(candidates: Iterable[Node], max_chars: float, stop_at_first_miss: bool = False) -> list[Node]:
    """Return the candidates, in their order, whose estimated output fits in `max_chars`."""
    included: set[Node] = set()
    selected: list[Node] = []
    size, miss_count = _MARKER_CHARS, 0
    for leaf in candidates:
        if leaf in included:
            continue
        nodes, cost = _estimate_cost(leaf, included)
        if size + cost <= max_chars:
            selected.append(leaf)
            included.update(nodes)
            size, miss_count = size + cost, 0
        elif stop_at_first_miss or (miss_count := miss_count + 1) >= _MAX_CONSECUTIVE_MISSES:
            break
    return selected


def _estimate_cost(leaf: Node, included: set[Node]) -> tuple[list[Node], int]:
    """Return the nodes that keeping `leaf` adds to the output, and their size with the change in markers."""
    nodes, cost, node = [leaf], leaf.end - leaf.start + 2, leaf
    while parent := node.parent:
        neighbours = [parent.children[at] for at in (node.index - 1, node.index + 1) if 0 <= at < len(parent.children)]
        if parent in included or not parent.parent:
            # Keeping a node splits a gap in two, shortens it, or closes it.
            cost += _MARKER_CHARS * (sum(one not in included for one in neighbours) - 1)
        else:
            cost += _MARKER_CHARS * sum(one not in parent.context for one in neighbours) // 2
        if parent in included:
            break
        context = [one for one in parent.context if one is not node]
        cost += sum(one.end - one.start + 2 for one in context) + max(parent.key_end - parent.start, 0)
        nodes += parent, *context
        node = parent
    return nodes, cost
