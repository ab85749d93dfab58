"""One daemon for all of these tests, each of which points it at a provider of its own."""

import pytest

from tests.support.environment import create_isolated_environment, wait_until
from tests.support.provider import Provider


@pytest.fixture(scope="session")
def _shared_home():
    with create_isolated_environment() as home:
        yield home.start()


@pytest.fixture
def server():
    provider = Provider()
    yield provider
    provider.close()


@pytest.fixture
def connect(_shared_home, server):
    """connect(**settings) returns the daemon's home once they are in force."""

    def connect(**settings):
        # The onboard detector shares this deadline, and the machine may be busy.
        settings = {"provider": "systemone", "base_url": server.url, "filter_timeout_ms": 60_000} | settings
        before = _shared_home.client.status().settings
        _shared_home.configure(**settings)
        wait_until(lambda: _shared_home.client.status().settings != before)
        return _shared_home

    return connect


@pytest.fixture
def client(connect):
    return connect().client
