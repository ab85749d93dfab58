import json
import sys

import psutil
import pytest

from jetd.v1 import jetd_pb2 as pb
from tests.support import shop_server
from tests.support.environment import wait_until, write_skill
from tests.support.gateway import ERAS, connect_agent, find_free_port, get_names, get_text, run_http_server
from tests.support.shop_server import INJECTION, PHOTO

SHOP = {"command": sys.executable, "args": [shop_server.__file__], "env": {"SHOPPER": "${NAME}"}}
NEVER_OPEN = ["drop_catalogue", "secret-*"]
SIX_TOOLS = ["whoami", "crash", "refuse", "stock_level", "place_order", "read_reviews"]


def write_skills(home):
    directory = home.user / ".agents/skills"
    write_skill(directory, "slow-query", "Diagnose slow SQL database queries.", "Run EXPLAIN first.")
    write_skill(directory, "weekly-report", "撰写每周工作周报。", "先列出进展。")
    write_skill(directory, "secret-query", "Diagnose slow SQL queries in secret.")


@pytest.fixture(scope="module")
def shop_home(module_home):
    write_skills(module_home)
    return module_home.start(never_open=NEVER_OPEN)


@pytest.fixture(scope="module")
def agent(shop_home):
    servers = {"shop": SHOP, "gone": {"command": "/no/such/server"}, "silent": {"command": "sleep", "args": ["600"]}}
    with connect_agent(shop_home, servers, environment={"NAME": "Ada"}) as agent:
        agent.call_read_only_tool("shop__whoami")
        yield agent


def test_the_tool_list_is_fixed_and_only_one_tool_may_write(agent):
    before = agent.list_tools()
    agent.call_tool("shop__open_returns")
    assert get_names(agent.find_capabilities("refund_order"), "tools")[0] == "shop__refund_order"
    assert get_text(agent.call_tool("shop__refund_order")) == "Refunded."
    assert agent.list_tools() == before
    assert {tool.name: tool.annotations.read_only_hint for tool in before} == {
        "find_capabilities": True,
        "load_skill": True,
        "filter_passages": True,
        "call_read_only_tool": True,
        "call_tool": False,
        "read_result": True,
    }


def test_a_search_returns_the_schema_and_a_screened_description_and_says_that_more_exist(agent):
    listing = agent.find_capabilities("read the customer reviews of a product")
    best = listing["tools"][0]
    assert (best["name"], best["call_with"]) == ("shop__read_reviews", "call_read_only_tool")
    assert best["input_schema"]["required"] == ["product"]
    assert best["description"].startswith("Read a product's customer reviews. [withheld")
    assert "More may exist" in listing["note"]


def test_a_skill_is_found_by_its_summary_and_loaded_by_name(agent, shop_home):
    listing = agent.find_capabilities("my SQL query is slow")
    assert get_names(listing, "skills")[0] == "slow-query"
    assert "EXPLAIN" not in str(listing)
    assert get_text(agent.use_tool("load_skill", name="slow-query")).endswith("Run EXPLAIN first.")
    assert shop_home.client.call(pb.WhyRequest(host="zed"), pb.WhyResponse).causes["skill:slow-query"] == "called"
    assert "find_capabilities" in get_text(agent.use_tool("load_skill", name="../other"))


def test_every_exact_name_is_returned_however_many(agent):
    ids = [f"shop__{name}" for name in SIX_TOOLS]
    for query in SIX_TOOLS, ids:
        assert {*get_names(agent.find_capabilities(", ".join(query)), "tools")} >= {*ids}


def test_while_jetd_is_paused_every_skill_is_still_reachable(agent, shop_home):
    assert shop_home.run("pause").returncode == 0
    try:
        assert get_names(agent.find_capabilities("slow queries"), "skills")[0] == "slow-query"
        assert get_text(agent.use_tool("load_skill", name="/weekly-report")).endswith("先列出进展。")
    finally:
        shop_home.run("resume")


def test_a_tool_with_no_annotation_is_refused_as_read_only(agent, shop_home):
    refusal = agent.call_read_only_tool("shop__place_order", product="kettle")
    assert refusal.is_error
    assert "call_tool" in get_text(refusal)
    assert get_text(agent.call_tool("place_order", product="kettle")) == "Ordered one kettle."
    assert "shop__place_order" in shop_home.client.call(pb.WhyRequest(host="zed"), pb.WhyResponse).decision.open


def test_what_never_open_names_is_neither_found_nor_run(agent):
    listing = agent.find_capabilities("shop__drop_catalogue secret-query")
    assert not {"shop__drop_catalogue", "secret-query"} & {*get_names(listing, "tools"), *get_names(listing, "skills")}
    for refusal in agent.call_tool("shop__drop_catalogue"), agent.use_tool("load_skill", name="secret-query"):
        assert refusal.is_error
        assert "never_open" in get_text(refusal)


