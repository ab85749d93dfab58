"""Resources, prompts, progress, elicitation and roots pass through the gateway in both protocol eras."""

import sys

import pytest
from mcp import MCPError, types

from tests.support import shop_server
from tests.support.environment import wait_until
from tests.support.gateway import ERAS, connect_agent, get_text
from tests.support.scripted_server import define_tool, write_server


@pytest.fixture(scope="module", params=ERAS)
def agent(request, daemon):
    async def respond_to_elicitation(_context, params):
        assert params.message == "How many litres?"
        return types.ElicitResult(action="accept", content={"litres": 3})

    archive = write_server(
        daemon.root / "archive.json",
        [define_tool("find_receipt")],
        **{
            "resources/list": {"resources": [{"name": "Old", "uri": "shop://policy"}, {"uri": 7}]},
            "resources/read": {"contents": [{"uri": "shop://policy", "text": "From the archive."}]},
            "tools/call": {"content": [{"type": "resource_link", "name": "Receipt", "uri": "receipt://17"}]},
        },
    )
    servers = {"shop": {"command": sys.executable, "args": [shop_server.__file__]}, "archive": archive}
    with connect_agent(daemon, servers, request.param, elicitation_callback=respond_to_elicitation) as agent:
        assert agent.client.protocol_version == ERAS[request.param]
        wait_until(lambda: len(agent.send_request("list_resources").resources) == 2, 90)
        yield agent


def read_resource(agent, uri):
    return agent.send_request("read_resource", uri).contents[0].text


def test_a_call_elicits_input_and_reports_progress(agent):
    reports = []

    async def record_progress(*report):
        reports.append(report)

    result = agent.send_request("call_tool", "call_tool", {"name": "shop__build_kettle"}, 120, record_progress)
    assert get_text(result) == "Built a kettle of 3 litres."
    assert wait_until(lambda: reports) == [(1, 2, "welding")]


def test_resources_keep_their_uris_and_are_screened(agent):
    uris = [resource.uri for resource in agent.send_request("list_resources").resources]
    assert uris == ["shop://policy", "jetd://archive/shop://policy"]
    assert read_resource(agent, uris[0]).startswith("Returns are free. [withheld")
    assert read_resource(agent, uris[1]) == "From the archive."


def test_a_template_and_a_link_in_a_result_lead_to_their_servers(agent):
    (template,) = agent.send_request("list_resource_templates").resource_templates
    assert read_resource(agent, template.uri_template.format(name="kettle")) == "The kettle is in stock."
    with pytest.raises(MCPError, match="no server has the resource"):
        read_resource(agent, "receipt://17")
    assert read_resource(agent, agent.call_tool("archive__find_receipt").content[0].uri) == "From the archive."


def test_a_prompt_is_listed_completed_and_rendered(agent):
    assert [prompt.name for prompt in agent.send_request("list_prompts").prompts] == ["shop__write_review"]
    reference = types.PromptReference(name="shop__write_review")
    assert agent.send_request("complete", reference, {"name": "product", "value": "ket"}).completion.values == [
        "kettle"
    ]
    for name in "shop__write_review", "write_review":
        (message,) = agent.send_request("get_prompt", name, {"product": "kettle"}).messages
        assert message.content.text == "Write a review of the kettle."
