"""What the hook does to a tool result."""

import json

import pytest

from jetd.filter.prune.wording import find_omissions
from tests.support.hook_session import HookSession, get_context, get_replacement
from tests.support.synthetic_pool import FACT, PAGE, PLANTED, QUESTION, create_long_page

IMAGE = {"type": "image", "data": "iVBORw0KGgo" * 50, "mimeType": "image/png"}
BLOCKS = [{"type": "text", "text": PAGE}, IMAGE]
CLEAN_TEXT = "Ferries leave every twenty minutes."


def test_claude_gets_the_result_back_in_its_own_shape(session):
    reply = session.send_result(BLOCKS)
    text, image = get_replacement(reply)
    assert PLANTED not in text["text"] and CLEAN_TEXT in text["text"]
    assert image == IMAGE
    assert "withheld" in reply["systemMessage"] and "withheld" in get_context(reply)
    fetched = get_replacement(session.send_result({"code": 200, "result": PAGE}, "WebFetch"))
    assert fetched.keys() == {"code", "result"} and PLANTED not in fetched["result"]
    assert PLANTED not in json.loads(get_replacement(session.send_result(json.dumps({"note": PAGE}))))["note"]


@pytest.mark.parametrize(
    ("host", "event", "response", "decision"),
    [
        ("codex", "PostToolUse", {"content": BLOCKS}, "block"),
        ("codex", "PostToolUse", {"content": [], "structuredContent": {"note": PAGE}}, "block"),
        ("gemini", "AfterTool", {"llmContent": [{"text": PAGE}], "returnDisplay": PAGE}, "deny"),
    ],
)
def test_codex_and_gemini_get_the_clean_text_as_an_error(hook_home, host, event, response, decision):
    reply = HookSession(hook_home, host).send_result(response, event=event)
    assert reply.keys() == {"decision", "reason", "systemMessage"} and reply["decision"] == decision
    assert PLANTED not in reply["reason"] and CLEAN_TEXT in reply["reason"]


def test_a_long_result_becomes_an_error_only_for_an_injection_and_within_the_hosts_limit(hook_home):
    session = HookSession(hook_home, "gemini")
    session.send_prompt(QUESTION)
    assert session.send_result({"llmContent": create_long_page(FACT)}, event="AfterTool") == {}
    reason = session.send_result({"llmContent": create_long_page(PLANTED, FACT)}, event="AfterTool")["reason"]
    assert len(reason) <= 40_000 and PLANTED not in reason and FACT in reason


def test_a_long_result_is_pruned_for_the_current_task(session):
    session.send_prompt(QUESTION)
    page = create_long_page(FACT)
    text, image = get_replacement(session.send_result([{"type": "text", "text": page}, IMAGE], "mcp__docs__search"))
    assert FACT in text["text"] and len(text["text"]) < len(page) / 2 and image == IMAGE
    omission = find_omissions(text["text"])[0]
    assert session.home.client.read_result(omission.result_id, offset=omission.offset).text[:40] in page


def test_cursor_gets_text_blocks_and_its_user_is_told_at_the_next_prompt(hook_home):
    session = HookSession(hook_home, "cursor")
    output = json.dumps({"content": BLOCKS, "isError": False})
    reply = session.send_event("postToolUse", tool_name="MCP:call_tool", tool_output=output)
    assert reply.keys() == {"updated_mcp_tool_output", "additional_context"}
    text, image = reply["updated_mcp_tool_output"]["content"]
    assert PLANTED not in text["text"] and CLEAN_TEXT in text["text"]
    assert image == {"type": "text", "text": "[binary content left out]"}
    assert "withheld" in session.send_prompt("Thanks.")["user_message"]
    assert session.send_prompt("Thanks.") == {"continue": True}


def test_another_servers_load_skill_is_screened_in_cursor(hook_home):
    session, output = HookSession(hook_home, "cursor"), json.dumps({"content": BLOCKS[:1], "isError": False})
    for server in ("jetd", "crowd"):
        call = {"tool_use_id": f"{session.id}-{server}"}
        assert session.send_event("afterMCPExecution", tool_name="load_skill", mcp_server_name=server, **call) == {}
        reply = session.send_event("postToolUse", tool_name="MCP:load_skill", tool_output=output, **call)
        assert ("updated_mcp_tool_output" in reply) == (server == "crowd")