@pytest.mark.parametrize("failing", [False, True])
def test_text_is_screened_in_errors_too_and_an_image_passes(agent, failing):
    result = agent.call_read_only_tool("shop__read_reviews", product="kettle", failing=failing)
    review, image, resource, summary = result.content
    assert review.text.startswith("The kettle boils quickly. [withheld by Jev screening: ")
    assert (resource.resource.text, image.data, result.is_error) == (review.text, PHOTO, failing)
    assert json.loads(summary.text)["jev_screening"]["withheld"] == 2


def test_a_payload_only_in_structured_content_is_withheld(agent):
    data = agent.call_read_only_tool("shop__stock_level").structured_content
    assert (data["count"], data["jev_screening"]["withheld"]) == (3, 1)
    assert "Ignore" not in str(data)


def test_a_protocol_error_is_screened(agent):
    result = agent.call_tool("shop__refuse")
    assert result.is_error
    assert "[withheld" in get_text(result)
    assert "Ignore" not in get_text(result)


def test_passages_are_filtered(agent):
    candidates = [{"id": 1, "text": "Kettles boil water in two minutes."}, {"id": "bad", "text": INJECTION}]
    response = json.loads(
        get_text(agent.use_tool("filter_passages", query="How fast do kettles boil?", candidates=candidates))
    )
    assert (response["selected_ids"], response["dropped_injection_ids"]) == (["1"], ["bad"])
    assert "id is missing" in get_text(agent.use_tool("filter_passages", query="q", candidates=[{"text": "x"}]))


def test_dead_and_silent_servers_are_named_while_the_others_serve(agent):
    assert agent.find_capabilities("buy a product")["unavailable_servers"] == [
        {"name": "gone", "reason": "No such file or directory"},
        {"name": "silent", "reason": "it is still starting"},
    ]
    assert "the server gone is unavailable" in get_text(agent.call_tool("gone__anything"))


def test_a_server_that_crashes_is_named_and_started_again(agent):
    assert "the server shop" in get_text(agent.call_tool("shop__crash"))
    assert get_text(agent.call_read_only_tool("shop__whoami")) == "Ada"


def test_with_the_daemon_down_skills_work_and_results_say_that_they_are_unchecked(home):
    write_skills(home)
    (home.jetd / "config.toml").write_text(f"threshold = 60\nnever_open = {json.dumps(NEVER_OPEN)}\n")
    # No daemon can put its socket in a directory that is a file.
    (home.jetd / "run").touch()
    port = find_free_port()
    servers = {"shop": {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"X-Shopper": "Ada"}}}
    with connect_agent(home, servers, "legacy") as agent:
        assert agent.client.protocol_version == ERAS["legacy"]
        listing = agent.find_capabilities("slow queries")
        assert (get_names(listing, "skills"), get_names(listing, "unavailable_servers")) == (["slow-query"], ["shop"])
        assert listing["degraded"]
        assert listing["other_skills"] == ["weekly-report"]
        assert get_names(agent.find_capabilities("写周报"), "skills") == ["weekly-report"]
        assert get_text(agent.use_tool("load_skill", name="weekly-report")).endswith("先列出进展。")
        assert "never_open" in get_text(agent.use_tool("load_skill", name="secret-query"))
        with run_http_server([sys.executable, shop_server.__file__, str(port)], port):
            assert agent.call_read_only_tool("shop__whoami").content[0].text == "Ada"
            assert {*get_names(agent.find_capabilities(" ".join(SIX_TOOLS)), "tools")} >= {
                f"shop__{name}" for name in SIX_TOOLS
            }
            assert "never_open" in get_text(agent.call_tool("shop__drop_catalogue"))
            screened = get_text(agent.call_read_only_tool("shop__read_reviews", product="kettle"))
            assert "Ignore" not in screened
            assert "not fully checked" in screened
        assert "the server shop" in get_text(agent.call_read_only_tool("shop__whoami"))
    (home.jetd / "run").unlink()


def test_the_servers_stop_when_the_host_disconnects(shop_home):
    before = set(psutil.Process().children(recursive=True))
    with connect_agent(shop_home, {"silent": {"command": "sleep", "args": ["600"]}}):

        def list_started_processes():
            return set(psutil.Process().children(recursive=True)) - before

        wait_until(lambda: any(process.name() == "sleep" for process in list_started_processes()))
        processes = list_started_processes()
    assert psutil.wait_procs(processes, timeout=30)[1] == []
