"""Read the plugin layout that Claude Code defined and other hosts adopted."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jetd.skills.context import SettingsReader, get_nested_strings, get_nested_value
from jetd.skills.roots import Gap

CLAUDE_MANIFEST = ".claude-plugin/plugin.json"


class Plugin(NamedTuple):
    name: str
    directory: Path
    # The paths that the manifest declares.
    skill_paths: list[Path]
    command_paths: list[Path]

    def list_skill_paths(self, reader: SettingsReader) -> list[Path]:
        """Return the declared paths, else `skills`, else the plugin's directory if that is itself one skill."""
        has_default = reader.filesystem.exists(self.directory / "skills")
        is_skill = not has_default and reader.filesystem.exists(self.directory / "SKILL.md")
        return self.skill_paths or [self.directory if is_skill else self.directory / "skills"]

    def list_command_paths(self) -> list[Path]:
        return self.command_paths or [self.directory / "commands"]


def read_plugin(
    reader: SettingsReader, directory: Path, default_name: str, manifests: Sequence[str], entry: object = None
) -> Plugin:
    """Read the first of `manifests` that exists. `entry` is the plugin's marketplace entry, which adds paths."""
    manifest = next(filter(None, (reader.read_settings(directory / name) for name in manifests)), None)

    def list_paths(key: str) -> list[Path]:
        if any(get_nested_value(source, key, dict) for source in (manifest, entry)):
            reader.problems.append(Gap(str(directory), f"its manifest defines {key} inline"))
        paths = [Path(text) for source in (manifest, entry) for text in get_nested_strings(source, key)]
        return [directory / path for path in paths if not path.is_absolute() and ".." not in path.parts]

    name = get_nested_value(manifest, "name", str) or default_name
    return Plugin(name, directory, list_paths("skills"), list_paths("commands"))


def find_marketplace_entry(reader: SettingsReader, marketplace: Path, name: str, manifests: Sequence[str]) -> object:
    """Return the entry for the plugin `name` in the marketplace directory; None if it has none."""
    catalogs = (reader.read_settings(marketplace / manifest) for manifest in manifests)
    entries = (entry for catalog in catalogs for entry in get_nested_value(catalog, "plugins", list))
    return next((entry for entry in entries if get_nested_value(entry, "name", str) == name), None)
