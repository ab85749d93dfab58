import gc
import threading
import weakref
from dataclasses import replace

import pytest

from jetd.route.pool import Pool
from jetd.scorers.onboard.router import encoder, index
from tests.scorers.onboard.router.pools import LOGIN, SMALL
from tests.support.environment import wait_until
from tests.support.examples import LOGIN_TASK


@pytest.fixture
def embedded(monkeypatch):
    """The names of the capabilities that the real model has embedded."""
    names = []
    pack = index.pack_vectors
    monkeypatch.setattr(index, "pack_vectors", lambda one, model: names.append(one.name) or pack(one, model))
    return names


def test_a_restart_embeds_nothing_and_gives_the_same_scores(new_asker, tmp_path, embedded):
    first = new_asker(tmp_path).scores(SMALL, LOGIN_TASK)
    assert new_asker(tmp_path).scores(SMALL, LOGIN_TASK) == first
    assert len(embedded) == len(SMALL)


def test_one_edited_skill_is_the_only_one_embedded_again(new_asker, tmp_path, embedded):
    ask = new_asker(tmp_path)
    ask.scores(SMALL, LOGIN_TASK)
    embedded.clear()
    edited = Pool([replace(LOGIN, description="Bake sourdough bread."), *SMALL.capabilities])
    assert "login-debug" in ask.opened(edited, "bake a loaf of sourdough")
    assert embedded == ["login-debug"]


def test_unfinished_indexing_answers_with_what_it_has_and_says_so(new_asker, tmp_path, monkeypatch):
    release = threading.Event()
    pack = index.pack_vectors
    monkeypatch.setattr(index, "pack_vectors", lambda *arguments: release.wait(60) and pack(*arguments))
    ask = new_asker(tmp_path)
    ask.run(ask.router.encoder.wait())
    try:
        answer = ask.at_once(SMALL, "get the weather forecast for Oslo")
    finally:
        release.set()
    assert (answer.scorer, answer.failure) == ("onboard", "the pool is still being indexed")
    assert answer.scores[SMALL.positions["tool:get_weather"]] > 0.5


def test_without_the_encoder_keywords_rank_the_pool(new_asker, tmp_path, monkeypatch):
    monkeypatch.setattr(encoder, "ENCODER_FILE", tmp_path / "missing.npz")
    answer = new_asker(tmp_path).at_once(SMALL, "debug the login failure")
    assert answer.scorer == "keyword"
    assert "route-encoder" in answer.failure
    assert SMALL.capabilities[answer.scores.argmax()] == LOGIN


def test_an_index_does_not_keep_its_pool_alive(ask):
    pool = Pool(SMALL.capabilities)
    ask.scores(pool, LOGIN_TASK)
    reference = weakref.ref(pool)
    del pool
    assert wait_until(lambda: gc.collect() is not None and reference() is None, seconds=5)
