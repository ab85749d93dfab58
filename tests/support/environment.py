"""A throwaway HOME and JETD_HOME, and ways to run jetd in it."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tomlkit

from jetd.client import Client
from jetd.client.launcher import Launcher, is_setting

REPOSITORY = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
# Read once, before any test moves HOME: every test daemon shares the downloads and the built models.
HF_HOME = os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
BUILT_MODELS = REPOSITORY / ".cache" / "models"
_PASSED_ON = ("PATH", "LANG", "HF_", "SSL_", "REQUESTS_CA_BUNDLE", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def wait_until(check, seconds=30):
    """The first true result of check()."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.03)
    return result


class IsolatedEnvironment:
    def __init__(self, root):
        self.root = root
        self.user = root / "home"
        self.jetd = root / "jetd"
        self.user.mkdir()
        (self.jetd / "cache").mkdir(parents=True)
        BUILT_MODELS.mkdir(parents=True, exist_ok=True)
        (self.jetd / "cache" / "models").symlink_to(BUILT_MODELS)
        self.environment = {
            **{name: value for name, value in os.environ.items() if name.upper().startswith(_PASSED_ON)},
            "HOME": str(self.user),
            "JETD_HOME": str(self.jetd),
            "HF_HOME": HF_HOME,
        }
        self.launcher = Launcher(self.jetd / "run")
        # Waits for models, and never starts a daemon.
        self.client = Client(run_dir=self.jetd / "run", wait_for_models=True, autostart=False)

    def enter(self, monkeypatch):
        for name in os.environ:
            if is_setting(name) or name.startswith("XDG_") or name.endswith(("_HOME", "_CONFIG_DIR")):
                monkeypatch.delenv(name)
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)

    def configure(self, **settings):
        (self.jetd / "config.toml").write_text(tomlkit.dumps(settings))

    def start(self, environment=None, **settings):
        if settings:
            self.configure(**settings)
        result = self.run("start", environment=environment)
        assert result.returncode == 0, result.stderr
        return self

    def run(self, *arguments, input="", environment=None, cwd=None, program="jetd"):
        """Run the real command. Input that is not text or bytes goes in as JSON."""
        if not isinstance(input, str | bytes):
            input = json.dumps(input)
        result = subprocess.run(
            [BIN / program, *map(str, arguments)],
            input=input.encode() if isinstance(input, str) else input,
            env=self.environment | (environment or {}),
            cwd=cwd or self.user,
            capture_output=True,
            timeout=300,
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        return result

    def json(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    @property
    def pid(self):
        return self.launcher.get_running_pid()

    def close(self):
        self.client.close()
        self.launcher.stop(drain=False)


@contextlib.contextmanager
def create_isolated_environment():
    # Not under pytest's own directory, whose paths are too long for a socket.
    with (
        tempfile.TemporaryDirectory(prefix="jetd-test-", ignore_cleanup_errors=True) as root,
        contextlib.closing(IsolatedEnvironment(Path(root).resolve())) as home,
    ):
        yield home


def write_skill(directory, name, description, body="Follow these steps."):
    file = directory / name / "SKILL.md"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"---\nname: {name}\ndescription: {description}\n---\n{body}\n", encoding="utf-8")
    return file
