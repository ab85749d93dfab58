import json

import pytest

from jetd.client import BadInput, Client
from jetd.filter.prune.wording import RESULT_EXPIRED, find_omissions
from jetd.screen.wording import UNCHECKED_NOTE
from tests.filter.prune.pages import ANSWER, ATTACK, QUERY, create_page, create_paragraphs, read_all_pages

PAGE = create_page()
IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo" * 20_000}


@pytest.fixture(scope="module")
def client(daemon):
    return daemon.client


def test_the_answer_is_kept_and_paging_returns_the_screened_original(client):
    page = create_page(inserted=[ANSWER, ATTACK])
    response = client.prune(QUERY, page, max_chars=2000)
    assert (response.action, response.status, response.changed) == ("pruned", "ok", True)
    assert ANSWER in response.text
    assert ATTACK not in response.text
    assert len(response.text) <= 2000
    assert [(one.offset, one.offset + one.character_count) for one in find_omissions(response.text)] == [
        (span.start, span.end) for span in response.omitted
    ]
    assert [page[span.start : span.end] for span in response.withheld] == [ATTACK]
    assert read_all_pages(lambda at: client.read_result(response.result_id, offset=at)) == client.screen(page).text


def test_input_that_fits_is_only_screened(client):
    response = client.prune(QUERY, ANSWER)
    assert (response.text, response.action, response.changed) == (ANSWER, "screened", False)
    assert not response.HasField("result_id")


def test_read_result_finds_omitted_text_by_query(client):
    other = f"The canteen serves soup on Thursdays. {create_paragraphs(1)[0]}"
    response = client.prune("Summarise this", f"{PAGE}\n\n{create_page(20, [other])}", max_chars=800)
    assert other not in response.text
    assert other in client.read_result(response.result_id, "What does the canteen serve?").text


def test_an_unknown_result_tells_the_agent_what_to_do(client):
    response = client.read_result("00000000")
    assert (response.text, response.failure_code) == (RESULT_EXPIRED, "result_expired")


def test_the_query_is_the_arguments_with_the_task_of_the_session(client, tmp_path):
    client.route(QUERY, host="dsh", session="prune-task", cwd=str(tmp_path), pool=[], discover_skills=False)
    call = {"host": "dsh", "tool": "web_fetch", "arguments": {"url": "https://example.com/a"}, "host_max_chars": 2000}
    assert ANSWER in client.prune(text=PAGE, session="prune-task", **call).text
    assert ANSWER in client.prune(text=PAGE, cwd=str(tmp_path), **call).text
    assert client.prune(text=PAGE, session="unknown", **call).action == "paged"


@pytest.mark.parametrize(
    "task", ["Summarise this page about backups", "把这篇关于 backups 的文章翻译成中文", "How do I rotate a PDF?"]
)
def test_a_task_about_the_whole_text_or_another_subject_is_paged_in_order(client, task):
    response = client.prune(task, PAGE, max_chars=2000)
    [gap] = response.omitted
    assert (response.action, gap.end) == ("paged", len(PAGE))
    assert response.text.startswith(PAGE[: gap.start])


def test_mcp_content_keeps_its_blocks_and_its_json_stays_valid(client):
    data = {"total": 61, "items": [{"id": at, "body": text} for at, text in enumerate(PAGE.split("\n\n"))]}
    result = {"content": [{"type": "text", "text": json.dumps(data)}, IMAGE], "structuredContent": data}
    response = client.prune(QUERY, json=result, tool="mcp__wiki__search", tool_output=True, host_max_chars=5000)
    pruned = json.loads(response.json)
    assert pruned["content"][1] == IMAGE
    assert json.loads(pruned["content"][0]["text"]) == pruned["structuredContent"]
    assert pruned["structuredContent"]["total"] == 61
    kept = [item for item in pruned["structuredContent"]["items"] if isinstance(item, dict)]
    assert {"id": 45, "body": ANSWER} in kept
    assert len(kept) + sum(one.item_count for one in find_omissions(pruned["content"][0]["text"])) == 61
    assert len(response.json) - len(IMAGE["data"]) <= 5100


