"""Construction of a ScreenResponse from a screened document."""

from collections.abc import Sequence

from jetd.errors import BadInput
from jetd.screen import wording
from jetd.screen.document import Document, JsonDocument
from jetd.screen.patterns import find_hits
from jetd.screen.sources import ToolCall, is_trusted_source, load_saved_trusted_sources
from jetd.v1 import jetd_pb2 as pb

LOCAL_ONLY = "local-only"


def open_document(request: pb.ScreenRequest) -> Document:
    if not request.HasField("content"):
        raise BadInput("give either text or json")
    return JsonDocument(request.json) if request.HasField("json") else Document(request.text)


def is_trusted_request(request: pb.ScreenRequest, trusted_sources: Sequence[str], excerpts: Sequence[str]) -> bool:
    call = ToolCall(request.tool or request.source, request.server, request.arguments, request.cwd, request.host)
    return is_trusted_source(call, trusted_sources, excerpts)


def respond_locally(request: pb.ScreenRequest, reason: str) -> pb.ScreenResponse:
    """Screen with the strict patterns only, for use when no model is available."""
    document = open_document(request)
    for segment in document.segments:
        segment.hits = find_hits(segment.text, strict=True)
        segment.unread = [(0, len(segment.text))]
    excerpts = [segment.text[hit.start : hit.end] for segment in document.segments for hit in segment.hits]
    is_trusted = bool(request.tool or request.source) and is_trusted_request(
        request, load_saved_trusted_sources(), excerpts
    )
    return build_response(request, document, LOCAL_ONLY, reason, is_trusted=is_trusted)


def build_response(
    request: pb.ScreenRequest,
    document: Document,
    screening: str,
    reason: str | None,
    score: float = 0.0,
    is_late: bool = False,
    is_trusted: bool = False,
) -> pb.ScreenResponse:
    """Render `document`. `score` is the highest model score, and `is_late` means that the deadline has passed."""
    failed = screening == LOCAL_ONLY
    response = pb.ScreenResponse(
        status="fail_open" if failed else "ok", screening=screening, reason=reason, trusted=is_trusted
    )
    spans = response.flagged if is_trusted else response.withheld
    for path, passage in document.iter_findings():
        for hit in passage.withheld:
            spans.add(start=hit.start, end=hit.end, reason=hit.reason, path=path)
            score = max(score, hit.score)
        for start, end in passage.unread:
            response.unread.add(start=start, end=end, path=path)
    response.score = round(score, 3)
    # A direct caller reads `status`, whereas a host's agent sees only the content.
    is_unchecked_for_agent = failed and bool(request.host) and document.has_words
    unchecked = is_unchecked_for_agent or (bool(response.unread) and (is_late or not failed))
    field = "json" if request.HasField("json") else "text"
    setattr(response, field, getattr(request, field) if is_trusted else document.render(unchecked))
    if response.flagged:
        response.warning = wording.FLAGGED_NOTE
    return response
