"""A real daemon that is killed, loses its cache or its state, or serves a client that never reads."""

import os
import shutil
import signal

import grpc
import pytest

from jetd.client.connection import format_socket_address
from jetd.v1 import jetd_pb2 as pb
from tests.support.environment import wait_until
from tests.support.examples import MANY_TOOLS, TOOLS

TASK = "will it rain in Oslo"
RIGHT = ("ok", 0.6, "tool:get_weather")


def ask(home, pool):
    answer = home.client.route(TASK, pool=pool)
    return answer.status, answer.threshold, max(answer.scores, key=answer.scores.get)


def test_a_kill_during_indexing_costs_no_answer_and_no_setting(home):
    def partial_answer():
        answer = home.client.route(TASK, pool=MANY_TOOLS, wait_for_models=False)
        return answer.reason if answer.scorer == "onboard" else None

    assert ask(home.start(threshold=0.6, route_timeout_ms=1), TOOLS) == RIGHT
    assert "still being indexed" in wait_until(partial_answer)
    os.kill(home.pid, signal.SIGKILL)
    wait_until(lambda: home.pid is None)
    assert ask(home.start(), MANY_TOOLS) == RIGHT


def test_a_corrupt_or_deleted_cache_costs_no_answer_and_no_setting(home):
    assert ask(home.start(threshold=0.6), TOOLS) == RIGHT
    home.run("stop")
    vectors = home.jetd / "cache/route.sqlite"
    vectors.write_bytes(vectors.read_bytes()[::-1])
    assert ask(home.start(), TOOLS) == RIGHT
    shutil.rmtree(home.jetd / "cache")
    assert ask(home, [*TOOLS, {"name": "bake_bread", "description": "Bake a loaf."}]) == RIGHT


def test_a_client_that_never_reads_its_large_answer_holds_up_nobody(daemon):
    request = pb.ScreenRequest(text="Boats come in. " * 200_000, host="deaf")
    with grpc.insecure_channel(format_socket_address(daemon.launcher.socket), [("grpc.http2.bdp_probe", 0)]) as channel:
        # Called as a stream, it takes its answer only when asked to.
        unread = channel.unary_stream("/jetd.v1.JetdService/Screen")(request.SerializeToString())
        wait_until(lambda: "deaf" in daemon.client.status().last_calls)
        assert daemon.client.route(TASK, pool=TOOLS).status == daemon.client.screen("A short page.").status == "ok"
        assert pb.ScreenResponse.FromString(next(unread)).text.startswith(request.text)


def test_damaged_choices_are_reported_and_kept(home):
    stored = '{"format": 1, "paused": "/"}'
    file = home.jetd / "state/choices.json"
    file.parent.mkdir()
    file.write_text(stored)
    status = home.start().client.status()
    assert (list(status.paused), "paused is not a list" in status.warnings[0]) == ([], True)
    assert (home.run("pause").returncode, file.read_text()) == (1, stored)


@pytest.mark.parametrize("fields", ['"last_calls": {"dsh": "today"}', '"last_calls": 3'])
def test_damaged_usage_counts_are_reported_and_kept(home, fields):
    stored = f'{{"format": 1, {fields}}}'
    file = home.jetd / "state/usage.json"
    file.parent.mkdir()
    file.write_text(stored)
    assert home.start().client.route("Check the weather.").status == "ok"
    assert "usage.json" in home.client.status().warnings[0]
    home.run("stop")
    assert file.read_text() == stored
