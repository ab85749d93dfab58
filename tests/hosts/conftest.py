import pytest

from tests.support.scripted_model import ScriptedModel


@pytest.fixture
def failing_scorer():
    """Return the settings for a provider on loopback that responds with 404."""
    with ScriptedModel() as server:
        yield {"provider": "systemone", "base_url": server.url}
