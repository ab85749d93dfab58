"""Seeded properties of Prune and read_result, with the real patterns and an arbitrary ranking."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jetd.errors import BadInput
from jetd.filter.prune.pruning import PruneContext, prune_content
from jetd.filter.prune.reading import read_result
from jetd.filter.prune.reduction import Backend
from jetd.filter.prune.selection import Ranking
from jetd.filter.prune.store import ResultStore
from jetd.filter.prune.wording import OMITTED_KEY, find_omissions, remove_markers
from jetd.screen.response import respond_locally
from jetd.screen.wording import FIELD
from jetd.v1 import jetd_pb2 as pb
from tests.filter.prune.pages import ATTACK, create_page, create_paragraphs, read_all_pages

SEEDED = settings(derandomize=True, max_examples=60, deadline=None)


def screen_with_patterns(request):
    response = respond_locally(request, "")
    response.screening = "onboard+local"
    del response.unread[:]
    return response


class Pruner:
    """Ranks the texts that contain the query first, and the rest in a seeded order."""

    def __init__(self, store=None):
        self.store = store or ResultStore()
        self.backend = Backend(screen_with_patterns, self.rank_texts, has_detector=True)

    def rank_texts(self, query, texts):
        order = random.Random(len(texts)).sample(range(len(texts)), len(texts))
        return Ranking(sorted(order, key=lambda index: query not in texts[index]), 1.0)

    def prune(self, query="needle", **fields):
        return prune_content(pb.PruneRequest(query=query, **fields), PruneContext(self.backend, self.store, 2000))

    def read_all(self, result_id):
        return read_all_pages(
            lambda offset: read_result(
                pb.ReadResultRequest(result_id=result_id, offset=offset), self.store, self.backend
            )
        )


def is_subsequence(part, whole):
    remaining = iter(whole)
    return all(character in remaining for character in part)


def assert_is_pruned_from(pruned, original):
    """Assert that `pruned` is `original` less some members, items and text, and that its item counts add up."""
    if isinstance(original, dict):
        kept = {key: value for key, value in pruned.items() if not key.startswith((OMITTED_KEY, FIELD))}
        omitted = [value for key, value in pruned.items() if key.startswith(OMITTED_KEY)]
        assert len(kept) + sum(one.item_count for one in find_omissions("".join(omitted))) == len(original)
        for key, value in kept.items():
            assert_is_pruned_from(value, original[key])
    elif isinstance(original, list):
        index = 0
        for item in pruned:
            if isinstance(item, str) and item and not remove_markers(item) and find_omissions(item)[0].item_count:
                index += find_omissions(item)[0].item_count
            else:
                assert_is_pruned_from(item, original[index])
                index += 1
        assert index == len(original)
    elif isinstance(original, str) and original.startswith('{"nested"') and remove_markers(pruned):
        assert_is_pruned_from(json.loads(pruned), json.loads(original))
    elif isinstance(original, str):
        assert is_subsequence(remove_markers(pruned), original)
    else:
        assert pruned == original


BLOCKS = [
    *create_paragraphs(2),
    "# Title",
    "### 小标题",
    "- one\n- two\n  - three",
    "```python\n" + "print('x')\n\n" * 30 + "```",
    "```\nnever closed",
    "| a | b |\n|---|---|\n" + "| 1 | 2 |\n" * 60,
    "name,size\r\n" + "x,1\r\n" * 90,
    "12:00:01 INFO started\n" * 25 + "12:00:02 ERROR failed\n  at main",
    "这是一句话，没有空格。" * 70,
    "x" * 900,
    '😀 "quoted" \\ back\tslash',
    " " * 300,
]
blocks = st.integers(0, len(BLOCKS) - 1).map(lambda index: BLOCKS[index]) | st.text(max_size=40)
separators = st.sampled_from(["\n\n", "\n", "\r\n\r\n", " "])
texts = st.lists(st.tuples(blocks, separators).map("".join), max_size=12).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | blocks | st.builds(lambda: list(range(150))),
    lambda children: st.lists(children, max_size=8) | st.dictionaries(st.text(max_size=6), children, max_size=6),
    max_leaves=25,
)
values |= values.map(lambda value: [json.dumps({"nested": json.dumps({"nested": value})})])
limits = st.integers(250, 2500)


@SEEDED
@given(texts, st.booleans(), texts, limits)
def test_text_is_a_subsequence_of_the_screened_input_and_paging_returns_all_of_it(before, is_poisoned, after, limit):
    text, pruner = before + f"\n\n{ATTACK}\n\n" * is_poisoned + after, Pruner()
    response = pruner.prune(text=text, max_chars=limit)
    screened = screen_with_patterns(pb.ScreenRequest(text=text)).text
    assert len(response.text) <= limit
    assert is_subsequence(remove_markers(response.text), screened)
    assert len(find_omissions(response.text)) == len(response.omitted)
    assert (pruner.read_all(response.result_id) if response.omitted else response.text) == screened


@SEEDED
@given(values, limits, st.sampled_from([None, 2]), st.booleans())
def test_json_stays_valid_and_counts_its_omitted_items(value, limit, indent, ensure_ascii):
    source, pruner = json.dumps(value, indent=indent, ensure_ascii=ensure_ascii), Pruner()
    response = pruner.prune(json=source, max_chars=limit)
    assert len(response.json) <= limit
    if not response.withheld:
        assert_is_pruned_from(json.loads(response.json), value)
        assert (pruner.read_all(response.result_id) if response.omitted else response.json) == source


@SEEDED
@given(st.lists(texts, min_size=1, max_size=4), st.integers(3000, 6000))
def test_mcp_blocks_keep_their_shape_within_the_byte_limit(block_texts, limit):
    content = [{"type": "text", "text": text} for text in block_texts]
    response = Pruner().prune(json=json.dumps(content), tool="mcp__a__search", host_max_bytes=limit + 4000)
    assert len(response.json.encode()) <= limit + 4000
    if not response.withheld:
        assert_is_pruned_from(json.loads(response.json), content)


@pytest.mark.parametrize("wrap", [str, lambda page: json.dumps({"result": json.dumps(page.split("\n\n"))})])
def test_a_large_input_is_screened_in_the_parts_that_are_returned(wrap):
    text, pruner = wrap(create_page(800, [f"The needle is here. {ATTACK}"])), Pruner()
    response = pruner.prune(text=text, max_chars=20_000)
    assert "The needle is here. [withheld" in response.text
    assert pruner.read_all(response.result_id) == screen_with_patterns(pb.ScreenRequest(text=text)).text


def test_a_kept_block_comes_with_its_headings_and_a_row_with_its_header():
    rows = "\n".join(f"| item {number} | {'needle' if number == 150 else 'hay'} |" for number in range(200))
    code = "```sh\nfind needle\n\nexit 0\n```"
    filler = "\n\n".join(create_paragraphs(20))
    text = f"# Guide\n\n{filler}\n\n## Stock\n\n| name | kind |\n|---|---|\n{rows}\n\n## Usage\n\n{filler}\n\n{code}"
    output = Pruner().prune(text=text, max_chars=700).text
    expected = ["# Guide", "## Stock", "| name | kind |\n|---|---|", "| item 150 | needle |", "## Usage", code]
    assert sorted(expected, key=output.index) == expected


def test_a_log_keeps_its_errors_and_its_first_and_last_lines():
    lines = [f"12:{number // 60:02}:{number % 60:02} INFO request {number} served" for number in range(900)]
    lines[400] = '12:06:40 ERROR Traceback (most recent call last):\n  File "a.py", line 3\nKeyError: "tenant"'
    lines[600] = "12:10:00 致命错误：磁盘已满"
    output = Pruner().prune("What happened?", text="\n".join(lines), max_chars=1200).text
    assert all(lines[index] in output for index in (0, 400, 600, -1))


def test_an_original_that_cannot_be_fetched_again_is_never_evicted_and_is_not_pruned_without_room():
    page = create_page()
    pruner = Pruner(ResultStore(capacity_bytes=len(page), pinned_capacity_bytes=2 * len(page)))
    call = {"text": page, "tool": "mcp__jobs__run", "tool_output": True}
    pinned, evicted = pruner.prune(**call), pruner.prune(**call, repeatable=True)
    assert pruner.prune(**call).text == page
    pruner.prune(**call, repeatable=True)
    assert pruner.read_all(pinned.result_id) == page
    assert pruner.store.get_result(evicted.result_id) is None


def test_a_limit_that_no_marker_fits_in_is_an_error():
    with pytest.raises(BadInput, match="max_chars is too small"):
        Pruner().prune(text=create_page(), max_chars=10)
