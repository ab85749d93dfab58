"""One bad entry, tool, schema, cursor, line or result harms only itself."""

import json

import pytest

from jetd.filter.prune.wording import find_omissions
from tests.support.environment import wait_until
from tests.support.gateway import connect_agent, get_names, get_text
from tests.support.scripted_server import define_tool, write_server

PARAGRAPHS = [f"Section {index} describes how crate number {index} is stored in the depot." for index in range(3000)]


def nest_json(depth):
    return '{"items":' * depth + "{}" + "}" * depth


def create_text_result(text):
    return {"content": [{"type": "text", "text": text}]}


@pytest.fixture(scope="module")
def agent(daemon):
    tools = [
        define_tool("track_parcel", "Track a parcel by its number. \ud83d"),
        define_tool("redirect_parcel", inputSchema={"anyOf": [{"required": ["locker"]}, {"required": ["address"]}]}),
        {"name": "weigh_parcel", "description": None, "outputSchema": 3, "annotations": {"readOnlyHint": "yes"}},
        define_tool("refresh_widget", _meta={"ui": {"visibility": ["app"]}}),
        define_tool("text_schema", inputSchema="object"),
        define_tool("deep_schema", inputSchema="DEEP"),
        define_tool("deeper_schema", inputSchema="DEEPER"),
        {"description": "No name."},
        None,
    ]
    listing = json.dumps({"tools": tools}).replace('"DEEP"', nest_json(120)).replace('"DEEPER"', nest_json(2000))
    results = {
        "half_emoji": create_text_result("Delivered \ud83d"),
        "unknown_block": {"content": [{"type": "table", "rows": 2}, "plain"]},
        "no_content": {"structuredContent": [1, 2]},
        "deep_result": f'{{"content":[],"structuredContent":{nest_json(300)}}}',
        "long_integer": f'{{"content":[],"structuredContent":{{"count":{"9" * 5000}}}}}',
        "long_result": create_text_result("\n\n".join(PARAGRAPHS)),
        "huge_result": create_text_result(("The crate is stored." + " " * 20_000) * 850),
    }
    scripts = {
        "depot": {"tools/list": listing},
        "kiln": {"tools/list": {"tools": [define_tool("fire_kiln", "Fire the kiln.")], "nextCursor": "1"}},
        "paged": {
            "tools/list": {"tools": [define_tool("first_page")], "nextCursor": "a"},
            "tools/list a": {"tools": [], "nextCursor": 2},
            "tools/list 2": {"tools": [define_tool("last_page")], "nextCursor": "lost"},
            "tools/list lost": None,
        },
        "noisy": {"tools": [define_tool("ping_printer")], "noise": "debug line\n" * 5000 + "no newline "},
    }
    scripts |= {name: {"tools": [define_tool("run")], "tools/call": result} for name, result in results.items()}
    servers = {name: write_server(daemon.root / f"{name}.json", **script) for name, script in scripts.items()}
    servers |= {"empty": {}, "prompted": {"command": "server", "env": {"KEY": "${input:api-key}"}}}
    with connect_agent(daemon, servers, "legacy") as agent:
        for name in scripts:
            agent.call_tool(f"{name}__wait_for_start")
        yield agent


def test_invalid_tools_are_named_once_and_the_others_are_found(agent):
    listing = agent.find_capabilities("track_parcel redirect_parcel weigh_parcel refresh_widget deep_schema")
    found = {tool["name"]: tool for tool in listing["tools"]}
    assert found.keys() >= {"depot__track_parcel", "depot__redirect_parcel", "depot__weigh_parcel"}
    assert found["depot__redirect_parcel"]["input_schema"]["anyOf"][0] == {"required": ["locker"]}
    assert found["depot__weigh_parcel"]["call_with"] == "call_tool"
    skipped = ["depot__text_schema", "depot__deep_schema", "depot__deeper_schema", "depot__(unnamed)"]
    assert get_names(listing, "skipped_tools") == skipped
    assert "refresh_widget" not in str(listing)
    assert "skipped_tools" not in agent.find_capabilities("track a parcel")


def test_an_app_only_tool_does_not_run(agent):
    assert "no tool is named" in get_text(agent.call_tool("depot__refresh_widget"))


def test_paging_stops_at_a_repeated_or_failing_cursor(agent):
    assert agent.find_tool_names("fire the kiln").count("kiln__fire_kiln") == 1
    assert {*agent.find_tool_names("first_page last_page")} >= {"paged__first_page", "paged__last_page"}


def test_stray_output_does_not_hide_a_response(agent):
    assert json.loads(get_text(agent.call_tool("noisy__ping_printer", copies=2)))["arguments"] == {"copies": 2}


def test_a_bad_entry_is_named_with_its_cause(agent):
    reasons = {server["name"]: server["reason"] for server in agent.find_capabilities("parcel")["unavailable_servers"]}
    assert reasons.keys() == {"empty", "prompted"}
    assert "needs either a command or a url" in reasons["empty"]
    assert "${input:api-key}" in reasons["prompted"]
    assert "${input:api-key}" in get_text(agent.call_tool("prompted__anything"))


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        ("half_emoji", "Delivered \ufffd"),
        ("unknown_block", '{"type":"table","rows":2}\nplain'),
        ("no_content", "[1,2]"),
        ("deep_result", '{"items":{"items":'),
        ("long_integer", "99999"),
        ("huge_result", "The crate is stored."),
    ],
)
def test_a_tool_that_ran_is_not_reported_as_failed(agent, server, expected):
    result = agent.call_tool(f"{server}__run")
    assert not result.is_error
    assert expected in get_text(result)


def test_a_long_result_is_pruned_and_read_result_returns_the_rest(agent):
    def get_pruned_text():
        text = get_text(agent.call_tool("long_result__run"))
        return text if any(omission.result_id for omission in find_omissions(text)) else None

    text = wait_until(get_pruned_text, 90)
    assert PARAGRAPHS[2500] not in text
    result_id, offset = find_omissions(text)[0].result_id, "\n\n".join(PARAGRAPHS).index(PARAGRAPHS[2500])
    assert PARAGRAPHS[2500] in get_text(agent.use_tool("read_result", result_id=result_id, offset=offset))
