"""`jetd install hermes`: copy the plugin into one Hermes profile."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from jetd import __version__, paths
from jetd.errors import BadInput
from jetd.files import format_state_file
from jetd.hosts.hermes import config_edit
from jetd.hosts.hermes.config_edit import PLUGIN, Edit
from jetd.hosts.plugin_files import create_generated_files, read_installed_commands
from jetd.install.manifest import InstallManifest
from jetd.install.plan import Plan
from jetd.skills.context import get_install_record_path

# Conversations and the screening mode, which outlast an upgrade of the plugin.
_DATA_DIRECTORY = "jetd-plugin"
_MANIFEST = f"""\
name: {PLUGIN}
version: {__version__}
description: Opens just the tools and skills that a task needs, filters passages and screens tool results.
"""


def _get_home() -> Path:
    """Return the directory of the profile that `hermes` would use."""
    home = Path(os.environ.get("HERMES_HOME") or "~/.hermes").expanduser().absolute()
    with contextlib.suppress(FileNotFoundError):
        name = (home / "active_profile").read_text(encoding="utf-8-sig").strip()
        if name and (home / "profiles" / name).is_dir():
            return home / "profiles" / name
    return home


def _read_plugin_files() -> dict[str, str]:
    sources = sorted(paths.get_bundled_path("adapters/hermes").glob("*.py"))
    return {
        **{file.name: file.read_text(encoding="utf-8") for file in sources},
        "plugin.yaml": _MANIFEST,
        **create_generated_files(),
    }


@contextlib.contextmanager
def _read_config(config: Path) -> Iterator[str]:
    try:
        # As bytes, so that its line endings and byte order mark are written back.
        yield config.read_bytes().decode() if config.exists() else ""
    except (BadInput, UnicodeError) as error:
        raise BadInput(f"{config} was left alone: {error}") from None


class HermesInstaller:
    def is_detected(self) -> bool:
        return _get_home().is_dir() or shutil.which("hermes") is not None

    def list_commands(self) -> list[list[str]]:
        return read_installed_commands([_get_home() / "plugins" / PLUGIN])

    def plan_install(self, manifest: InstallManifest) -> Plan:
        home = _get_home()
        plan = Plan(notes=["Restart Hermes. Web and MCP results are now screened; `/jev status` shows the state."])
        # For each profile, how its config.yaml was edited.
        edits = manifest.facts.setdefault("profiles", {})
        edits.setdefault(str(home), None)
        with _read_config(config := home / "config.yaml") as text:
            if not config_edit.is_listed(text, "enabled"):
                plan.files[config], edits[str(home)] = config_edit.enable_plugin(text)
            if config_edit.is_listed(text, "disabled"):
                plan.notes.append(f"{PLUGIN} is in plugins.disabled: run `hermes plugins enable {PLUGIN}`.")

        manifest.record_if_missing(home / _DATA_DIRECTORY)
        # Release 0.1 copied grpcio and protobuf here.
        plan.packages[home / _DATA_DIRECTORY / "libraries"] = None
        plan.packages[home / "plugins" / PLUGIN] = _read_plugin_files()
        plan.add_skill(home, manifest)
        plan.files[get_install_record_path("hermes")] = format_state_file({"variables": {"HERMES_HOME": str(home)}})
        return plan

    def plan_uninstall(self, manifest: InstallManifest) -> Plan:
        plan = Plan(files={get_install_record_path("hermes"): None})
        for directory, edit in {str(_get_home()): None, **manifest.facts.get("profiles", {})}.items():
            home = Path(directory)
            if edit or (home / "plugins" / PLUGIN).exists():
                with _read_config(config := home / "config.yaml") as text:
                    if (edited := config_edit.disable_plugin(text, Edit(*edit) if edit else None)) != text:
                        plan.files[config] = None if manifest.was_created(config) and not edited else edited
            plan.packages[home / "plugins" / PLUGIN] = None
            plan.packages[home / _DATA_DIRECTORY] = None
            plan.remove_skill(home, manifest)
        return plan


INSTALLER = HermesInstaller()
