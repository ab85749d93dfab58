"""A host that another distribution adds through the entry-point group `jetd.hosts`."""

import json
import subprocess
import sysconfig
import venv
from pathlib import Path

from tests.support.environment import write_skill
from tests.support.hook_session import LOGIN_PROMPT
from tests.support.synthetic_pool import LOGIN_SKILL

HOST_MODULE = """
from jetd.hooks.protocol import HookProtocol
from jetd.install.editor import Editor
from jetd.install.entries import Hooks
from jetd.skills.roots import create_roots
from jetd.skills.rules import HostSkills


def discover_skills(context):
    return HostSkills(create_roots([context.home / ".tiny/recipes"]))


class TinyHookProtocol(HookProtocol):
    host = "tiny"
    event_matchers = {"UserPromptSubmit": ""}

    def format_reply(self, event, outcome):
        return {"append": outcome.context}


class TinyInstaller(Editor):
    host = program = "tiny"
    default_directory = ".tiny"

    @property
    def server_settings_file(self):
        return self.directory / "settings.json"

    def list_hook_entries(self):
        return [Hooks(self.server_settings_file, self.build_hook_groups())]


HOOK_PROTOCOL = TinyHookProtocol()
INSTALLER = TinyInstaller()
"""


def create_environment_with_host(directory):
    """Return the interpreter of a virtual environment that has jetd and the tiny host's distribution."""
    venv.create(directory, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": directory}))
    (packages / "outer.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    (packages / "jetd_tiny.py").write_text(HOST_MODULE)
    metadata = packages / "jetd_tiny-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: jetd-tiny\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[jetd.hosts]\ntiny = jetd_tiny\n")
    return directory / "bin/python"


def test_an_external_host_is_installed_routed_and_uninstalled(home, tmp_path):
    python = create_environment_with_host(tmp_path / "venv")

    def run_command(*command, **options):
        return subprocess.check_output(command, env=home.environment, cwd=home.user, text=True, **options)

    write_skill(home.user / ".tiny/recipes", *LOGIN_SKILL)
    settings = home.user / ".tiny/settings.json"
    settings.write_text('{"theme": "dark"}\n')
    run_command(python, "-m", "jetd", "install", "tiny", "--yes")
    run_command(python, "-m", "jetd", "start")

    hook = json.loads(settings.read_text())["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    payload = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "1", "prompt": LOGIN_PROMPT})
    assert LOGIN_SKILL[2] in json.loads(run_command("sh", "-c", hook, input=payload))["append"]

    run_command(python, "-m", "jetd", "uninstall", "tiny", "--yes")
    assert settings.read_text() == '{"theme": "dark"}\n'
