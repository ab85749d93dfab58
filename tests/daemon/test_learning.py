"""Learning from use, through a real daemon."""

import pytest

POOL = [
    {"kind": "skill", "name": "blue-book", "description": "Follow the team's procedure for regulated paperwork."},
    {"kind": "skill", "name": "slow-query", "description": "Diagnose a slow SQL query and add an index."},
    {"kind": "skill", "name": "translate-docs", "description": "Translate documentation into another language."},
]
TASKS = ["prepare the customs declaration for the coffee shipment", "fill out customs forms for the tea import"]
SIMILAR_TASK = "I need a customs declaration for a shipment of cocoa"


@pytest.fixture(scope="module")
def running_home(module_home):
    return module_home.start()


@pytest.fixture
def learner(running_home):
    yield running_home
    assert running_home.run("learn", "--reset").returncode == 0


def get_score(home, task=SIMILAR_TASK):
    return home.client.route(task, pool=POOL).scores["skill:blue-book"]


def load_skill_for_tasks(home, session, **options):
    """Report each call as hooks do: with the next prompt."""
    for task in TASKS:
        home.client.route(task, pool=POOL, session=session + task, **options)
        home.client.route("thanks", pool=POOL, session=session + task, called=["skill:blue-book"])


def test_a_loaded_skill_rises_for_similar_prompts_only_until_a_reset(learner):
    before, unrelated = get_score(learner), get_score(learner, "why is this SQL query slow")
    load_skill_for_tasks(learner, "rises")
    assert get_score(learner) > max(2 * before, 0.125)
    assert get_score(learner, "why is this SQL query slow") == pytest.approx(unrelated, abs=0.02)
    stored = (learner.jetd / "state" / "learned.npz").read_bytes()
    assert b"customs" not in stored and b"blue-book" not in stored
    learner.run("learn", "--reset")
    assert get_score(learner) == before


def test_nothing_is_learned_from_a_private_prompt(learner):
    load_skill_for_tasks(learner, "private", private=True)
    assert "nothing" in learner.run("learn").stdout


def test_a_suggestion_that_the_agent_ignores_sinks(learner):
    def route_task(session):
        options = {"pool": POOL, "session": session, "threshold": 0.99, "context": {"event": "prompt"}}
        response = learner.client.route("the report page's SQL takes a while", **options)
        learner.client.route("thanks", **options)
        assert list(response.suggested) == ["skill:slow-query"]
        return response.scores["skill:slow-query"]

    first, second = route_task("first"), route_task("second")
    assert second < first


def test_a_corrupt_file_is_ignored_and_the_setting_switches_learning_off(learner):
    before = get_score(learner)
    (learner.jetd / "state" / "learned.npz").write_bytes(b"PK\3\4 cut short")
    assert get_score(learner) == before
    load_skill_for_tasks(learner, "corrupt")
    assert get_score(learner) > before
    learner.run("config", "set", "learn", "false")
    assert get_score(learner) == before
