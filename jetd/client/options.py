"""The optional fields of each call. proto/jetd/v1/jetd.proto says what they mean."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from jetd.client.pools import PreparedPool
from jetd.route.rows import Row
from jetd.v1 import jetd_pb2 as pb


class _CallOptions(TypedDict, total=False):
    private: bool
    host: str
    wait_for_models: bool
    # Seconds. Without it, the daemon's configured deadline applies.
    timeout: float | None


class RouteOptions(_CallOptions, total=False):
    pool: Sequence[Row] | PreparedPool | None
    skill_dirs: Sequence[str]
    discover_skills: bool | None
    cwd: str | None
    session: str | None
    open: Sequence[str]
    progress: str | None
    reply: str | None
    first_step: bool
    discovery_complete: bool | None
    strategy: str | None
    threshold: float | None
    called: Sequence[str]
    search: bool
    resend_skills: bool
    context: Mapping[str, Any] | pb.AgentContext | None
    skill_listing: Mapping[str, Any] | pb.SkillListing | None
    max_wait_ms: int
    dry_run: bool


class FilterOptions(_CallOptions, total=False):
    top_k: int | None


class _ContentOptions(_CallOptions, total=False):
    tool_output: bool
    cwd: str | None
    source: str
    tool: str
    server: str
    # A JSON value, or JSON text.
    arguments: Any


class ScreenOptions(_ContentOptions, total=False):
    query: str


class _SizeOptions(TypedDict, total=False):
    max_chars: int | None
    host_max_chars: int | None
    host_max_bytes: int | None


class PruneOptions(_ContentOptions, _SizeOptions, total=False):
    session: str | None
    cannot_replace: bool
    read_by_script: bool
    repeatable: bool | None
    keep_shape: bool
    no_read_result: bool


class ReadResultOptions(_SizeOptions, total=False):
    host: str
    cwd: str | None
    wait_for_models: bool
    timeout: float | None
