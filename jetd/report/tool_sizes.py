"""Store the size of each tool that a plugin host offered, because its transcripts show only those that were sent."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jetd import paths
from jetd.errors import JetdError
from jetd.files import read_state_file, write_state_file
from jetd.route.pool import Capability


def _get_path(host: str) -> Path:
    return paths.get_state_dir() / "tool-sizes" / f"{host}.json"


def read_tool_sizes(host: str) -> dict[str, int]:
    with suppress(JetdError):
        return dict(read_state_file(_get_path(host)).get("tokens", {}))
    return {}


def save_tool_sizes(host: str, capabilities: Iterable[Capability]) -> None:
    """Replace the stored sizes. Routing works without them, so a failed write is ignored."""
    sizes = {item.name: item.tokens for item in capabilities if not item.is_skill}
    if sizes and sizes != read_tool_sizes(host):
        with suppress(OSError):
            write_state_file(_get_path(host), {"tokens": sizes})
