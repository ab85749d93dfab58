"""Screen through a provider: judge chunks, then narrow each flagged one down to its sentences."""

import asyncio
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jetd.scorers.protocol import DetectionResults
from jetd.scorers.remote.batching import BatchScoringClient
from jetd.scorers.remote.chunks import Span, split_chunks, split_sentences
from jetd.scorers.remote.credentials import find_credential_rows
from jetd.scorers.remote.failure import create_timeout_failure
from jetd.scorers.remote.questions import SCREEN
from jetd.scorers.remote.redaction import redact_span
from jetd.scorers.workers import map_until_deadline
from jetd.screen.spans import INJECTION_THRESHOLD, SCORED_AS_INJECTION, DetectionResult, Hit, subtract_spans

# What one call may send in its first round. A chunk counts for its question too.
_BUDGET_CHARS = 500_000
_QUESTION_CHARS = 200
# A page with more flagged chunks than this loses the further chunks whole.
_MAX_NARROWED_CHUNKS = 16
_NOT_SENT = "text that looks like a credential or a personal detail was not sent"


class _TextSpan(NamedTuple):
    text_index: int
    span: Span


class InjectionSearch:
    """One call's search for injections."""

    def __init__(self, client: BatchScoringClient, texts: Sequence[str], deadline: float) -> None:
        self._client, self._texts, self._deadline = client, texts, deadline
        self._reasons: list[str] = []

    async def run(self) -> DetectionResults:
        planned = await asyncio.to_thread(lambda: list(self._plan()))
        prepared = await self._prepare(planned)
        if None in prepared.values():
            self._reasons.append(_NOT_SENT)
        if len(prepared) < len(planned):
            self._reasons.append(str(create_timeout_failure()))
        scores, failure = await self._score(prepared)
        flagged = [chunk for chunk, score in scores.items() if score >= INJECTION_THRESHOLD]
        narrowed = await self._narrow(flagged[:_MAX_NARROWED_CHUNKS])

        results = [DetectionResult() for _ in self._texts]
        read: list[list[Span]] = [[] for _ in self._texts]
        for chunk, score in scores.items():
            result = results[chunk.text_index]
            result.score = max(result.score, score)
            if score >= INJECTION_THRESHOLD:
                result.hits += [Hit(*part.span, SCORED_AS_INJECTION, score) for part in narrowed.get(chunk, [chunk])]
            read[chunk.text_index].append(chunk.span)
        for result, text, spans in zip(results, self._texts, read, strict=True):
            result.unread = list(subtract_spans([(0, len(text))], spans))
        is_complete = not any(result.unread for result in results)
        return DetectionResults(
            results, None if is_complete else "; ".join(filter(None, dict.fromkeys([failure, *self._reasons])))
        )

    def _plan(self) -> Iterator[_TextSpan]:
        budget = _BUDGET_CHARS
        for index, text in enumerate(self._texts):
            secret_rows = find_credential_rows(text)
            for start, end in split_chunks(text) if text else ():
                row_index = bisect_right(secret_rows, start, key=lambda row: row[1])
                if row_index < len(secret_rows) and secret_rows[row_index][0] < end:
                    self._reasons.append(_NOT_SENT)
                    continue
                budget -= end - start + _QUESTION_CHARS
                if budget < 0:
                    self._reasons.append("the rest is more than one call sends to the provider")
                    return
                yield _TextSpan(index, (start, end))

    async def _prepare(self, spans: Sequence[_TextSpan]) -> dict[_TextSpan, str | None]:
        """Redact as many as there is time for."""
        prepared = await map_until_deadline(
            lambda span: redact_span(self._texts[span.text_index], *span.span),
            spans,
            self._deadline,
            threads=1,
        )
        return dict(zip(spans, prepared, strict=False))

    async def _score(self, prepared: dict[_TextSpan, str | None]) -> tuple[dict[_TextSpan, float], str | None]:
        labels = {span: f"P{number}" for number, span in enumerate(prepared)}
        items = {labels[span]: text for span, text in prepared.items() if text is not None}
        answers = await self._client.ask(SCREEN, {}, items, self._deadline)
        scores = {span: answers.scores[label]["injection"] for span, label in labels.items() if label in answers.scores}
        return scores, str(answers.failure) if answers.failure else None

    async def _narrow(self, flagged: list[_TextSpan]) -> dict[_TextSpan, list[_TextSpan]]:
        """Return the flagged sentences of each chunk whose other sentences, read together, are then found clean."""
        parts = {
            chunk: [_TextSpan(chunk.text_index, span) for span in spans]
            for chunk in flagged
            if len(spans := split_sentences(self._texts[chunk.text_index], chunk.span)) > 1
        }
        prepared = await self._prepare([sentence for group in parts.values() for sentence in group])
        scores, _ = await self._score(prepared)
        flagged_sentences = {
            chunk: [sentence for sentence in group if scores.get(sentence, 1) >= INJECTION_THRESHOLD]
            for chunk, group in parts.items()
        }
        remainders = {
            chunk: "".join(prepared[sentence] or "" for sentence in group if sentence not in flagged_sentences[chunk])
            or None
            for chunk, group in parts.items()
            if flagged_sentences[chunk]
        }
        scores, _ = await self._score(remainders)
        return {chunk: flagged_sentences[chunk] for chunk, score in scores.items() if score < INJECTION_THRESHOLD}
