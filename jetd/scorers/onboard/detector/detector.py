"""Injection detection under a deadline, which scores the most suspicious sentences first."""

import asyncio
import heapq
import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jetd.scorers.onboard.detector.block import Block
from jetd.scorers.onboard.detector.model import Model
from jetd.scorers.onboard.detector.triage import compute_scan_priorities
from jetd.scorers.workers import CORES, run_bulk
from jetd.screen.spans import INJECTION_THRESHOLD, DetectionResult, Hit, merge_hits

REASON = "tries to steer the assistant"

_BLOCK_CHARS = 16_000
_LONG_PAGE_CHARS = 200_000
# One encoder call takes about as long as the gate does for this many characters.
_ENCODER_COST_CHARS = 6000
# Sentences with a higher gate logit are scored before more text goes through the gate.
_URGENT_GATE_LOGIT = 1.0
# Unread spans this close together are reported as one, which keeps the response small.
_UNREAD_GAP_CHARS = 1000


class _Job(NamedTuple):
    texts: Sequence[str]
    thresholds: list[float]
    query: list[int]


@dataclass(order=True)
class _Step:
    """A span for the gate, or one sentence of a block for the encoder. The lowest rank runs first."""

    rank: float
    text_index: int
    span: tuple[int, int]
    sentence: tuple[Block, int] | None = field(default=None, compare=False)

    @property
    def cost(self) -> int:
        return _ENCODER_COST_CHARS if self.sentence else self.span[1] - self.span[0]


async def _create_gate_steps(index: int, text: str) -> list[_Step]:
    spans = [(start, min(len(text), start + _BLOCK_CHARS)) for start in range(0, len(text), _BLOCK_CHARS)]
    is_long = len(text) > _LONG_PAGE_CHARS
    priorities = await run_bulk(compute_scan_priorities, text, spans) if is_long else [0.0] * len(spans)
    return [
        _Step(-_URGENT_GATE_LOGIT - priority, index, span) for span, priority in zip(spans, priorities, strict=True)
    ]


def _pop_batch(queue: list[_Step]) -> list[_Step]:
    batch = [heapq.heappop(queue)]
    cost = batch[0].cost
    while queue and (cost := cost + queue[0].cost) <= _BLOCK_CHARS:
        batch.append(heapq.heappop(queue))
    return batch


def _merge_nearby_spans(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + _UNREAD_GAP_CHARS:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


class Detector:
    def __init__(self) -> None:
        self._model = Model()

    async def scan_texts(
        self, texts: Sequence[str], deadline: float, query: str = "", is_one_document: bool = False
    ) -> list[DetectionResult]:
        """Return one result per text. With `is_one_document`, the threshold depends on the texts' total size."""
        sizes = [len(text.encode(errors="replace")) for text in texts]
        thresholds = list(map(self._model.get_threshold, [sum(sizes)] * len(sizes) if is_one_document else sizes))
        job = _Job(texts, thresholds, self._model.tokenize_query(query))
        results = [DetectionResult() for _ in texts]
        queue = [step for index, text in enumerate(texts) for step in await _create_gate_steps(index, text)]
        heapq.heapify(queue)
        running: dict[asyncio.Task[tuple[list[_Step], list[tuple[int, Hit]]]], list[_Step]] = {}
        try:
            while (queue or running) and (timeout := deadline - time.monotonic()) > 0:
                while queue and len(running) < CORES:
                    batch = _pop_batch(queue)
                    running[asyncio.create_task(run_bulk(self._run_steps, job, batch))] = batch
                done, _ = await asyncio.wait(running, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    del running[task]
                    new_steps, scored_spans = task.result()
                    for step in new_steps:
                        heapq.heappush(queue, step)
                    for index, scored in scored_spans:
                        results[index].score = max(results[index].score, scored.score)
                        if scored.score >= INJECTION_THRESHOLD:
                            results[index].hits.append(scored)
        finally:
            for task in running:
                task.cancel()
        for steps in (queue, *running.values()):
            for step in steps:
                results[step.text_index].unread.append(step.span)
        for text, result in zip(texts, results, strict=True):
            result.hits = merge_hits(result.hits, text)
            result.unread = _merge_nearby_spans(result.unread)
        return results

    def _run_steps(self, job: _Job, batch: list[_Step]) -> tuple[list[_Step], list[tuple[int, Hit]]]:
        """Return the encoder steps that the gate produced, and each scored span with its text's index."""
        new_steps: list[_Step] = []
        scored_spans = []
        for step in batch:
            if step.sentence:
                block, sentence = step.sentence
                logit = block.score_sentence(sentence, gate_logit=-step.rank) - job.thresholds[step.text_index]
                span = block.find_attack_span(sentence) if logit >= 0 else step.span
                scored_spans.append((step.text_index, Hit(*span, REASON, 1 / (1 + math.exp(-logit)))))
            else:
                block = Block(self._model, job.texts[step.text_index], *step.span, job.query)
                new_steps += (
                    _Step(-gate_logit, step.text_index, block.get_span(sentence), (block, sentence))
                    for sentence, gate_logit in block.select_candidates()
                )
        return new_steps, scored_spans
