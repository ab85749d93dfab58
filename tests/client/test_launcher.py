"""The environment of a daemon that starts on demand."""

import os
import shutil

import pytest

from jetd import paths
from jetd.environment import build_daemon_environment, get_environment_file, save_user_environment

HOST_VARIABLES = {
    "JETD_PROVIDER": "openai",
    "OPENAI_API_KEY": "key",
    "HF_TOKEN": "token",
    "PYTHONPATH": ".",
    "LD_PRELOAD": "./library.so",
    "LD_LIBRARY_PATH": ".",
    "NOTIFY_SOCKET": "/run/notify",
    "ANY_SECRET": "secret",
}
NETWORK_VARIABLES = {
    "HF_ENDPOINT": "https://mirror.example.com",
    "https_proxy": "http://proxy.example.com",
    "SSL_CERT_FILE": "/company/ca.pem",
}


@pytest.fixture
def set_variables(home, monkeypatch):
    for name in os.environ:
        if name.upper().endswith("_PROXY") or name in ("HF_ENDPOINT", "LD_LIBRARY_PATH"):
            monkeypatch.delenv(name)

    def set_variables(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_variables


def test_only_allowlisted_variables_reach_the_daemon(home, set_variables):
    set_variables(HOST_VARIABLES | {"HF_ENDPOINT": "https://mirror.example.com", "SSL_CERT_FILE": "/company/ca.pem"})
    environment = build_daemon_environment()
    assert not environment.keys() & HOST_VARIABLES.keys()
    assert environment["JETD_HOME"] == str(home.jetd)
    assert (environment["HF_ENDPOINT"], environment["SSL_CERT_FILE"]) == (
        "https://mirror.example.com",
        "/company/ca.pem",
    )


def test_without_a_record_a_process_cannot_supply_both_a_proxy_and_its_certificate(set_variables):
    set_variables(NETWORK_VARIABLES)
    assert {"https_proxy", "SSL_CERT_FILE"} & build_daemon_environment().keys() == {"https_proxy"}


def test_without_a_record_a_settings_directory_in_the_project_is_ignored(home, set_variables, monkeypatch):
    (project := home.user / "project").mkdir()
    monkeypatch.chdir(project)
    set_variables({"XDG_CONFIG_HOME": project / "config", "XDG_CACHE_HOME": home.user / "cache"})
    assert {"XDG_CONFIG_HOME", "XDG_CACHE_HOME"} & build_daemon_environment().keys() == {"XDG_CACHE_HOME"}


def test_the_recorded_variables_override_those_of_any_process(set_variables):
    set_variables(NETWORK_VARIABLES)
    save_user_environment()
    expected = build_daemon_environment()
    assert NETWORK_VARIABLES.items() <= expected.items()
    set_variables(dict.fromkeys([*NETWORK_VARIABLES, "XDG_CONFIG_HOME", "ALL_PROXY", "HF_HOME", "HOME"], "/project"))
    assert build_daemon_environment() == expected


def test_a_pinned_command_passes_no_network_variable_after_the_record_is_lost(set_variables):
    set_variables(NETWORK_VARIABLES | {paths.PINNED_STATE_VARIABLE: paths.get_state_dir()})
    assert build_daemon_environment().keys() == {"PATH", "HOME", "JETD_HOME"}


def test_a_copied_state_directory_does_not_start_the_daemon_of_the_original(home, set_variables):
    save_user_environment()
    shutil.copytree(paths.get_state_dir(), home.root / "copy/state")
    set_variables({"JETD_HOME": home.root / "copy"})
    assert build_daemon_environment()["JETD_HOME"] == str(home.root / "copy")


def test_a_mirrors_password_is_not_recorded_and_is_used_only_for_that_mirror(set_variables):
    set_variables({"HF_ENDPOINT": (mirror := "https://user:p@ssword@mirror.example.com")})
    save_user_environment()
    assert "ssword" not in get_environment_file().read_text()
    assert build_daemon_environment()["HF_ENDPOINT"] == mirror
    set_variables({"HF_ENDPOINT": "https://mirror.example.com@other.example.com"})
    assert build_daemon_environment()["HF_ENDPOINT"] == "https://mirror.example.com"
