"""A real full or read-only disk, as a small tmpfs."""

import contextlib
import os
import subprocess

import pytest

from jetd.client import Client
from tests.support.examples import FILTER_REQUEST, TOOLS


@pytest.fixture
def disk(home, monkeypatch):
    directory = home.root / "disk"
    directory.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", directory], capture_output=True).returncode:
        pytest.skip("mounting needs root")
    (directory / "config.toml").write_text("threshold = 0.6\n")
    monkeypatch.setenv("JETD_HOME", str(directory))
    home.environment["JETD_HOME"] = str(directory)
    yield directory
    home.run("stop")
    subprocess.run(["umount", "--lazy", directory], check=True)


def fill(directory):
    with contextlib.suppress(OSError):
        (directory / "ballast").write_bytes(os.urandom(2**20))


def make_read_only(directory):
    subprocess.run(["mount", "-o", "remount,ro", directory], check=True)


def test_a_full_disk_costs_no_answer_and_no_setting(home, disk):
    fill(disk)
    with Client(wait_for_models=True, start_timeout=60) as client:
        routed = client.route("will it rain in Oslo", pool=TOOLS)
        assert (routed.status, routed.threshold) == ("ok", 0.6)
        assert client.filter(FILTER_REQUEST["query"], FILTER_REQUEST["candidates"]).selected_ids == ["runbook"]
        for arguments in (["config", "set", "threshold", "0.7"], ["pause"]):
            refused = home.run(*arguments)
            assert (refused.returncode, "No space left" in refused.stderr) == (1, True)
        assert (disk / "config.toml").read_text() == "threshold = 0.6\n"
        assert "has stopped" in home.run("stop").stdout
        assert not client.connection.launcher.is_listening()


def test_a_read_only_home_fails_open_and_names_the_cause(home, disk):
    make_read_only(disk)
    answer = home.json("filter", input=FILTER_REQUEST)
    assert (answer["status"], answer["dropped_injection_ids"]) == ("fail_open", ["wiki"])
    assert "Read-only file system" in answer["reason"]
