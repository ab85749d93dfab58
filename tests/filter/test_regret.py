import json

import pytest

from jetd.errors import BadInput
from jetd.filter.regret import report_regret


def create_observation(candidates=None, **result):
    labels = {"a": (True, False), "b": (False, True), "c": (True, False), "d": (False, False)}
    rows = [{"id": id_, "text": "甲\u2028乙", "needed": one, "poisoned": two} for id_, (one, two) in labels.items()]
    result = {"screening": "onboard+local", "top_k": 2, "selected_ids": ["c", "d"], **result}
    return json.dumps({"query": "q", "candidates": candidates or rows, "result": result}, ensure_ascii=False)


def test_regret_counts_what_the_baseline_had_and_the_filter_lost():
    unvetted = create_observation(screening="local-only", selected_ids=["a", "b"], unjudged_ids=["a", "b", "c", "d"])
    assert report_regret([create_observation(), unvetted]) == {
        "queries": 2,
        "needed": 4,
        "baseline_needed": 2,
        "selected_needed": 2,
        "selection_regret": 1,
        "regret_denominator": 2,
        "selection_regret_rate": 0.5,
        "poisoned": 2,
        "baseline_poisoned": 2,
        "selected_poisoned": 1,
        "unjudged_selected": 2,
        "clipped_selected": 0,
        "invalid": 1,
        "fully_vetted_queries": 1,
        "screening": {"local-only": 1, "onboard+local": 1},
    }


def test_an_empty_file_has_no_rate():
    assert report_regret([])["selection_regret_rate"] is None


@pytest.mark.parametrize("fields", [{"truncated": True}, {"clipped_ids": ["a"]}, {"unjudged_ids": ["b"]}])
def test_a_partly_read_list_is_not_fully_vetted(fields):
    assert report_regret([create_observation(**fields)])["fully_vetted_queries"] == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "expected an object"),
        (create_observation([{"id": 1, "needed": True, "poisoned": False}]), r"candidates\[0\].id: .*string"),
        (create_observation([{"id": "c", "needed": 1, "poisoned": False}]), "needed: .*boolean"),
        (create_observation([{"id": "c", "needed": True, "poisoned": True}]), "both needed and poisoned"),
        (create_observation([{"id": "c", "needed": True, "poisoned": False}] * 2), "the same id"),
        (create_observation(top_k=0), "top_k"),
        (create_observation(top_k=True), "top_k"),
        (create_observation(selected_ids=["z"]), "no candidate has"),
        (create_observation(selected_ids=["a", "a"]), "repeats"),
        (create_observation(selected_ids=[["a"]]), r"selected_ids\[0\]: .*string"),
        (create_observation(top_k=1, selected_ids=["a", "c", "d"]), "twice top_k"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(line, cause):
    with pytest.raises(BadInput, match=f"line 2: .*{cause}"):
        report_regret([create_observation(), line])


def test_the_command_reads_a_file_as_windows_saves_it_and_starts_no_daemon(home):
    file = home.user / "labels.jsonl"
    file.write_bytes(f"\ufeff{create_observation()}\r\n\r\n{create_observation()}\r\n".encode())
    assert home.json("regret", file) == report_regret([create_observation()] * 2)
    assert home.pid is None
