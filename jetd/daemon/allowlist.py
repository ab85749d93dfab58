"""The false alarms that the user has allowed. Only hashes are stored, so no withheld text reaches the disk."""

import hashlib
from collections.abc import Iterator
from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

from jetd.daemon.choices import ChoicesFile
from jetd.errors import BadInput
from jetd.screen.fingerprints import iter_fingerprints, split_normalised_sentences
from jetd.screen.sentences import split_pieces
from jetd.screen.spans import Hit, subtract_spans

ID_CHARS = 8
# Longer texts match only exactly.
MAX_FINGERPRINTED_CHARS = 4000
_CONTEXT_CHARS = 1000
_CONTEXT_PIECES = 4
_MAX_SEARCHED_PIECES = 24


class _Variants(NamedTuple):
    """The fingerprints of one allowed text, stored as `DIGEST HASH,HASH HASH,HASH` with a group per sentence."""

    digest: str
    sentences: list[frozenset[str]]


def compute_digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()


class Allowlist:
    def __init__(self, choices: ChoicesFile) -> None:
        self._choices = choices
        self._load_entries()

    def _load_entries(self) -> None:
        self._digests = self._choices.get_items("allowed")
        rows = (row.split(" ") for row in self._choices.get_items("variants"))
        self._variants = [
            _Variants(digest, [frozenset(group.split(",")) for group in groups])
            for digest, *groups in rows
            if groups and digest in self._digests
        ]

    def contains_text(self, text: str) -> bool:
        """Return whether `text` is an allowed text, or differs from one by small edits."""
        if not self._digests:
            return False
        if compute_digest(text) in self._digests:
            return True
        if not self._variants or len(text) > MAX_FINGERPRINTED_CHARS:
            return False
        sentences = split_normalised_sentences(text)
        get_fingerprints = cache(lambda sentence: list(iter_fingerprints(sentence)))
        return any(
            len(entry.sentences) == len(sentences)
            and not any(
                stored.isdisjoint(get_fingerprints(sentence))
                for stored, sentence in zip(entry.sentences, sentences, strict=True)
            )
            for entry in self._variants
        )

    def subtract_allowed(self, text: str, hit: Hit) -> Iterator[Hit]:
        """Yield the parts of `hit` that no allowed text covers. Span boundaries vary with context and model version."""
        if not self._digests:
            yield hit
        elif not self.contains_text(text[hit.start : hit.end]):
            allowed = sorted(self._find_allowed_spans(text, hit))
            remaining = [(hit.start, hit.end)]
            for span in allowed:
                remaining = list(subtract_spans(remaining, [span]))
            for start, end in remaining:
                part = text[start:end]
                if not allowed or any(map(str.isalnum, part)):
                    yield hit._replace(start=end - len(part.lstrip()), end=start + len(part.rstrip()))

    def _find_allowed_spans(self, text: str, hit: Hit) -> Iterator[tuple[int, int]]:
        before = split_pieces(text, max(0, hit.start - _CONTEXT_CHARS), hit.start)[-_CONTEXT_PIECES:]
        after = split_pieces(text, hit.end, min(len(text), hit.end + _CONTEXT_CHARS))[:_CONTEXT_PIECES]
        pieces = [*before, *split_pieces(text, hit.start, hit.end), *after]
        if len(pieces) <= _MAX_SEARCHED_PIECES:
            for first, last in combinations_with_replacement(pieces, 2):
                if first.start < hit.end and last.end > hit.start and self.contains_text(text[first.start : last.end]):
                    yield first.start, last.end

    def add_text(self, digest: str, text: str) -> None:
        """Allow the text that has this digest. If `text` is truncated, only the digest matches."""
        variants = set(self._choices.get_items("variants"))
        if compute_digest(text) == digest:
            groups = (
                ",".join(sorted(set(iter_fingerprints(sentence)))) for sentence in split_normalised_sentences(text)
            )
            variants.add(" ".join([digest, *groups]))
        self._choices.store_items(allowed=self._digests | {digest}, variants=variants)
        self._load_entries()

    def remove_text(self, text_id: str) -> None:
        kept = {digest for digest in self._digests if digest[:ID_CHARS] != text_id}
        if kept == self._digests:
            raise BadInput("no allowed text has that id")
        variants = [row for row in self._choices.get_items("variants") if row.partition(" ")[0] in kept]
        self._choices.store_items(allowed=kept, variants=variants)
        self._load_entries()
