"""Install the daemon as a service: a systemd user unit, or a launchd agent on macOS."""

import json
import os
import plistlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

from jetd import paths
from jetd.environment import get_interpreter_command, read_user_environment
from jetd.install.manifest import InstallManifest
from jetd.install.plan import Installer, Plan, Step

_LAUNCHD_LABEL = "local.jetd"


def _build_serve_command() -> list[str]:
    return [*get_interpreter_command(), "serve", "--replace"]


def _create_manager_step(plan: Plan, *command: str) -> Step:
    """Report a failure as a note: containers and some WSL setups have no service manager, and jetd works there."""

    def run() -> None:
        try:
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            failure = (result.stderr.strip() or f"exit {result.returncode}") if result.returncode else ""
        except OSError as error:
            failure = str(error)
        if failure:
            plan.notes.append(f"`{shlex.join(command)}` failed: {failure}. Clients still start the daemon on demand.")

    return Step(f"run {shlex.join(command)}", run)


def _quote_unit_word(word: str) -> str:
    """Quote `word` for systemd, which reads C-style quoting and expands % inside it."""
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")


class SystemdInstaller:
    @property
    def _unit(self) -> Path:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user/jetd.service"

    def is_detected(self) -> bool:
        """Detect only an existing unit, so that a service is installed only on request."""
        return self._unit.exists()

    def plan_install(self, manifest: InstallManifest) -> Plan:
        lines = [
            f"Environment={_quote_unit_word(f'{name}={value}')}" for name, value in read_user_environment().items()
        ]
        # Through env, because systemd refuses some characters in the path of the program itself.
        words = (_quote_unit_word(word).replace("$", "$$") for word in _build_serve_command())
        lines.append(f"ExecStart=/usr/bin/env {' '.join(words)}")
        template = paths.get_bundled_path("systemd/jetd.service").read_text(encoding="utf-8")
        plan = Plan(files={self._unit: re.sub("(?m)^ExecStart=.*", lambda _: "\n".join(lines), template)})
        # A proxy's address may hold a password.
        plan.modes[self._unit] = 0o600
        if plan.format_diff():
            # `enable` reloads the units too.
            plan.steps = [
                _create_manager_step(plan, "systemctl", "--user", verb, "jetd") for verb in ("enable", "restart")
            ]
        return plan

    def plan_uninstall(self, manifest: InstallManifest) -> Plan:
        plan = Plan(files={self._unit: None})
        if self.is_detected():
            plan.first = [_create_manager_step(plan, "systemctl", "--user", "disable", "--now", "jetd")]
        return plan

    def list_commands(self) -> list[list[str]]:
        unit = self._unit.read_text(encoding="utf-8") if self.is_detected() else ""
        commands = re.findall("(?m)^ExecStart=(.+)", unit)
        # Without a path, the program is found through the unit's own PATH.
        argvs = (shlex.split(command.replace("%%", "%").replace("$$", "$")) for command in commands)
        return [argv for argv in argvs if argv[:2] != ["/usr/bin/env", "jetd"]]


class LaunchdInstaller:
    @property
    def _agent(self) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{_LAUNCHD_LABEL}.plist"

    def is_detected(self) -> bool:
        return self._agent.exists()

    def plan_install(self, manifest: InstallManifest) -> Plan:
        agent = {
            "Label": _LAUNCHD_LABEL,
            "ProgramArguments": _build_serve_command(),
            "EnvironmentVariables": read_user_environment(),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ProcessType": "Interactive",
        }
        plan = Plan(files={self._agent: plistlib.dumps(agent).decode()}, modes={self._agent: 0o600})
        if plan.format_diff():
            plan.first = self._create_unload_steps(plan)
            plan.steps = [_create_manager_step(plan, "launchctl", "bootstrap", f"gui/{os.getuid()}", str(self._agent))]
        return plan

    def plan_uninstall(self, manifest: InstallManifest) -> Plan:
        plan = Plan(files={self._agent: None})
        plan.first = self._create_unload_steps(plan)
        return plan

    def list_commands(self) -> list[list[str]]:
        return [plistlib.loads(self._agent.read_bytes())["ProgramArguments"]] if self.is_detected() else []

    def _create_unload_steps(self, plan: Plan) -> list[Step]:
        command = ("launchctl", "bootout", f"gui/{os.getuid()}/{_LAUNCHD_LABEL}")
        return [_create_manager_step(plan, *command)] if self.is_detected() else []


INSTALLER: Installer = LaunchdInstaller() if sys.platform == "darwin" else SystemdInstaller()
