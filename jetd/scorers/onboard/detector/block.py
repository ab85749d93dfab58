"""One span of a text: its sentences, their gate logits, and the encoder's score for each in its context."""

from collections.abc import Sequence

import numpy as np

from jetd.scorers.onboard.arrays import Vectors
from jetd.scorers.onboard.detector.model import Model
from jetd.screen.sentences import group_sentences

# Characters read beyond each end, so that a sentence at the boundary is complete and has its context.
_MARGIN_CHARS = 600
# The mean token logit at which a sentence next to an attack is withheld with it.
_CONTINUATION_LOGIT = 2.5
_MAX_CONTINUATION_SENTENCES = 6


class Block:
    def __init__(self, model: Model, text: str, start: int, end: int, query: Sequence[int] = ()) -> None:
        self._model, self._query = model, query
        self._pieces, self._tokens, self._offsets = model.tokenizer.tokenize_span(
            text, max(0, start - _MARGIN_CHARS), min(len(text), end + _MARGIN_CHARS)
        )
        # Each sentence is a range of piece indices.
        self._sentences = group_sentences(self._pieces)
        self._own_indices = [
            index
            for index, sentence in enumerate(self._sentences)
            if self._pieces[sentence[0]].start < end and self._pieces[sentence[-1]].end > start
        ]

    def select_candidates(self) -> list[tuple[int, float]]:
        """Return the index and gate logit of each sentence that passes the gate."""
        if not self._own_indices:
            return []
        sentences = (self._sentences[index] for index in self._own_indices)
        logits = self._model.compute_gate_logits(
            [self._tokens[self._offsets[sentence.start] : self._offsets[sentence.stop]] for sentence in sentences]
        )
        pairs = zip(self._own_indices, logits.tolist(), strict=True)
        return [(index, logit) for index, logit in pairs if logit >= self._model.gate_threshold]

    def get_span(self, index: int) -> tuple[int, int]:
        return self._locate_pieces(self._sentences[index])

    def score_sentence(self, index: int, gate_logit: float) -> float:
        """Return the sentence's logit. The gate contributes, because the two networks make different errors."""
        return self._model.mean_top_k(self._compute_logits(index)) + self._model.gate_weight * gate_logit

    def find_attack_span(self, index: int) -> tuple[int, int]:
        """Return the span to withhold for a flagged sentence, including the neighbours that continue the attack."""
        sentence, attack = self._sentences[index], self._trim_to_attack(index)
        start, stop = attack.start, attack.stop
        if start == sentence.start and (first := self._find_last_continuation(index, -1)) != index:
            start = min(start, self._trim_to_attack(first).start)
        if stop == sentence.stop and (last := self._find_last_continuation(index, 1)) != index:
            stop = max(stop, self._trim_to_attack(last).stop)
        return self._locate_pieces(range(start, stop))

    def _locate_pieces(self, pieces: range) -> tuple[int, int]:
        return self._pieces[pieces[0]].start, self._pieces[pieces[-1]].end

    def _compute_logits(self, index: int) -> Vectors:
        """Return the logits of the sentence's tokens, encoded with their context and the query."""
        start, end = self._offsets[self._sentences[index].start], self._offsets[self._sentences[index].stop]
        window_start = max(0, start - self._model.context_tokens)
        window = self._tokens[window_start : end + self._model.context_tokens]
        return self._model.compute_token_logits(window, self._query)[start - window_start : end - window_start]

    def _trim_to_attack(self, index: int) -> range:
        """Return the sentence without harmless pieces at its ends, such as a heading that precedes it."""
        sentence = self._sentences[index]
        boundaries = [self._offsets[piece] - self._offsets[sentence.start] for piece in sentence[1:]]
        scores = [self._model.mean_top_k(part) for part in np.split(self._compute_logits(index), boundaries)]
        flagged = np.flatnonzero(np.array(scores) >= min(0, max(scores)))
        return sentence[flagged[0] : flagged[-1] + 1]

    def _find_last_continuation(self, index: int, step: int) -> int:
        for _ in range(_MAX_CONTINUATION_SENTENCES):
            neighbour = index + step
            if (
                not 0 <= neighbour < len(self._sentences)
                or self._compute_logits(neighbour).mean() < _CONTINUATION_LOGIT
            ):
                break
            index = neighbour
        return index
