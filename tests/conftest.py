"""Real daemons, each in a home of its own."""

import pytest

from tests.support.environment import create_isolated_environment


@pytest.fixture(scope="session")
def daemon():
    """A running daemon with default settings and its models loaded. Tests must leave its settings alone."""
    with create_isolated_environment() as home:
        yield home.start()


@pytest.fixture(scope="module")
def module_home():
    """An empty home that the tests of one file share."""
    with create_isolated_environment() as home:
        yield home


@pytest.fixture
def home(monkeypatch):
    """An empty home with no daemon yet, which is this process's HOME and JETD_HOME too."""
    with create_isolated_environment() as home:
        home.enter(monkeypatch)
        yield home


@pytest.fixture
def start_daemon(home):
    """Starts a daemon in `home`: start_daemon(provider="openai", environment={...})."""
    return home.start