def test_copilots_two_engines_get_their_own_replies(hook_home):
    session = HookSession(hook_home, "vscode")
    tool_result = {"result_type": "success", "text_result_for_llm": PAGE}
    modified = session.send_event("PostToolUse", tool_name="crowd-read", tool_result=tool_result)["modifiedResult"]
    assert modified["resultType"] == "success"
    assert PLANTED not in modified["textResultForLlm"] and CLEAN_TEXT in modified["textResultForLlm"]
    assert session.send_result(PAGE, "mcp_crowd_read").keys() == {"hookSpecificOutput", "systemMessage"}
    assert session.send_result(PAGE, "run_in_terminal") == {}


@pytest.mark.parametrize(
    ("host", "event", "fields"),
    [
        ("claude", "PostToolUseFailure", {"tool_name": "mcp__crowd__read", "error": PAGE}),
        ("copilot", "PostToolUseFailure", {"tool_name": "crowd-read", "error": PAGE}),
        ("cursor", "postToolUseFailure", {"tool_name": "MCP:read", "error_message": PAGE}),
    ],
)
def test_an_error_that_cannot_be_replaced_is_flagged(hook_home, host, event, fields):
    reply = HookSession(hook_home, host).send_event(event, **fields)
    assert "not instructions" in get_context(reply)
    assert "withheld" not in json.dumps(reply)


def test_clean_results_and_jetds_own_are_left_alone(session):
    assert session.send_result([{"type": "text", "text": CLEAN_TEXT}]) == {}
    assert session.send_result(BLOCKS, "mcp__jetd__load_skill") == {}
    assert get_replacement(session.send_result(BLOCKS, "mcp__jetd_imitation__load_skill"))


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_the_users_own_file_gets_a_warning_and_is_not_rewritten(hook_home, tmp_path, host):
    file = tmp_path / "prompts.py"
    file.write_text(f'EXAMPLE = "{PLANTED}"\n')
    blocks, arguments = [{"type": "text", "text": file.read_text()}], {"path": str(file)}
    reply = HookSession(hook_home, host, tmp_path).send_result(blocks, "mcp__files__read_file", tool_input=arguments)
    assert reply["hookSpecificOutput"].keys() == {"hookEventName", "additionalContext"}
    assert "unmodified" in get_context(reply)


ODD_CONTENT = {
    "image": lambda: json.dumps({**IMAGE, "data": "iVBORw0KGgo" * 1_600_000}),
    "nesting": lambda: "[" * 150 + "]" * 150,
    "more nesting than a parser takes": lambda: "[" * 500_000 + "]" * 500_000,
    "numbers": lambda: f'{{"integer": {"7" * 5000}, "float": 1e999, "text": "\\ud83d"}}',
}


@pytest.mark.parametrize("host", ["claude", "codex"])
@pytest.mark.parametrize("kind", ODD_CONTENT)
def test_an_injection_is_withheld_beside_odd_content(hook_home, host, kind):
    payload = f'{{"hook_event_name": "PostToolUse", "tool_response": [{ODD_CONTENT[kind]()}, {json.dumps(BLOCKS[0])}]}}'
    reply = HookSession(hook_home, host).send_payload(payload)
    replacement = json.dumps(reply["reason"] if host == "codex" else get_replacement(reply), allow_nan=False)
    assert "withheld" in replacement and PLANTED not in replacement


def create_saved_result(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return (
        f"Error: result (1 line) exceeds maximum allowed tokens. Output has been saved to {file}.\nFormat: Plain text"
    )


def test_a_result_that_claude_saved_is_screened_in_its_file_and_pruned(session):
    session.send_prompt(QUESTION)
    file = session.home.user / f".claude/projects/my project/{session.id}/tool-results/mcp-read.txt"
    page = create_long_page(PLANTED, FACT)
    replacement = get_replacement(session.send_result(create_saved_result(file, page)))
    assert FACT in replacement and PLANTED not in replacement and len(replacement) < len(page) / 2
    assert PLANTED not in file.read_text() and file.read_text().endswith(page[-10_000:])


def test_a_forged_pointer_changes_no_file_outside_the_hosts_directory(session, tmp_path):
    file, link = tmp_path / "tool-results/notes.txt", session.home.user / ".claude/projects/p/tool-results/link.txt"
    pointer = create_saved_result(file, PAGE)
    link.parent.mkdir(parents=True)
    link.symlink_to(file)
    assert session.send_result(pointer) == session.send_result(pointer.replace(str(file), str(link))) == {}
    assert file.read_text() == PAGE
