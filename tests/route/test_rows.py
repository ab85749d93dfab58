import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jetd.errors import BadInput
from jetd.limits import MAX_CAPABILITIES
from jetd.route.rows import get_capability_id, parse_pool, to_capabilities

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
ABOUT = {"name": "weather", "description": "天气\u2028forecast"}
FORMS = [
    {**ABOUT, "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}},
    {**ABOUT, "input_schema": SCHEMA},
    {"type": "function", "function": {**ABOUT, "parameters": SCHEMA}},
    {"type": "function", **ABOUT, "parameters": SCHEMA},
    {**ABOUT, "kind": "tool", "schema": SCHEMA, "group": None},
]
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["tools", "name", "id", "kind", "function", "schema"]), inner, max_size=4)
    ),
)


@pytest.mark.parametrize("row", FORMS)
def test_every_form_of_a_tool_reads_the_same(row):
    (tool,) = to_capabilities([row])
    assert (get_capability_id(tool), tool.description) == ("tool:weather", ABOUT["description"])
    assert json.loads(tool.schema) == SCHEMA


def test_every_layout_of_a_file_reads_the_same():
    lines = [json.dumps(row, ensure_ascii=False) for row in FORMS]
    for text in (json.dumps(FORMS), json.dumps({"tools": FORMS}, indent=2), "\r\n\r\n".join(lines) + "\r\n"):
        assert parse_pool(text) == to_capabilities(FORMS)
    assert parse_pool(lines[0]) == to_capabilities(FORMS[:1])


def test_an_id_is_the_rows_own_or_made_from_kind_and_name():
    rows = to_capabilities([{"id": 7, "name": "a"}, {"kind": "skill", "name": "b"}])
    assert [get_capability_id(row) for row in rows] == ["7", "skill:b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ('{"name": "a"}\n{"name": \n', "line 2"),
        ('[{"name": "a"}, {"description": "b"}]', r"pool\[1\] has no name"),
        ('[{"name": "a", "kind": "agent"}]', "tool or skill"),
        ('["a"]', "must be a JSON object"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        pytest.param(json.dumps([{}] * (MAX_CAPABILITIES + 1)), "too many capabilities", id="large"),
    ],
)
def test_a_bad_pool_names_the_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_pool(text)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(JSON_VALUES.map(json.dumps) | st.text())
def test_any_text_is_a_pool_or_one_line_of_error(text):
    try:
        assert all(row.name or row.id for row in parse_pool(text))
    except BadInput as error:
        assert "\n" not in str(error)


def test_a_saved_tools_list_reply_gives_its_tools():
    reply = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "a"}, {"name": "b"}]}})
    session = f'{{"jsonrpc": "2.0", "id": 0, "result": {{"capabilities": {{}}}}}}\n{reply}'
    assert [[row.name for row in parse_pool(text)] for text in (reply, session)] == [["a", "b"]] * 2
    with pytest.raises(BadInput, match="tools/list"):
        parse_pool('{"jsonrpc": "2.0", "id": 1, "error": {"code": -32601}}')
