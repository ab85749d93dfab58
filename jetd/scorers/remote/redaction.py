"""The only way for a user's text to become part of a request."""

from typing import NamedTuple

from jetd.scorers.remote.credentials import find_credential_rows, holds_credential
from jetd.scorers.remote.masking import mask_text
from jetd.screen.normalise import normalise

# Of a longer text, only this many characters at each end are examined. Nothing between them can be sent.
_EXAMINED_CHARS = 20_000
# Longer than any detail that a cut could leave unrecognisable.
_EDGE_CHARS = 200
_GAP = " […] "


class RedactedText(NamedTuple):
    text: str
    clipped: bool


def redact_text(text: str, limit: int) -> RedactedText | None:
    """Normalise, mask, then clip to half the limit from each end. None if it holds a credential."""
    is_whole = len(text) <= 2 * _EXAMINED_CHARS
    parts = [normalise(part) for part in ([text] if is_whole else [text[:_EXAMINED_CHARS], text[-_EXAMINED_CHARS:]])]
    if any(map(holds_credential, parts)) or (not is_whole and find_credential_rows(text)):
        return None
    if is_whole:
        head = tail = mask_text(parts[0])
        if len(head) <= limit:
            return RedactedText(head, clipped=False)
    else:
        head, tail = mask_text(parts[0])[:-_EDGE_CHARS], mask_text(parts[1])[_EDGE_CHARS:]
    return RedactedText(head[: limit // 2] + _GAP + tail[-(limit // 2) :], clipped=True)


def redact_span(text: str, start: int, end: int) -> str | None:
    """Mask part of a text. Return None if a credential is in or beside it, or if a personal detail crosses its edge."""
    before = normalise(text[max(start - _EDGE_CHARS, 0) : start])
    span = normalise(text[start:end])
    after = normalise(text[end : end + _EDGE_CHARS])
    whole = before + span + after
    if holds_credential(whole):
        return None
    masked = mask_text(span)
    return masked if mask_text(whole) == mask_text(before) + masked + mask_text(after) else None
