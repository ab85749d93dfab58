"""Expand the variable references in a server entry, in the syntax of the host that it came from."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jetd.errors import BadInput

# Gemini CLI removes secrets from a server's environment, so the installer forwards each one under this prefix.
FORWARDED_PREFIX = "GATEWAY_VARIABLE_"

_BRACED = r"\$\{(?:(?P<prompted>(?:input|command|config):[^}]*)|(?:env:)?(?P<name>\w+|/)(?::-(?P<default>[^}]*))?)\}"
_STANDARD_SYNTAX = re.compile(_BRACED)
# Outside Gemini CLI, `$NAME` counts only in `env` and `headers`, and not inside a word such as a password.
_STANDARD_VALUE_SYNTAX = re.compile(rf"{_BRACED}|(?<!\w)\$(?P<bare>[A-Za-z_]\w*)")
_GEMINI_SYNTAX = re.compile(rf"{_BRACED}|\$(?P<bare>\w+)")
_OPENCODE_SYNTAX = re.compile(r"\{env:(?P<name>[^}]+)\}|\{file:(?P<file>[^}]+)\}")

_PREDEFINED: dict[str, Callable[[Path], str]] = {
    "workspaceFolder": str,
    "workspaceRoot": str,
    "workspaceFolderBasename": lambda workspace: workspace.name,
    "userHome": lambda _: str(Path.home()),
    "pathSeparator": lambda _: os.sep,
    "/": lambda _: os.sep,
}


def get_variable(name: str) -> str | None:
    """Return the variable's value. A forwarded variable that is empty was unset in the host."""
    return os.environ.get(FORWARDED_PREFIX + name) or os.environ.get(name)


def _select_syntax(dialect: str, is_env_or_header: bool) -> re.Pattern[str]:
    standard = _STANDARD_VALUE_SYNTAX if is_env_or_header else _STANDARD_SYNTAX
    return {"gemini": _GEMINI_SYNTAX, "opencode": _OPENCODE_SYNTAX}.get(dialect, standard)


def find_references(value: Any, dialect: str, is_env_or_header: bool = False) -> Iterator[dict[str, str | None]]:
    """Yield the named groups of each reference in the strings of a JSON value."""
    if isinstance(value, str):
        yield from (match.groupdict() for match in _select_syntax(dialect, is_env_or_header).finditer(value))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from find_references(item, dialect, is_env_or_header)


def get_variable_name(reference: dict[str, str | None]) -> str | None:
    """Return the environment variable that `reference` reads, if it reads one."""
    name = reference["name"] or reference.get("bare")
    return None if name in _PREDEFINED else name


def describe_prompted_reference(reference: str) -> str:
    return f"only the editor can resolve ${{{reference}}}; replace it with a value or ${{env:NAME}}"


@dataclass(frozen=True)
class VariableExpander:
    # "gemini", "opencode", or any other host's name for the standard syntax.
    dialect: str
    workspace: Path
    # The directory of the servers file, from which a relative `{file:PATH}` starts.
    config_directory: Path

    def expand_value(self, value: Any, is_env_or_header: bool = False) -> Any:
        """Expand every string of a JSON value once. Raises BadInput that names an unresolved reference."""
        if isinstance(value, dict):
            return {key: self.expand_value(item, is_env_or_header) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand_value(item, is_env_or_header) for item in value]
        if not isinstance(value, str):
            return value
        syntax = _select_syntax(self.dialect, is_env_or_header)
        return syntax.sub(lambda match: self._resolve_reference(match, is_env_or_header), value)

    def _resolve_reference(self, match: re.Match[str], is_env_or_header: bool) -> str:
        reference = match.groupdict()
        if prompted := reference.get("prompted"):
            raise BadInput(describe_prompted_reference(prompted))
        if file := reference.get("file"):
            return read_referenced_file(self.config_directory, file).strip()
        name, default = reference["name"] or reference["bare"], reference.get("default")
        if reference["name"] in _PREDEFINED:
            return _PREDEFINED[name](self.workspace)
        value = get_variable(name)
        if default is not None:
            return value or default
        if value is not None:
            return value
        # Gemini CLI and OpenCode start a server whose variable is unset, and optional variables rely on that.
        if self.dialect == "opencode" or (self.dialect == "gemini" and is_env_or_header):
            return ""
        if self.dialect == "gemini" or reference.get("bare"):
            return match[0]
        hint = "; Codex passes it only if `env_vars` of the jetd server names it" if self.dialect == "codex" else ""
        raise BadInput(f"the variable {name} is not set{hint}")


def read_referenced_file(directory: Path, name: str) -> str:
    """Read the file that an entry names, relative to `directory`. Raises BadInput."""
    try:
        return (directory / Path(name).expanduser()).read_text(encoding="utf-8-sig")
    except (OSError, ValueError, RuntimeError) as error:
        raise BadInput(f"cannot read {name}: {getattr(error, 'strerror', None) or 'not UTF-8 text'}") from None
