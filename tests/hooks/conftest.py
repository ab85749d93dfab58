import pytest

from tests.support.environment import create_isolated_environment, write_skill
from tests.support.hook_session import HookSession
from tests.support.synthetic_pool import LOGIN_SKILL


@pytest.fixture(scope="session")
def hook_home():
    """A running daemon, in a home where every editor has the login skill."""
    with create_isolated_environment() as home:
        for directory in (".claude/skills", ".agents/skills"):
            write_skill(home.user / directory, *LOGIN_SKILL)
        # Without this, Gemini CLI asks the user before it loads a skill, so jetd only names it.
        (home.user / ".gemini").mkdir()
        (home.user / ".gemini/settings.json").write_text('{"tools": {"allowed": ["activate_skill"]}}')
        yield home.start()


@pytest.fixture
def session(hook_home):
    return HookSession(hook_home)
