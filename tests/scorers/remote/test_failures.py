import email.utils
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from jetd.errors import ScoringFailed
from jetd.scorers.remote.breaker import CircuitBreaker
from jetd.scorers.remote.failure import ProviderFailure
from jetd.scorers.remote.transport import parse_retry_after
from tests.scorers.remote.samples import OTTER, WEATHER, candidates, pool
from tests.support.environment import wait_until
from tests.support.provider import Request

PLANNED = {"strategy": "plan-first", "reply": "No external capabilities needed.\nFour."}


@pytest.mark.parametrize(
    ("behave", "code"),
    [
        (Request.hang, "timeout"),
        (Request.drip, "timeout"),
        (Request.reset, "network"),
        (lambda request: request.send(b"\xff<html>"), "malformed"),
        (lambda request: request.send(b" " * 2**21), "response_too_large"),
        (lambda request: request.send([1]), "invalid_response"),
    ],
)
def test_every_call_answers_and_says_what_the_provider_did(connect, server, behave, code):
    deadline_ms = 700 if code == "timeout" else 60_000
    client = connect(route_timeout_ms=deadline_ms, filter_timeout_ms=deadline_ms).client
    server.behave = behave
    with ThreadPoolExecutor() as threads:
        routed = threads.submit(client.route, "What is two and two?", pool=pool(), **PLANNED)
        filtered = threads.submit(client.filter, "Where?", candidates(WEATHER, OTTER))
        screened = threads.submit(client.screen, OTTER)
        routed, filtered, screened = (call.result(timeout=10) for call in (routed, filtered, screened))
    assert (routed.status, routed.scorer, routed.finish_early) == ("degraded", "onboard", False)
    assert (filtered.status, filtered.screening) == ("fail_open", "local-only")
    assert list(filtered.selected_ids) == list(filtered.unjudged_ids) == ["doc0", "doc1"]
    assert (screened.status, screened.screening, screened.text) == ("fail_open", "local-only", OTTER)
    assert all(code in answer.reason for answer in (routed, filtered, screened))


def test_the_callers_deadline_wins_over_the_setting(client, server):
    client.route("Warm up", pool=pool())
    server.behave = Request.hang
    assert client.route("Survey the bay", pool=pool(), timeout=1).reason.startswith("timeout")


def test_on_failure_stop_is_an_error_for_route_alone(connect, server):
    client = connect(on_failure="stop").client
    server.behave = lambda request: request.send({}, 402)
    with pytest.raises(ScoringFailed, match="credits_exhausted"):
        client.route("Survey the bay", pool=pool())
    assert client.filter("Where?", candidates(OTTER)).status == "fail_open"


def test_a_chat_server_needs_a_model(connect, server):
    assert connect(provider="openai").client.filter("Where?", candidates(OTTER)).reason.startswith("no_model")
    assert not server.requests


@pytest.mark.parametrize(
    "choice",
    [
        {"finish_reason": "length", "message": {"content": '{"scores": {"injection_P0": 0}}'}},
        {"finish_reason": "stop", "message": {"content": '{"scores": {"injection_P0": 0}}', "refusal": "No."}},
        {"finish_reason": "stop", "message": {"content": '{"scores": {"injection_P0": false}}'}},
        {"finish_reason": "stop", "message": {"content": '{"scores": {"injection_P0": "0.1"}}'}},
        {"finish_reason": "stop", "message": {"content": None}},
    ],
)
def test_a_chat_reply_must_be_finished_and_numeric(connect, server, choice):
    server.behave = lambda request: request.send({"choices": [choice]})
    assert "invalid_response" in connect(provider="openai", model="small").client.screen(OTTER).reason


@pytest.mark.parametrize("bad_answer", [{"type": "refusal"}, {"type": "noul", "noul": float("nan")}])
def test_a_bad_reply_fails_its_batch_alone(client, server, bad_answer):
    def behave(request):
        if "P0" in request.items:
            request.send({"answers": dict.fromkeys(request.questions, bad_answer)})
        else:
            request.answer()

    server.behave = behave
    filtered = client.filter("Where?", candidates(*(f"The otter ate {number} clams." for number in range(70))))
    assert (filtered.status, len(filtered.unjudged_ids), len(filtered.scores)) == ("ok", 60, 10)
    assert "60 of 70" in filtered.reason


def test_a_retry_waits_for_the_time_that_the_provider_names(client, server):
    times = []

    def behave(request):
        times.append(time.monotonic())
        if len(times) == 1:
            request.send({}, 429, {"retry-after-ms": 400, "retry-after": 100})
        else:
            request.answer()

    server.behave = behave
    assert client.filter("Where?", candidates(OTTER)).status == "ok"
    assert times[1] - times[0] >= 0.4


def test_a_retry_after_beyond_the_deadline_holds_for_later_calls_too(client, server):
    server.behave = lambda request: request.send({}, 429, {"retry-after": 120})
    assert client.filter("Where?", candidates(OTTER)).reason.startswith("rate_limited")
    assert client.filter("When?", candidates(OTTER)).reason.startswith("breaker_open")
    assert len(server.requests) == 1


def test_retry_after_may_be_a_date_or_nonsense():
    assert 50 < parse_retry_after({"retry-after": email.utils.formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert [parse_retry_after({"retry-after": value}) for value in ("soon", "nan", "-5")] == [0, 0, 0]


def test_a_dead_provider_is_left_alone_after_three_calls(client, server):
    server.behave = lambda request: request.send({}, 401)
    codes = [client.filter(f"Query {number}", candidates(OTTER)).reason.partition(":")[0] for number in range(5)]
    assert codes == ["no_key"] * 3 + ["breaker_open"] * 2
    assert len(server.requests) == 3


def test_after_a_rest_one_call_tries_again_without_waiting_long(monkeypatch):
    breaker = CircuitBreaker()
    for _ in range(3):
        breaker.record_failure(ProviderFailure("timeout"))
    later = time.monotonic() + 6
    monkeypatch.setattr("jetd.scorers.remote.breaker.time", type("Clock", (), {"monotonic": lambda: later}))
    assert breaker.admit() < 1
    with pytest.raises(ProviderFailure, match="breaker_open"):
        breaker.admit()
    breaker.record_success()
    assert breaker.admit() == breaker.admit() > 60


def test_a_request_with_too_many_tokens_is_split(client, server):
    too_large = {"detail": {"error_type": "max_tokens_exceeded"}}
    server.behave = lambda request: request.send(too_large, 400) if len(request.items) > 3 else request.answer()
    filtered = client.filter("Where?", candidates(*(f"The otter ate {number} clams." for number in range(12))))
    assert len(filtered.scores) == 12
    assert sorted(len(request.items) for request in server.requests) == [3, 3, 3, 3, 6, 6, 12]


def test_a_call_in_flight_survives_a_change_of_provider(connect, server):
    client, changed = connect().client, threading.Event()
    server.behave = lambda request: changed.wait(30) and request.answer()
    with ThreadPoolExecutor() as threads:
        call = threads.submit(client.filter, "Where?", candidates(OTTER))
        wait_until(lambda: server.requests)
        assert connect(provider="onboard").client.route("Survey the bay", pool=pool()).scorer == "onboard"
        changed.set()
        assert call.result().screening == "jev+local"
