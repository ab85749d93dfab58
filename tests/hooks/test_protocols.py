import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jetd.hooks.protocol import Outcome
from jetd.hooks.replies import encode_reply
from jetd.hosts import BUILT_IN_HOSTS, load_hook_protocol

KINDS = {
    "SessionStart": {"start", "clear", "compaction"},
    **{name: {"compaction"} for name in ("PreCompact", "PostCompact", "PreCompress", "preCompact")},
    **{name: {"prompt"} for name in ("UserPromptSubmit", "BeforeAgent", "beforeSubmitPrompt")},
    **{name: {"result"} for name in ("PostToolUse", "PostToolUseFailure", "AfterTool", "postToolUse")},
}
FIELDS = (
    "session_id conversation_id sessionId cwd workspace_roots prompt source transcript_path "
    "tool_name tool_response tool_output error tool_input tool_result mcp_context"
)
INNER_KEYS = "content structuredContent llmContent text type inlineData resource blob"
TEXTS = st.text(max_size=3) | st.sampled_from(["compact", "clear", "image", "\ud83d", "\0", "[" * 5000])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(INNER_KEYS.split()), inner, max_size=3),
    max_leaves=5,
)
PAYLOADS = st.dictionaries(st.sampled_from(FIELDS.split()), VALUES | VALUES.map(json.dumps), max_size=6)


@pytest.mark.parametrize("host", list(filter(load_hook_protocol, BUILT_IN_HOSTS)))
@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(st.sampled_from([*KINDS, "Stop", "", None, 7, ["PostToolUse"]]), PAYLOADS)
def test_any_fields_give_an_event_that_has_a_reply(host, name, fields):
    protocol = load_hook_protocol(host)
    event = protocol.parse_event({"tool_name": "MCP:crowd-read", **fields, "hook_event_name": name}, {})
    if name not in list(KINDS) or event is None:
        assert event is None
        assert name not in list(KINDS) or (KINDS[name] == {"result"} and "tool_name" in fields)
        return
    assert event.kind in KINDS[name]
    assert all(isinstance(text, str) for text in (event.session, event.cwd, event.prompt, event.tool))
    assert protocol.find_saved_result(event) is None
    assert "A note" in json.dumps(json.loads(encode_reply(protocol, event, Outcome("A note", result=event.result))))


def test_cursors_output_is_screened_as_text_when_it_is_too_deep_to_parse():
    payload = {"hook_event_name": "postToolUse", "tool_name": "MCP:read", "tool_output": "[" * 500_000}
    assert load_hook_protocol("cursor").parse_event(payload, {}).result == payload["tool_output"]
