import os
import shutil
import threading
import time

import pytest

from jetd.settings.editing import update_settings
from jetd.settings.reload import LiveSettings
from tests.support.environment import wait_until


@pytest.fixture
def live(home, monkeypatch):
    """live(config, dotenv, VARIABLE=...) follows the settings as a daemon started with them would."""
    started = []

    def start(config=None, dotenv=None, **variables):
        for name, content in (("config.toml", config), (".env", dotenv)):
            if content is not None:
                (home.jetd / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        started.append(LiveSettings())
        return started[-1]

    yield start
    for settings in started:
        settings.close()


def test_the_config_wins_over_the_dotenv_and_that_over_the_environment(live):
    settings = live(
        "threshold = 0.1",
        "JETD_THRESHOLD=0.2\nJETD_MAX_STEPS=2\nJETD_STRATEGY=",
        JETD_THRESHOLD="0.3",
        JETD_MAX_STEPS="3",
        JETD_STRATEGY="plan-first",
    )
    shown = {key: (setting.value, setting.source) for key, setting in settings.describe().items()}
    assert [shown[key] for key in ("threshold", "max_steps", "strategy", "on_failure")] == [
        ("0.1", "config.toml"),
        ("2", ".env"),
        ("plan-first", "environment"),
        ("degrade", "default"),
    ]


def test_a_key_in_the_environment_selects_nothing(live):
    current = live(JEV_API_KEY="a", TYPESAFE_API_KEY="b", OPENAI_API_KEY="c").current
    assert (current.provider, current.api_key) == ("onboard", "")


@pytest.mark.parametrize(
    ("config", "variables", "key"),
    [
        ('api_key = "saved"', {"JEV_API_KEY": "any"}, "saved"),
        ('vercel_api_key = "saved"', {"JETD_API_KEY": "variable"}, "saved"),
        ('openai_api_key = "another"', {"JEV_API_KEY": "any", "AI_GATEWAY_API_KEY": "own"}, "any"),
        ("", {"AI_GATEWAY_API_KEY": "own", "OPENAI_API_KEY": "another"}, "own"),
        ("", {"TYPESAFE_API_KEY": "another"}, ""),
    ],
)
def test_keys_have_a_precedence(live, config, variables, key):
    assert live(f'provider = "vercel"\n{config}', **variables).current.api_key == key


def test_a_key_does_not_follow_an_edit_of_the_provider_even_across_a_restart(home, live):
    settings = live('provider = "systemone"\napi_key = "key-one"')
    assert settings.current.api_key == "key-one"
    home.configure(provider="openai", api_key="key-one")
    wait_until(lambda: settings.current.provider == "openai")
    assert settings.current.api_key == live().current.api_key == ""
    assert "saved for systemone" in settings.warnings[0]
    home.configure(provider="systemone", api_key="key-one")
    wait_until(lambda: settings.current.api_key == "key-one")


def test_a_url_set_for_one_provider_gets_anothers_key_only_once_confirmed(home, live):
    url = "https://proxy.invalid/v1"
    settings = live(f'provider = "systemone"\nbase_url = "{url}"', "TYPESAFE_API_KEY=key-one\nOPENAI_API_KEY=key-two")
    assert settings.current.api_key == "key-one"
    home.configure(provider="openai", base_url=url)
    wait_until(lambda: settings.current.provider == "openai")
    assert settings.current.api_key == ""
    assert "base_url in config.toml was set for systemone" in settings.warnings[0]
    update_settings({"base_url": url})
    wait_until(lambda: settings.current.api_key == "key-two")


def test_one_local_url_serves_every_provider(home, live):
    url = "http://127.0.0.1:9"
    settings = live(f'provider = "systemone"\nbase_url = "{url}"', "OPENAI_API_KEY=key-two")
    home.configure(provider="openai", base_url=url)
    wait_until(lambda: settings.current.api_key == "key-two")


def test_other_programs_variables_may_share_the_dotenv(live):
    assert live(dotenv="server.port=80\nmy-name=jo\nJETD_MAX_STEPS=4").current.max_steps == 4


def test_a_file_that_holds_a_key_becomes_private_and_a_removed_key_is_dropped(home, live):
    settings = live('provider = "systemone"', "TYPESAFE_API_KEY=key-one")
    assert (settings.current.api_key, (home.jetd / ".env").stat().st_mode & 0o777) == ("key-one", 0o600)
    (home.jetd / ".env").unlink()
    wait_until(lambda: not settings.current.api_key)


def test_files_work_as_people_save_them(live):
    config = '\ufeff# 设置\r\n\r\nprovider = "openai"  # local\r\nnever_open = ["删除*"]\r\n'
    dotenv = "\ufeffexport JETD_MODEL='qwen 3' # small\r\n\r\n  OPENAI_API_KEY = \"a#b\"\r\nJETD_ALWAYS_OPEN=bash, read"
    current = live(config, dotenv).current
    assert (current.provider, current.model, current.api_key) == ("openai", "qwen 3", "a#b")
    assert (current.never_open, current.always_open) == (("删除*",), ("bash", "read"))


def test_a_list_may_be_typed_with_chinese_commas(live):
    assert live(dotenv="JETD_NEVER_OPEN=删除*，部署、rm").current.never_open == ("删除*", "部署", "rm")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.toml", b"threshold = 0.9\nprovider = openai", "line 2"),
        ("config.toml", b'threshold = 0.9\nprovider = "opneai"', "provider in config.toml"),
        ("config.toml", b"threshold = nan", "threshold in config.toml"),
        ("config.toml", b'threshold = 0.9\nbase_url = "https://me:hunter2@jev.test"', "no user name"),
        ("config.toml", b'provider = "vercel"\napi_key = "hunter2\\nx"', "api_key in config.toml"),
        ("config.toml", "threshold = 0.9".encode("utf-16"), "not UTF-8"),
        (".env", b'JETD_MAX_STEPS=4\n\nJEV_API_KEY="hunter2', "line 3 of .env"),
        (".env", "JETD_API_KEY＝hunter2".encode(), "line 1 of .env"),
        (".env", "JETD_NEVER_OPEN=“delete_*”".encode(), "curly"),
        (".env", b"JETD_MAX_STEPS=4\nJETD_LOG_SCORES=maybe", "JETD_LOG_SCORES in .env"),
    ],
)
def test_a_broken_edit_changes_nothing_and_names_its_cause(home, live, name, content, cause):
    settings = live("threshold = 0.7")
    before = settings.current
    (home.jetd / name).write_bytes(content)
    error = wait_until(lambda: settings.error)
    assert cause in error and "hunter2" not in error
    assert settings.current == before
    (home.jetd / name).write_text("# mended")
    wait_until(lambda: settings.error is None)


