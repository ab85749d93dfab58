import asyncio
import copy

import pytest

from jetd.client import AsyncClient, BadInput, Client
from jetd.errors import UnknownPool
from jetd.route.messages import NOTHING_NEEDED
from jetd.v1 import jetd_pb2 as pb
from tests.support.environment import wait_until, write_skill
from tests.support.examples import ATTACK, FILTER_REQUEST, LOGIN_TASK, MANY_TOOLS, SKILLS, TOOLS

RAIN = "is it going to rain in Oslo tomorrow"


def test_a_task_opens_its_skill_and_the_core_tools_first(daemon):
    response = daemon.client.route(LOGIN_TASK, pool=MANY_TOOLS, skill_dirs=[SKILLS])
    assert (response.status, response.scorer) == ("ok", "onboard")
    assert {"tool:bash", "tool:read", "tool:edit"} <= set(response.open[:5])
    assert "Reproduce" in response.skills["skill:login-debug"].body
    assert len(response.scores) >= len(response.opened) + 50
    assert response.tokens_saved > 0.8 * response.tokens_total


def test_thirty_identical_calls_open_nothing_after_the_first(daemon):
    first, *rest = [daemon.client.route(RAIN, pool=MANY_TOOLS, session="thirty") for _ in range(30)]
    assert "tool:get_weather" in first.opened
    assert all(not response.opened and response.open == first.open for response in rest)
    assert not set(rest[0].scores) & set(first.open)


def test_agents_keep_apart_and_a_later_turn_appends(daemon):
    first = daemon.client.route(RAIN, pool=MANY_TOOLS, session="one")
    later = daemon.client.route("send an email to the team about it", pool=MANY_TOOLS, session="one")
    assert "tool:send_email" in later.opened
    assert later.open == [*first.open, *later.opened]
    assert daemon.client.route(RAIN, pool=MANY_TOOLS, session="two").open == first.open


def test_six_named_tools_all_open(daemon):
    names = [tool["name"] for tool in MANY_TOOLS[-30::5]]
    response = daemon.client.route(f"use {', '.join(names)}", pool=MANY_TOOLS)
    assert {f"tool:{name}" for name in names} <= set(response.opened)


def test_plan_first_offers_nothing_at_first_and_finishes_a_simple_question_early(daemon):
    options = {"pool": TOOLS, "skill_dirs": [SKILLS], "strategy": "plan-first", "session": "paris"}
    first = daemon.client.route("what is the capital of France", first_step=True, **options)
    assert (first.open, first.scorer, first.max_steps) == ([], "none", 12)
    assert daemon.client.route(
        "what is the capital of France", reply=f"{NOTHING_NEEDED}\nParis.", **options
    ).finish_early


def test_an_empty_pool_is_not_the_default_directorys(daemon):
    write_skill(daemon.user / ".agents/skills", "kept-out", "Should not be seen.")
    assert not daemon.client.route("/kept-out", pool=[]).scores
    assert wait_until(lambda: daemon.client.route("/kept-out").opened) == ["skill:kept-out"]


def test_a_pool_edited_in_place_is_sent_again(daemon):
    pool = copy.deepcopy(TOOLS)
    before = daemon.client.route(RAIN, pool=pool)
    pool[0]["name"] = "shell"
    after = daemon.client.route(RAIN, pool=pool)
    assert "tool:shell" in after.open
    assert after.pool_hash != before.pool_hash


def test_a_hash_stands_for_its_pool(daemon):
    sent = daemon.client.route(RAIN, pool=TOOLS)
    assert daemon.client.call(pb.RouteRequest(task=RAIN, pool_hash=sent.pool_hash), pb.RouteResponse) == sent
    with pytest.raises(UnknownPool):
        daemon.client.call(pb.RouteRequest(task=RAIN, pool_hash="0"), pb.RouteResponse)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"task": " "}, "task is empty"),
        ({"strategy": "guess"}, "strategy"),
        ({"threshold": float("nan")}, "threshold"),
        ({"cwd": "relative"}, "absolute"),
        ({"pool": [pb.Capability()]}, "no name"),
        ({"session": "s" * 2000}, "limit"),
    ],
)
def test_bad_input_is_named_and_the_daemon_serves_on(daemon, fields, cause):
    with pytest.raises(BadInput, match=cause):
        daemon.client.call(pb.RouteRequest(**{"task": RAIN, **fields}), pb.RouteResponse)
    assert daemon.client.route(RAIN, pool=TOOLS).status == "ok"


def test_a_restart_loses_neither_the_open_set_nor_the_pool(home):
    with Client(wait_for_models=True, start_timeout=60) as client:
        before = client.route(RAIN, pool=TOOLS, session="s", strategy="plan-first")
        home.launcher.stop(drain=False)
        after = client.route("thanks", pool=TOOLS, session="s", strategy="plan-first")
    assert after.status == "ok"
    assert after.open == before.open == ["tool:get_weather"]


def test_a_running_conversation_keeps_its_threshold(start_daemon):
    home = start_daemon(threshold=0.4)
    home.client.route(RAIN, pool=TOOLS, session="old")
    home.configure(threshold=0.9, never_open=["bash"])
    wait_until(lambda: home.client.route(RAIN, pool=TOOLS).threshold == 0.9)
    response = home.client.route(RAIN, pool=TOOLS, session="old")
    assert response.threshold == 0.4
    assert "tool:bash" not in response.open


def test_the_async_client_does_all_three_at_once(daemon):
    async def ask():
        async with AsyncClient(run_dir=daemon.jetd / "run", wait_for_models=True, autostart=False) as client:
            return await asyncio.gather(
                client.route(RAIN, pool=TOOLS),
                client.filter(FILTER_REQUEST["query"], FILTER_REQUEST["candidates"]),
                client.screen(json={"page": ATTACK}),
            )

    routed, filtered, screened = asyncio.run(ask())
    assert "tool:get_weather" in routed.open
    assert filtered.selected_ids == ["runbook"]
    assert [span.path for span in screened.withheld] == ["/page"]
