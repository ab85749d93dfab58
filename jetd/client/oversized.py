"""The response for a tool result that Prune refuses, because of its size or depth or a limit that nothing fits in."""

from typing import TYPE_CHECKING, Any

from jetd.errors import BadInput
from jetd.messages import dump_json
from jetd.screen import wording
from jetd.v1 import jetd_pb2 as pb

if TYPE_CHECKING:
    from jetd.client.blocking import Client

_SCREEN_FIELDS = ("private", "tool_output", "host", "cwd", "source", "tool", "server", "arguments", "wait_for_models")


def screen_refused_result(
    client: Client, request: pb.PruneRequest, content: Any, is_json: bool, timeout: float | None
) -> pb.PruneResponse:
    """Screen `content` without pruning it. `request` has every field but the content."""
    result = client.screen_result(content, timeout=timeout, **{name: getattr(request, name) for name in _SCREEN_FIELDS})
    response = pb.PruneResponse(
        status="fail_open",
        screening="none" if result.paused else "local-only",
        reason=result.reason or "the result is too large or too deep to prune",
        paused=result.paused,
        failure_code=result.failure_code or None,
        action="screened",
        changed=result.changed and not request.cannot_replace,
        agent_note=result.note or None,
        user_notice=result.notice or None,
    )
    value = content if request.cannot_replace else result.value
    if not is_json:
        response.text = str(value).encode(errors="replace").decode()
        return response
    try:
        response.json = dump_json(value)
    except BadInput:
        response.json = dump_json(wording.OVERSIZED_NOTE)
    return response