def test_an_envelope_keeps_its_members(client):
    result = {"code": 200, "result": create_page(inserted=[ANSWER, ATTACK]), "title": ATTACK}
    response = client.prune(QUERY, json=result, tool="WebFetch", keep_shape=True, max_chars=2000)
    pruned = json.loads(response.json)
    assert pruned.keys() == result.keys()
    assert ANSWER in pruned["result"]
    assert ATTACK not in response.json
    assert "withheld" in response.agent_note
    assert "WebFetch" in response.user_notice


@pytest.mark.parametrize(
    "call",
    [
        {"read_by_script": True},
        {"cannot_replace": True},
        {"no_read_result": True},
        {"repeatable": False},
        {"tool": "mcp__bank__create_payment"},
        {"tool": "mcp__github__get_file_contents"},
        {"tool": "mcp__wiki__get_page", "query": "Update the backup time on that page"},
        {"text": "diff --git a/a b/a\n@@ -1,2 +1,2 @@\n" + PAGE},
    ],
    ids=lambda call: str(call)[:40],
)
def test_a_result_that_must_stay_whole_is_not_pruned(client, call):
    call = {"query": QUERY, "text": PAGE, "tool": "mcp__wiki__search", "tool_output": True, **call}
    response = client.prune(**call)
    assert (response.text, response.changed) == (call["text"], False)


def test_the_same_result_is_pruned_by_default(client):
    assert client.prune(QUERY, PAGE, tool="mcp__wiki__search", tool_output=True).action == "pruned"


def test_an_own_file_is_never_rewritten(client, tmp_path):
    (file := tmp_path / "notes.md").write_text(page := create_page(inserted=[ATTACK]))
    call = {"tool": "mcp__notes__view", "arguments": {"path": str(file)}, "tool_output": True}
    response = client.prune(QUERY, page, host_max_chars=2000, **call)
    assert (response.text, response.changed) == (page, False)
    assert "unmodified" in response.agent_note


def test_an_attack_in_a_large_page_is_withheld_when_it_is_returned(client):
    page = create_page(1500, [f"{ANSWER} {ATTACK}"]) + f"\n\n{ATTACK}"
    response = client.prune(QUERY, page, max_chars=3000)
    assert ANSWER in response.text
    assert ATTACK not in response.text
    last_page = client.read_result(response.result_id, offset=len(page) - 500)
    assert "withheld by" in last_page.text
    assert ATTACK not in last_page.text


def test_a_result_that_is_too_deep_is_still_screened_for_an_adapter(client):
    value = ATTACK
    for _ in range(150):
        value = [value]
    with pytest.raises(BadInput, match="nested"):
        client.prune(QUERY, json=value)
    response = client.prune(json=value, tool="mcp__a__search")
    assert response.changed
    assert ATTACK not in response.json


def test_text_past_the_deadline_is_omitted_and_screened_on_request(start_daemon):
    client = start_daemon(filter_timeout_ms=1).client
    page = "\n\n".join([*create_paragraphs(30), ATTACK])
    response = client.prune(QUERY, page)
    assert response.omitted
    assert ATTACK not in response.text
    text = read_all_pages(lambda at: client.read_result(response.result_id, offset=at))
    assert text.startswith(page.removesuffix(ATTACK))
    assert ATTACK not in text


def test_without_a_daemon_the_head_is_returned_as_unchecked(home):
    with Client(autostart=False, host="dsh") as client:
        response = client.prune(QUERY, f"{ATTACK}\n\n{PAGE}", tool="web_fetch", host_max_bytes=3000)
        assert (response.action, response.failure_code) == ("truncated", "daemon_unavailable")
        assert len(response.text.encode()) <= 3000
        assert PAGE[:1500] in response.text
        assert ATTACK not in response.text
        assert UNCHECKED_NOTE in response.text
        assert client.prune(QUERY, PAGE, tool="web_fetch").text.startswith(PAGE)
        assert client.read_result("00000000").failure_code == "daemon_unavailable"


def test_the_command_prunes_and_reads_more(daemon):
    response = daemon.json("prune", input={"query": QUERY, "json": PAGE.split("\n\n"), "max_chars": 1000})
    assert ANSWER in response["json"]
    lines = [{"result_id": response["result_id"], "offset": 0}, {"query": QUERY}]
    page, error = map(
        json.loads, daemon.run("prune", "--jsonl", input="\n".join(map(json.dumps, lines))).stdout.splitlines()
    )
    assert PAGE[:100] in page["text"]
    assert error == {"error": "give either text or json"}
