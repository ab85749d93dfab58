"""`jetd install dsh`: copy the plugin into the web and headless profiles as pnpm would, so that none is needed."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from jetd import paths
from jetd.errors import BadInput
from jetd.hosts.plugin_files import create_generated_files, read_installed_commands
from jetd.install.json_file import JsonFile
from jetd.install.manifest import InstallManifest
from jetd.install.plan import Plan

_PACKAGE = "dsh-jetd"
# With the bundle that each has when dsh first creates it.
_PROFILES = {"web": "@deepseek-ai/dsh-web-app", "headless": "@deepseek-ai/dsh-headless"}
# pnpm deletes from node_modules whatever it cannot reinstall, so each profile keeps a source for it.
_SOURCE_DIRECTORY = "jetd-plugin"
_BUNDLES, _DEPENDENCY = ("dsh", "profile", "bundles"), ("dependencies", _PACKAGE)


def _get_home() -> Path:
    return Path(os.environ.get("DSH_HOME") or "~/.dsh").expanduser().absolute()


def _list_package_directories(profile: Path) -> tuple[Path, Path]:
    return profile / _SOURCE_DIRECTORY, profile / "node_modules" / _PACKAGE


def _read_package_files() -> dict[str, str]:
    sources = sorted(paths.get_bundled_path("adapters/dsh").iterdir())
    return {**{file.name: file.read_text(encoding="utf-8") for file in sources}, **create_generated_files()}


def _create_package_json(profile: str) -> dict[str, Any]:
    bundles = ["@deepseek-ai/dsh-base", _PROFILES[profile]]
    return {
        "name": f"dsh-profile-{profile}",
        "private": True,
        "dependencies": {},
        "dsh": {"profile": {"bundles": bundles}},
    }


def _get_bundles(package_json: JsonFile) -> list[str]:
    bundles = package_json.data["dsh"]["profile"]["bundles"]
    if not isinstance(bundles, list) or not isinstance(package_json.data.get("dependencies", {}), dict):
        raise TypeError("bundles must be a list, and dependencies an object")
    return bundles


def _read_package_json(file: Path, empty_containers: dict[str, str]) -> JsonFile:
    try:
        text = file.read_bytes().decode() if file.exists() else _format_json(_create_package_json(file.parent.name))
        package_json = JsonFile(text, empty_containers)
        _get_bundles(package_json)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise BadInput(f"{file} is not a profile's manifest ({error}), so it was left alone") from None
    return package_json


def _format_json(value: object) -> str:
    """Format `value` as dsh and pnpm do."""
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


class DshInstaller:
    def is_detected(self) -> bool:
        return (_get_home() / "profiles").is_dir() or shutil.which("dsh") is not None

    def list_commands(self) -> list[list[str]]:
        return read_installed_commands(
            _list_package_directories(_get_home() / "profiles" / name)[1] for name in _PROFILES
        )

    def plan_install(self, manifest: InstallManifest) -> Plan:
        plan = Plan(notes=["Restart dsh. In its web profile, choose the “Just enough tools” mode for a conversation."])
        for name in _PROFILES:
            profile = _get_home() / "profiles" / name
            for directory in _list_package_directories(profile):
                plan.packages[directory] = _read_package_files()
            file = profile / "package.json"
            package_json = _read_package_json(file, manifest.get_empty_containers(file))
            if _PACKAGE not in _get_bundles(package_json):
                package_json.add((*_BUNDLES, -1), _PACKAGE)
                if _PACKAGE not in package_json.data.get("dependencies", {}):
                    package_json.add(_DEPENDENCY, f"file:{_SOURCE_DIRECTORY}")
                plan.files[file] = package_json.text
        plan.add_skill(_get_home(), manifest)
        return plan

    def plan_uninstall(self, manifest: InstallManifest) -> Plan:
        plan = Plan()
        for name in _PROFILES:
            profile = _get_home() / "profiles" / name
            plan.packages.update(dict.fromkeys(_list_package_directories(profile)))
            file = profile / "package.json"
            package_json = _read_package_json(file, manifest.get_empty_containers(file))
            if _PACKAGE in _get_bundles(package_json):
                package_json.remove((*_BUNDLES, _get_bundles(package_json).index(_PACKAGE)))
                if _PACKAGE in package_json.data.get("dependencies", {}):
                    package_json.remove(_DEPENDENCY)
                is_unused = manifest.was_created(file) and {
                    "dependencies": {}
                } | package_json.data == _create_package_json(name)
                plan.files[file] = None if is_unused else package_json.text
        plan.remove_skill(_get_home(), manifest)
        return plan


INSTALLER = DshInstaller()
