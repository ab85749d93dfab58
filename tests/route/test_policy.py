import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jetd.route.conversation import Conversation
from jetd.route.messages import NOTHING_NEEDED
from jetd.route.policy import Policy
from jetd.route.pool import Capability, Pool
from jetd.v1 import jetd_pb2 as pb

POOL = Pool(
    [
        Capability("tool:get_weather", "tool", "get_weather", "Forecasts"),
        Capability("tool:delete_all", "tool", "delete_all", "Deletes"),
        Capability("skill:pdf", "skill", "pdf", "PDF files", body="Steps"),
    ]
)
IDS = list(POOL.positions)
ANSWER = f"{NOTHING_NEEDED}\nParis."


def planning():
    return Conversation(0.5, "plan-first", None)


def decide(scores, conversation=None, policy=None, trusted=True, **request):
    request = pb.RouteRequest(**{"task": "a task", **request})
    policy = policy or Policy(POOL)
    return policy.decide(request, conversation or planning(), np.array(scores, float), trusted=trusted).response


def test_only_a_score_strictly_above_the_threshold_opens():
    assert decide([0.5, 0.500001, 0.1]).opened == ["tool:delete_all"]


def test_a_body_goes_out_once_and_again_after_compaction():
    conversation = planning()
    assert decide([0, 0, 0.9], conversation).skills["skill:pdf"].body == "Steps"
    assert not decide([0, 0, 0.9], conversation).skills
    assert decide([0, 0, 0], conversation, resend_skills=True).skills["skill:pdf"].body == "Steps"


def test_a_near_miss_is_suggested_without_its_body():
    response = decide([0, 0, 0.49])
    assert response.suggested == ["skill:pdf"]
    assert not response.skills["skill:pdf"].HasField("body")


def test_a_small_tool_list_opens_whole_under_route_first_and_still_ranks_by_need():
    response = decide([0.2, 0.01, 0.0], Conversation(0.5, "route-first", None))
    assert response.open == ["tool:get_weather", "tool:delete_all"]
    assert response.scores["tool:get_weather"] == 0.2


def test_never_open_wins_over_everything():
    policy = Policy(POOL, always_open=["delete_all", "skill:pdf"], never_open=["delete_*"])
    conversation = Conversation(0.5, "route-first", None, {"tool:delete_all": None})
    response = decide([0, 1, 0], conversation, policy, task="delete_all", called=["tool:delete_all"], search=True)
    assert response.open == ["tool:get_weather", "skill:pdf"]
    assert response.barred == ["tool:delete_all"]


def test_a_called_or_named_capability_opens_whatever_its_score():
    assert decide([0, 0, 0], task="/pdf", called=["tool:get_weather", "unknown"]).opened == [IDS[0], IDS[2]]


def test_a_search_opens_weak_tools_but_only_suggests_weak_skills():
    response = decide([0.02, 0.00001, 0.01], search=True)
    assert (response.opened, response.suggested) == (["tool:get_weather"], ["skill:pdf"])


def test_a_search_returns_an_exact_name_whatever_its_score():
    assert decide([0.3, 0, 0], task="weather or pdf", search=True).suggested == ["skill:pdf"]


def test_a_complete_answer_that_needs_nothing_finishes_early_on_the_first_step_alone():
    conversation = planning()
    assert decide([0.1, 0.1, 0.49], conversation, reply=ANSWER.replace("\n", "\r\n")).finish_early
    assert not decide([0.1, 0.1, 0.49], conversation, reply=ANSWER).finish_early


def test_the_answer_may_follow_the_claim_on_the_same_line():
    assert decide([0, 0, 0], reply=f"{NOTHING_NEEDED} Paris.").finish_early


@pytest.mark.parametrize(
    "change",
    [
        {"scores": [0.5, 0, 0]},
        {"scores": [0, 0, 0.9]},
        {"trusted": False},
        {"discovery_complete": False},
        {"reply": f"{NOTHING_NEEDED}\n  "},
        {"reply": f"Paris.\n{NOTHING_NEEDED}\nYes."},
        {"called": ["some other tool"]},
        {"conversation": Conversation(0.5, "route-first", None)},
        {"conversation": Conversation(0.5, "plan-first", None, {"skill:pdf": None})},
    ],
)
def test_each_condition_of_the_early_finish_is_needed(change):
    assert not decide(**{"scores": [0, 0, 0], "reply": ANSWER, **change}).finish_early


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.lists(st.floats(0, 1), min_size=3, max_size=3), st.booleans()), max_size=5),
    st.sampled_from(["route-first", "plan-first"]),
    st.floats(0, 1),
    st.lists(st.sampled_from(IDS), max_size=2),
)
def test_an_open_set_only_grows_and_a_repeat_opens_nothing(steps, strategy, threshold, never):
    policy, conversation = Policy(POOL, never_open=never), Conversation(threshold, strategy, None)
    before = []
    for scores, search in steps:
        response = decide(scores, conversation, policy, search=search)
        assert response.open == [*before, *response.opened]
        assert {id_ for id_, score in zip(IDS, scores, strict=True) if score > threshold} <= {*response.open, *never}
        assert set(response.scores) == set(IDS) - {*before, *never} | set(response.results)
        assert not set(response.open) & {*never, *response.suggested}
        assert not decide(scores, conversation, policy, search=search).opened
        before = list(response.open)
