"""Read the servers files."""

import hashlib
import json
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from jetd.errors import BadInput
from jetd.jsonc import to_strict_json
from jetd.limits import TOO_DEEP, check_limit
from jetd.mcp.entries import ServerEntry, get_unsupported_reason, is_disabled, parse_entry
from jetd.messages import parse_json

NAME_SEPARATOR = "__"
_SERVER_KEYS = ("mcpServers", "servers", "mcp", "context_servers", "mcp_servers")
_MAX_FILE_BYTES = 16 * 2**20
_MAX_SERVERS = 500


@dataclass(frozen=True)
class ServerConfig:
    name: str
    # The entry as written, and the directory of its file.
    fields: Any
    directory: Path
    # None if the entry is unusable; `error` then says why.
    entry: ServerEntry | None
    error: str | None

    @cached_property
    def cache_key(self) -> str:
        identity = json.dumps([self.name, self.fields], sort_keys=True, default=str)
        return hashlib.sha256(identity.encode()).hexdigest()[:32]

    def qualify_name(self, name: str) -> str:
        return f"{self.name}{NAME_SEPARATOR}{name}"

    def expand_entry(self, host: str, cwd: Path) -> ServerEntry:
        """Return the entry with its variables expanded. Raises BadInput."""
        if self.entry is None:
            raise BadInput(self.error)
        return self.entry.expand_variables(host, cwd, self.directory)


def create_server_config(name: str, fields: object, host: str, directory: Path) -> ServerConfig:
    error = get_unsupported_reason(fields, host)
    return ServerConfig(name, fields, directory, None if error else parse_entry(fields, host), error)


def read_servers_files(paths: Sequence[Path], host: str) -> dict[str, ServerConfig]:
    """Return the enabled servers by name; of two with one name, the first file's.

    Raises BadInput for a file that cannot be parsed. A bad entry disables only its own server.
    """
    configs: dict[str, ServerConfig] = {}
    for path in paths:
        for name, fields in read_entries(path).items():
            configs.setdefault(name, create_server_config(name, fields, host, path.parent))
    return {
        name: config
        for name, config in configs.items()
        if not (is_disabled(config.fields) or (config.entry and config.entry.is_jetd))
    }


def read_entries(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
        check_limit("bytes", len(content), _MAX_FILE_BYTES)
        text = content.decode(json.detect_encoding(content))
        document = tomllib.loads(text) if path.suffix == ".toml" else parse_json(to_strict_json(text))
        sections = [document.get(key) for key in _SERVER_KEYS] if isinstance(document, dict) else []
        # Gemini CLI's settings have both `mcpServers` and an `mcp` object of options, so the order of keys matters.
        entries = next((section for section in sections if isinstance(section, dict)), None)
        if entries is None:
            raise BadInput('the file has no "mcpServers" object')
        check_limit("servers", len(entries), _MAX_SERVERS)
        return entries
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 (byte {error.start}); save it as UTF-8") from None
    except RecursionError:
        raise BadInput(f"{path}: {TOO_DEEP}") from None
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None


class FileVersion(NamedTuple):
    inode: int
    size: int
    changed_at_ns: int


def get_file_version(path: Path) -> FileVersion | None:
    """Return a value that changes when the file does; None if it is missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return FileVersion(status.st_ino, status.st_size, status.st_ctime_ns)
