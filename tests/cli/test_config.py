import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from jetd.errors import BadInput
from jetd.settings.editing import update_settings
from jetd.settings.sources import SettingSources

COMMENTED = "# Mine.\nthreshold = 0.4 # tuned\n"


def test_a_key_comes_from_standard_input_and_is_never_shown(home):
    file = home.jetd / "config.toml"
    file.write_text(f'{COMMENTED}provider = "vercel"\n')
    assert home.run("config", "set", "api_key", "-", input="key-one\n").returncode == 0
    assert file.read_text() == f'{COMMENTED}provider = "vercel"\nvercel_api_key = "key-one"\n'
    assert file.stat().st_mode & 0o777 == 0o600
    shown = home.json("config", "--json")
    assert shown["api_key"] == {"value": "(hidden)", "source": "config.toml"}
    assert shown["model"] == {"value": "typesafe-ai/jev", "source": "default"}


def test_the_running_daemons_values_are_shown_and_changed(home):
    home.start(environment={"JETD_MAX_STEPS": "7"})
    assert home.json("config", "get", "max_steps", "--json") == {"value": "7", "source": "environment"}
    home.run("config", "set", "max_steps", "9")
    assert home.run("config", "get", "max_steps").stdout == "9\n"


def test_each_provider_keeps_its_own_key(home):
    def key_after_switching_to(provider):
        update_settings({"provider": provider})
        return SettingSources({}).resolve({}).settings.api_key

    home.configure(provider="systemone", api_key="key-one")
    assert key_after_switching_to("vercel") == ""
    update_settings({"api_key": "key-two"})
    assert [key_after_switching_to(name) for name in ("systemone", "vercel")] == ["key-one", "key-two"]
    update_settings({"api_key": None})
    assert [key_after_switching_to(name) for name in ("vercel", "systemone")] == ["", "key-one"]


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("threshold", "-1", "number from 0 to 1"),
        ("treshold", "1", "did you mean threshold"),
        ("base_url", "jev.test", "https://"),
        ("never_open", "[oops", "never_open"),
    ],
)
def test_a_bad_value_leaves_the_file_alone(home, key, value, cause):
    (home.jetd / "config.toml").write_text(COMMENTED)
    with pytest.raises(BadInput, match=cause):
        update_settings({key: value})
    assert (home.jetd / "config.toml").read_text() == COMMENTED


def test_a_value_stays_text_and_edits_at_the_same_time_are_all_kept(home):
    values = {"model": 'a"\nprovider = "openai', "never_open": "rm, 删除*", "max_steps": "3", "log_scores": "false"}
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda key: update_settings({key: values[key]}), values))
    saved = tomllib.loads((home.jetd / "config.toml").read_text())
    assert saved == values | {"never_open": ["rm", "删除*"], "max_steps": 3, "log_scores": False}


def test_a_kill_during_a_write_leaves_the_settings_whole_and_unlocked(home):
    file = home.jetd / "config.toml"
    file.write_text(COMMENTED)
    script = (
        "import os; from jetd.settings.editing import update_settings;"
        "os.fsync = lambda _: os.kill(os.getpid(), 9); update_settings({'api_key': 'key-one'})"
    )
    assert subprocess.run([sys.executable, "-c", script], env=home.environment).returncode == -9
    assert file.read_text() == COMMENTED
    assert [draft.stat().st_mode & 0o777 for draft in home.jetd.glob(".config.toml*")] == [0o600]
    (home.jetd / ".config.toml.swp").touch()
    update_settings({"threshold": "0.6"})
    assert file.read_text() == COMMENTED.replace("0.4", "0.6")
    assert {other.name for other in home.jetd.glob("*config.toml*")} == {"config.toml", ".config.toml.swp"}
    assert file.stat().st_mode & 0o777 == 0o600


def test_several_values_are_saved_together_or_not_at_all(home):
    file = home.jetd / "config.toml"
    file.write_text(COMMENTED)
    values = {"api_key": "key-one", "provider": "vercel", "model": "jev"}
    refused = home.run("config", "set", "--json", "-", input=values | {"base_url": "jev.test"})
    assert (refused.returncode, file.read_text()) == (1, COMMENTED)
    assert home.run("config", "set", "--json", "-", input=values).returncode == 0
    expected = {"threshold": 0.4, "vercel_api_key": "key-one", "provider": "vercel", "model": "jev"}
    assert tomllib.loads(file.read_text()) == expected
