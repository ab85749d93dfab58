"""The totals count each request once, whatever else a transcript holds."""

import copy
import json
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jetd.hosts import load_transcript_format
from jetd.report.inventory import Inventory
from jetd.report.ledger import HostLedger
from jetd.report.reading import ReadLog
from jetd.report.summary import USAGE_FIELDS, list_transcripts, read_transcripts, summarize_host
from jetd.route.messages import render_body
from jetd.route.pool import Capability
from tests.support.environment import write_skill
from tests.support.skill_files import write_file
from tests.support.transcripts import create_attachment, create_response, create_tool_call, write_transcript

seeded = settings(
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def read_summary(host="claude"):
    ledger, log = HostLedger(Inventory(host, load_transcript_format(host))), ReadLog()
    read_transcripts(ledger, list_transcripts(ledger.inventory), log, lambda byte_count: None)
    return summarize_host(ledger), log.skipped


def get_usage(summary):
    return [summary[name] for name in USAGE_FIELDS]


@seeded
@given(st.lists(st.tuples(*[st.integers(0, 10**6)] * 4), min_size=1, max_size=12), st.randoms(use_true_random=False))
def test_streaming_resuming_and_damage_change_no_total(home, usages, generator):
    shutil.rmtree(home.user / ".claude", ignore_errors=True)
    records, damaged_count = [], 0
    for usage in usages:
        response = create_response(*usage)
        partial = copy.deepcopy(response)
        partial["message"]["usage"]["output_tokens"] //= 2
        records += [partial] * generator.randrange(3) + [response]
    lines = []
    for record in records:
        lines.append(record)
        if generator.random() < 0.2:
            lines.append(generator.choice([json.dumps(record)[:30], "[]", "\0\0", '{"type": "assistant"}']))
            damaged_count += 1
    write_transcript(home.user, "original", lines)
    write_transcript(home.user, "resumed", records[: generator.randrange(len(records) + 1)])
    summary, skipped = read_summary()
    assert get_usage(summary) == [len(usages), *map(sum, zip(*usages, strict=True))]
    assert (summary["sessions"], len(skipped)) == (1, damaged_count)


KEYS = [
    "type",
    "message",
    "usage",
    "id",
    "content",
    "attachment",
    "payload",
    "info",
    "data",
    "tokens",
    "toolCalls",
    "timestamp",
    "time",
    "source",
    "kind",
    "role",
    "input_tokens",
    "inputTokens",
    "input",
    "name",
    "call_id",
    "header",
    "tools",
    "result",
    "messages",
]
TYPES = [
    "assistant",
    "user",
    "attachment",
    "tool_use",
    "response_item",
    "token_usage_record",
    "event_msg",
    "gemini",
    "assistant/message",
    "user/message",
    "request/header",
    "tool/call",
    "skill_listing",
    "message",
    "function_call",
    "2027-01-05",
]
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(TYPES),
    lambda children: st.lists(children, max_size=2) | st.dictionaries(st.sampled_from(KEYS), children, max_size=5),
    max_leaves=12,
)
FILES = {
    "claude": ".claude/projects/a/b.jsonl",
    "codex": ".codex/sessions/rollout-a.jsonl",
    "gemini": ".gemini/tmp/a/chats/session-a.jsonl",
    "dsh": ".dsh/sessions/a/b/session.jsonl",
}


@seeded
@given(
    st.lists(st.tuples(st.sampled_from(TYPES), st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=4)), max_size=6)
)
def test_a_record_of_any_shape_is_counted_or_skipped(home, records):
    for host, file in FILES.items():
        write_file(home.user / file, "\n".join(json.dumps(fields | {"type": kind}) for kind, fields in records))
        summary, skipped = read_summary(host)
        assert min(get_usage(summary)) >= 0
        assert summary["requests"] + len(skipped) <= len(records)


@pytest.mark.parametrize(
    ("host", "file"),
    [
        ("opencode", ".local/share/opencode/opencode.db"),
        ("hermes", ".hermes/state.db"),
        ("dsh", ".dsh/sessions/a/b/session.v4.jsonl.zstd"),
        ("gemini", ".gemini/tmp/a/chats/session-a.json"),
    ],
)
def test_a_damaged_file_is_named(home, host, file):
    write_file(home.user / file, "Not a transcript. " * 100)
    assert [record["path"] for record in read_summary(host)[1]] == [str(home.user / file)]


