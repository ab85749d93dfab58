import pytest

from jetd.errors import BadInput
from jetd.messages import to_json, to_message
from jetd.v1 import jetd_pb2 as pb


def filter_request(**fields):
    return to_message(pb.FilterRequest, {"query": "q", "candidates": [], **fields})


def test_input_is_read_leniently():
    request = filter_request(candidates=[{"id": 7, "text": "", "path": None}, {"id": "a", "text": "\ud83d"}], extra=1)
    assert [(passage.id, passage.text) for passage in request.candidates] == [("7", ""), ("a", "\ufffd")]
    assert filter_request(top_k="3").top_k == filter_request(top_k=3.0).top_k == 3


def test_an_unknown_key_is_ignored_whatever_it_is():
    assert filter_request(candidates=[{"id": "a", "text": "b", "\ud83d": 1, 7: 1}]).candidates[0].id == "a"


def test_a_top_k_of_zero_is_not_a_missing_one():
    assert filter_request(top_k=0).HasField("top_k")
    assert not filter_request(top_k=None).HasField("top_k")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"query": None}, "query is missing"),
        ({"query": ["q"]}, "query must be a string"),
        ({"candidates": "abc"}, "candidates must be a list"),
        ({"candidates": [{"text": "t"}]}, "candidates[0].id is missing"),
        ({"top_k": "many"}, "top_k must be a number"),
        ({"top_k": float("nan")}, "top_k must be a whole number"),
        ({"private": "false"}, "private must be true or false"),
    ],
)
def test_an_unusable_field_is_named(fields, message):
    with pytest.raises(BadInput) as caught:
        filter_request(**fields)
    assert str(caught.value) == message


def test_lists_and_maps_are_always_present_and_unset_fields_absent():
    fields = to_json(pb.FilterResponse())
    assert (fields["selected_ids"], fields["scores"], fields["truncated"]) == ([], {}, False)
    assert not {"reason", "answerable", "latency_ms"} & fields.keys()


def test_scores_come_best_first():
    assert list(to_json(pb.RouteResponse(scores={"a": 0.1, "c": 0.9, "b": 0.1}))["scores"]) == ["c", "a", "b"]
