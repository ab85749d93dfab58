import plistlib
import shutil
import subprocess
import sys

import pytest

from jetd.install.manifest import InstallManifest
from jetd.install.service import LaunchdInstaller
from tests.support.environment import REPOSITORY

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


def verify_unit(unit):
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    return result.returncode, result.stderr


@pytest.fixture
def run(home):
    """Runs jetd with a systemctl that only records, so that no real service manager is reached."""
    systemctl = home.root / "bin/systemctl"
    systemctl.parent.mkdir()
    systemctl.write_text(f'#!/bin/sh\necho "$@" >> {home.root}/calls\n')
    systemctl.chmod(0o755)
    environment = {"PATH": str(systemctl.parent), "HF_HOME": '/models/50% "off" $HOME'}
    return lambda *arguments: home.run(*arguments, environment=environment).stdout


@needs_systemd
def test_the_shipped_unit_verifies():
    assert verify_unit(REPOSITORY / "systemd/jetd.service") == (0, "")


@needs_systemd
def test_the_service_installs_once_and_leaves_nothing_behind(home, run):
    unit = home.user / ".config/systemd/user/jetd.service"
    assert "+Type=notify" in run("install", "service", "--dry-run")
    assert not unit.exists()

    run("install", "service", "--yes")
    assert verify_unit(unit) == (0, "")
    assert r'Environment="HF_HOME=/models/50%% \"off\" $HOME"' in unit.read_text()
    assert "nothing to change" in run("install", "service")

    run("uninstall", "service")
    assert not list(home.user.iterdir())
    calls = (home.root / "calls").read_text().splitlines()
    assert calls == ["--user enable jetd", "--user restart jetd", "--user disable --now jetd"]


def test_the_launchd_agent_names_this_jetd_and_its_home(home):
    (text,) = LaunchdInstaller().plan_install(InstallManifest("service")).files.values()
    agent = plistlib.loads(text.encode())
    assert agent["ProgramArguments"] == [sys.executable, "-I", "-m", "jetd", "serve", "--replace"]
    assert agent["EnvironmentVariables"]["JETD_HOME"] == str(home.jetd)
