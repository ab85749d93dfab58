"""A real Router over the real models, in this process."""

import asyncio
import time

import pytest

from jetd.scorers.onboard.router import Router
from jetd.scorers.onboard.store import ModelStore
from jetd.scorers.protocol import RouteQuestion
from tests.support.environment import BUILT_MODELS


class Asker:
    def __init__(self, runner, models, cache_dir):
        self.run = runner.run
        self.router = Router(models, cache_dir)

    def at_once(self, pool, task, **fields):
        return self.run(self.router.score(RouteQuestion(pool, task, **fields), time.monotonic() + 60))

    def scores(self, pool, task, **fields):
        self.run(self.router.wait(RouteQuestion(pool, task, **fields)))
        answer = self.at_once(pool, task, **fields)
        assert (answer.scorer, answer.failure) == ("onboard", None)
        return {one.name: score for one, score in zip(pool.capabilities, answer.scores, strict=True)}

    def opened(self, pool, task, **fields):
        return {name for name, score in self.scores(pool, task, **fields).items() if score > 0.5}


@pytest.fixture(scope="session")
def models():
    return ModelStore(BUILT_MODELS.parent)


@pytest.fixture(scope="session")
def new_asker(models):
    askers = []
    with asyncio.Runner() as runner:

        def make(cache_dir, models=models):
            askers.append(Asker(runner, models, cache_dir))
            return askers[-1]

        yield make
        for one in askers:
            one.router.close()


@pytest.fixture(scope="session")
def ask(new_asker, tmp_path_factory):
    return new_asker(tmp_path_factory.mktemp("vectors"))
