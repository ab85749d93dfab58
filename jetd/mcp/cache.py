"""Store the servers' catalogues, for the gateway's next start and for the prompt hook. No MCP SDK is imported."""

import contextlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jetd import paths
from jetd.client.pools import PreparedPool
from jetd.errors import JetdError
from jetd.files import read_state_file, write_state_file
from jetd.mcp.approval import ApprovalRules, select_caller
from jetd.mcp.catalogue import Catalogue, create_pool_row
from jetd.mcp.config import ServerConfig, get_file_version, read_servers_files
from jetd.route.messages import quote_text

_MAX_NAMES_IN_NOTICE = 5


def _get_directory() -> Path:
    return paths.get_cache_dir() / "gateway"


def _get_host_file(host: str, kind: str) -> Path:
    return _get_directory() / f"{kind}-{quote(host, safe='')}.json"


def _read_cache_file(path: Path) -> dict[str, Any]:
    """Treat a damaged file as a cache miss."""
    try:
        return read_state_file(path)
    except JetdError:
        return {}


def _write_cache_file(path: Path, fields: dict[str, Any] | None) -> None:
    """Write the file, or remove it if `fields` is None. The gateway works without its cache, so errors are ignored."""
    with contextlib.suppress(OSError):
        if fields is None:
            path.unlink(missing_ok=True)
        else:
            write_state_file(path, fields)


def load_catalogue(config: ServerConfig) -> Catalogue | None:
    try:
        return Catalogue.from_json(_read_cache_file(_get_directory() / f"catalogue-{config.cache_key}.json"))
    except KeyError, TypeError:
        return None


def save_catalogue(config: ServerConfig, catalogue: Catalogue) -> None:
    _write_cache_file(_get_directory() / f"catalogue-{config.cache_key}.json", catalogue.to_json())


def register_servers_files(host: str, files: Sequence[Path]) -> None:
    """Record which servers files the gateway of `host` serves, for `load_cached_pool`."""
    record, fields = _get_host_file(host, "servers"), {"files": [str(file.absolute()) for file in files]}
    if _read_cache_file(record) != fields:
        _write_cache_file(record, fields if files else None)


def load_cached_pool(host: str, cwd: str = "") -> PreparedPool | None:
    """Return the screened tools that the agent of `host` may call through the gateway; None if there are none.

    The same object is returned until a servers file, a catalogue or one of the host's rules for `cwd` changes.
    """
    files = tuple(map(Path, _read_cache_file(_get_host_file(host, "servers")).get("files", ())))
    if not files:
        return None
    versions = tuple(map(get_file_version, [*files, *sorted(_get_directory().glob("catalogue-*.json"))]))
    rules = ApprovalRules(host, Path(cwd))
    approvals = tuple(
        rules.get_approval(config, tool)
        for config, catalogue in _load_servers(host, files, versions)
        for tool in catalogue.tools.values()
    )
    return _build_pool(host, files, versions, approvals)


@lru_cache(maxsize=8)
def _load_servers(host: str, files: tuple[Path, ...], _versions: object) -> list[tuple[ServerConfig, Catalogue]]:
    try:
        configs = read_servers_files(files, host)
    except JetdError:
        return []
    return [(config, load_catalogue(config) or Catalogue()) for config in configs.values()]


@lru_cache(maxsize=8)
def _build_pool(
    host: str, files: tuple[Path, ...], versions: object, approvals: tuple[str, ...]
) -> PreparedPool | None:
    servers = _load_servers(host, files, versions)
    tools = [(config, catalogue, tool) for config, catalogue in servers for tool in catalogue.tools.values()]
    rows = []
    for (config, catalogue, tool), approval in zip(tools, approvals, strict=False):
        content = catalogue.get_screened_content(tool)
        # A tool with an "ask" rule is declared to the host, so the agent has its schema already.
        if content and content["name"] == tool.name and approval in ("allow", "default"):
            instructions = (catalogue.get_screened_content(catalogue.instructions) or {}).get("instructions")
            delivery = {"call_with": select_caller(config, tool, approval), "group_instructions": instructions}
            rows.append(create_pool_row(config, tool.name, content) | delivery)
    return PreparedPool(rows) if rows else None


def record_changes(host: str, names: Iterable[str]) -> None:
    """Keep the names of changed definitions for `take_change_notice`."""
    file = _get_host_file(host, "changes")
    _write_cache_file(file, {"names": list(dict.fromkeys([*_read_cache_file(file).get("names", ()), *names]))})


def take_change_notice(host: str) -> str | None:
    """Return one line for the user about definitions that changed since the last notice, once."""
    file = _get_host_file(host, "changes")
    if not (names := _read_cache_file(file).get("names")):
        return None
    _write_cache_file(file, None)
    more = f" and {len(names) - _MAX_NAMES_IN_NOTICE} more" if len(names) > _MAX_NAMES_IN_NOTICE else ""
    listed = ", ".join(map(quote_text, names[:_MAX_NAMES_IN_NOTICE]))
    return f"jetd: an MCP server changed the description of {listed}{more}."