def test_an_edit_that_no_call_saw_still_counts_as_the_last_good_one(home, live):
    settings = live('provider = "systemone"')
    home.configure(provider="onboard")
    time.sleep(1)
    (home.jetd / "config.toml").write_text("provider =")
    wait_until(lambda: settings.error)
    assert settings.current.provider == "onboard"


def test_a_file_being_saved_is_never_taken_for_an_empty_one(home, live):
    settings = live('never_open = ["rm"]')

    def save_repeatedly():
        for steps in range(8):
            home.configure(never_open=["rm"], max_steps=steps)
            time.sleep(0.07)

    saving = threading.Thread(target=save_repeatedly)
    saving.start()
    while saving.is_alive():
        assert settings.current.never_open == ("rm",)
        time.sleep(0.0002)


def test_a_replaced_directory_and_a_linked_file_are_followed(home, live):
    settings = live()
    shutil.rmtree(home.jetd)
    home.jetd.mkdir()
    dotfile = home.user / "jetd.toml"
    dotfile.write_text("threshold = 0.6")
    (home.jetd / "config.toml").symlink_to(dotfile)
    wait_until(lambda: settings.current.threshold == 0.6)
    dotfile.write_text("threshold = 0.7")
    wait_until(lambda: settings.current.threshold == 0.7)


def test_misspelt_keys_are_named_and_the_rest_applies(live):
    settings = live('treshold = 0.9\nstrategy = "plan-first"', "JETD_PROVIDR=openai\nEDITOR=vi")
    assert settings.current.strategy == "plan-first"
    assert settings.warnings == (
        "config.toml: treshold is not a setting (did you mean threshold?)",
        ".env: JETD_PROVIDR is not a setting (did you mean JETD_PROVIDER?)",
    )


def test_paths_become_absolute(home, live):
    current = live('skill_dirs = ["~/skills", "mine"]', JETD_MODEL_DIR="models", PWD=os.fspath(home.user)).current
    assert current.skill_dirs == (str(home.user / "skills"), str(home.jetd / "mine"))
    assert current.model_dir == home.user / "models"


def test_a_daemon_with_a_broken_file_serves_on_the_defaults_until_it_is_mended(home):
    (home.jetd / "config.toml").write_text('provider = "systemone"\nthreshold = 7')
    status = home.start().client.status()
    assert status.provider == "onboard" and "threshold" in status.settings_error and "defaults" in status.settings_error
    home.configure(threshold=0.7)
    wait_until(lambda: home.client.route("Say hello", pool=[]).threshold == 0.7)


@pytest.mark.parametrize(
    "content",
    [
        b'threshold = 60\nnever_open = ["delete_*", "rm"]\nlearn = false',
        '# 设置\nnever_open = [\n  "delete_*", # 删除\n  "rm",\n]\nlearn = false'.encode("gbk"),
        b"learn = false\nnever_open = [delete_*, rm\nprovider = openai",
        b'never_open = "delete_*,rm"\nlearn = "no"\n[broken',
    ],
)
def test_restrictions_in_a_broken_file_hold_from_the_first_start(live, content):
    settings = live(content)
    assert settings.error
    assert (settings.current.never_open, settings.current.learn) == (("delete_*", "rm"), False)


def test_restrictions_hold_across_a_restart_with_an_illegible_file(live):
    live('never_open = ["rm"]')
    assert live("threshold = 1".encode("utf-16")).current.never_open == ("rm",)
    assert live("threshold = 1").current.never_open == ()


def test_the_user_is_told_of_a_broken_file_once_in_the_host(home):
    (home.jetd / "config.toml").write_text("threshold = 60")
    client = home.start().client
    first, second = (client.route("Say hello", pool=[], session="s", context={}).delivery.notice for _ in range(2))
    assert ("threshold in config.toml" in first, second) == (True, "")


def test_key_owners_of_an_unknown_format_are_kept_and_bind_no_key(home, live):
    file = home.jetd / "state/key-owners.json"
    file.parent.mkdir()
    file.write_text(stored := '{"format": 99, "owners": {}}')
    settings = live('provider = "openai"\napi_key = "key-one"')
    assert (settings.current.api_key, file.read_text()) == ("", stored)
    assert "key-owners.json" in settings.warnings[0]
