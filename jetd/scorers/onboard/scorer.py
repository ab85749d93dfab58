"""The default scorer, which sends nothing anywhere."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from jetd.filter.pipeline import Verdict, Verdicts
from jetd.filter.prune.selection import Ranking
from jetd.scorers.onboard.loader import Loader
from jetd.scorers.onboard.relevance import RelevanceScorer
from jetd.scorers.onboard.relevance.long_lists import rank_long_list
from jetd.scorers.onboard.router import Router
from jetd.scorers.onboard.store import ModelStore
from jetd.scorers.protocol import CapabilityScores, DetectionResults, RouteQuestion
from jetd.scorers.workers import split_deadline
from jetd.screen.spans import DetectionResult
from jetd.v1 import jetd_pb2 as pb

if TYPE_CHECKING:
    from jetd.scorers.onboard.detector import Detector

# For the detector and the first stage. The rest of a Filter call's time is kept for the relevance model.
_FIRST_STAGE_TIME_SHARE = 0.8


def _load_detector() -> Detector:
    # Imported here, off the event loop, so that the daemon responds while ONNX Runtime loads.
    from jetd.scorers.onboard.detector import Detector

    return Detector()


class OnboardScorer:
    """Each `wait_for_` method returns once a full-quality response is possible, or loading has failed."""

    name = "onboard"
    screening = "onboard+local"

    def __init__(self, cache_dir: Path, model_dir: Path | None) -> None:
        self._models = ModelStore(cache_dir, model_dir)
        self._router = Router(self._models, cache_dir)
        self._relevance = RelevanceScorer(self._models)
        self._detector = Loader("injection-detector", _load_detector)

    def start(self) -> None:
        """Begin loading in the background."""
        self._models.start()
        self._router.encoder.get()
        self._detector.get()

    def get_model_states(self) -> list[pb.ModelState]:
        return [*self._models.get_states(), self._router.encoder.state, self._detector.state]

    def close(self) -> None:
        self._router.close()
        self._models.close()

    async def wait_for_route(self, question: RouteQuestion) -> None:
        await self._router.wait(question)

    async def wait_for_filter(self, query: str, passages: Sequence[str]) -> None:
        await asyncio.gather(self._relevance.wait_for_models(query), self.wait_for_screen())

    async def wait_for_screen(self) -> None:
        await self._detector.wait()

    def is_detector_ready(self) -> bool:
        return self._detector.get() is not None

    async def rank_texts(self, query: str, texts: Sequence[str], deadline: float) -> Ranking | None:
        """Rank the parts of one document, without screening them. Return None if the model is unavailable."""
        return await rank_long_list(self._relevance, query, texts, deadline)

    async def score_capabilities(self, question: RouteQuestion, deadline: float) -> CapabilityScores:
        return await self._router.score(question, deadline)

    async def learn_from_use(self, task: str, used: Sequence[str], ignored: Sequence[str]) -> None:
        await self._router.learn(task, used, ignored)

    async def find_injections(
        self, texts: Sequence[str], deadline: float, query: str = "", is_one_document: bool = False
    ) -> DetectionResults:
        detector = self._detector.get()
        if detector is None:
            return DetectionResults(
                [DetectionResult(unread=[(0, len(text))]) for text in texts], self._detector.get_unavailable_reason()
            )
        detections = await detector.scan_texts(texts, deadline, query, is_one_document)
        is_late = any(detection.unread for detection in detections)
        return DetectionResults(detections, "the detector ran out of time" if is_late else None)

    async def score_passages(self, query: str, passages: Sequence[str], deadline: float) -> Verdicts:
        verdicts = Verdicts([None] * len(passages), reason=self._relevance.get_unavailable_reason(query))
        if verdicts.reason:
            return verdicts
        first_deadline = split_deadline(deadline, _FIRST_STAGE_TIME_SHARE)
        # The first stage is mostly Python and the detector mostly a model: together they fill two cores.
        detections, first_stage = await asyncio.gather(
            self.find_injections(passages, first_deadline, query),
            self._relevance.run_first_stage(query, passages, first_deadline),
        )
        poisoned = {index for index, detection in enumerate(detections.texts) if detection.hits}
        unread = {index for index, detection in enumerate(detections.texts) if detection.unread}
        ranking = await self._relevance.rerank_passages(first_stage, poisoned, unread, deadline)
        # A hit is a verdict even when time ran out for the rest of the passage.
        for index in ranking.relevance.keys() | poisoned:
            verdicts.passages[index] = Verdict(ranking.relevance.get(index, 0.0), detections.texts[index].score)
        verdicts.answerable = ranking.answerable
        verdicts.reason = detections.reason or ranking.reason
        return verdicts