def test_a_bom_crlf_and_an_unpaired_surrogate_are_read(home):
    file = write_transcript(home.user, "a", create_tool_call("mcp__web__get", {}, "Cut \ud83d", uncached=5))
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    summary, skipped = read_summary()
    assert (summary["input_tokens"], summary["servers"][0]["calls"], skipped) == (5, 1, [])


def test_an_older_codex_repeats_its_running_total(home):
    def create_count(total):
        usage = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 7}
        info = {"total_token_usage": {"total_tokens": total}, "last_token_usage": usage}
        return json.dumps({"type": "event_msg", "payload": {"type": "token_count", "info": info}})

    write_file(home.user / FILES["codex"], "\n".join(map(create_count, (107, 107, 214))))
    assert get_usage(read_summary("codex")[0]) == [2, 80, 120, 0, 14]


def create_cached_responses(count):
    return [create_response(cache_write=10_000), *(create_response(cache_read=10_000) for _ in range(count - 1))]


def test_a_body_with_no_trim_is_a_loss_and_a_trim_is_a_gain(home):
    for index in range(40):
        write_skill(home.user / ".claude/skills", f"skill-{index}", f"Task {index}. " + "Details. " * 40)
    body = render_body(Capability("skill:skill-1", "skill", "skill-1", body="Step. " * 600))
    listed = create_attachment("skill_listing", content="- skill-1: Task 1.")
    write_transcript(
        home.user,
        "a",
        [listed, create_attachment("hook_additional_context", content=[body]), *create_cached_responses(10)],
    )
    loss = read_summary()[0]
    # The body is about 940 tokens of each 10,000-token request, and jetd's own tools add a few more.
    assert 1.1 < loss["net_cost_ratio"] < 1.13 and loss["removed_tokens"] == 0
    assert loss["skills"][0] | {"name": "skill-1", "added": 1, "never_used": False} == loss["skills"][0]
    trimmed = create_attachment("skill_listing", content="- skill-1\n- built-in: Kept.")
    write_transcript(
        home.user,
        "a",
        [
            trimmed,
            create_attachment("hook_additional_context", content=["[jetd] If one fits"]),
            *create_cached_responses(10),
        ],
    )
    assert 0.7 < read_summary()[0]["net_cost_ratio"] < 0.78


def test_pruning_is_net_of_what_the_agent_reads_back(home):
    marker = "Start. [jetd omitted 20000 chars; read_result(result_id=abc, offset=7)]"
    pruned = create_tool_call("mcp__web__get", {}, marker, cache_write=10_000)
    read_back = create_tool_call("mcp__jetd__read_result", {}, "x" * 20_000 + marker, cache_read=10_000)
    write_transcript(home.user, "a", [*pruned, create_response(cache_read=10_000)])
    assert read_summary()[0]["pruning"]["net_saved_cost"] == pytest.approx(1.25 * 5000, rel=0.02)
    write_transcript(home.user, "a", [*pruned, *read_back, create_response(cache_read=10_000, cache_write=5000)])
    pruning = read_summary()[0]["pruning"]
    assert (pruning["pruned_results"], pruning["read_result_calls"]) == (1, 1)
    assert pruning["net_saved_cost"] < 0


def test_only_skills_with_similar_descriptions_overlap(home):
    descriptions = {
        "pdf-a": "Fill in PDF forms and extract their fields",
        "pdf-b": "Extract the fields of PDF forms and fill them in",
        "week-a": "根据提交记录生成本周工作周报",
        "week-b": "根据提交记录生成工作周报",
        "other": "Find out why users cannot sign in and fix their sessions",
    }
    for name, description in descriptions.items():
        write_skill(home.user / ".claude/skills", name, description)
    overlaps = {row["name"]: row["overlaps"] for row in read_summary()[0]["skills"]}
    assert overlaps == {"pdf-a": ["pdf-b"], "pdf-b": ["pdf-a"], "week-a": ["week-b"], "week-b": ["week-a"], "other": []}
