"""The embedder for capabilities, and the query encoder that was fine-tuned against its vectors."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jetd.scorers.onboard.arrays import Vectors, normalize_vectors

if TYPE_CHECKING:
    from jetd.scorers.onboard.bert import Bert

DIMENSIONS = 384
ENCODER_FILE = Path(__file__).with_name("encoder.npz")
_MAX_QUERY_TOKENS = 112


class Encoder:
    def __init__(self, embedder: Bert) -> None:
        # Imported here, off the event loop, so that the daemon responds while ONNX Runtime loads.
        from jetd.scorers.onboard.bert import Bert

        self._embedder = embedder
        self._model = Bert(ENCODER_FILE, embedder.vocabulary)
        # These identify the vectors of each side in caches, and in what is learned from use.
        self.document_key, self.query_key = f"{embedder.checksum:08x}", f"{self._model.checksum:08x}"

    def embed_document(self, text: str, max_tokens: int) -> Vectors:
        """Return a vector that does not depend on the query encoder. `center_documents` makes it comparable."""
        return self._embedder.embed_tokens(self._embedder.tokenize(text, max_tokens))

    def center_documents(self, vectors: Vectors) -> Vectors:
        """Subtract the mean vector, without which unrelated texts have a cosine of about 0.5."""
        return normalize_vectors(vectors - self._model.head["document_mean"])

    def embed_clauses(self, clauses: Sequence[str]) -> Vectors:
        """Return centered unit vectors from one run: the whole text's, then each clause's if there are several."""
        vectors = self._pool_clauses(clauses)
        head = self._model.head
        return normalize_vectors(np.vstack([vectors[0] - head["query_mean"], vectors[1:] - head["clause_mean"]]))

    def _pool_clauses(self, clauses: Sequence[str]) -> Vectors:
        tokens = [self._model.tokenize(clause) for clause in clauses]
        # Over the limit, the longest clauses lose their ends, so that the last clause is still read.
        while (excess := sum(map(len, tokens)) - _MAX_QUERY_TOKENS) > 0:
            del max(tokens, key=len)[-min(excess, 4) :]
        states = self._model.run(list(itertools.chain(*tokens)))
        vectors = [states[0]]
        if len(clauses) > 1:
            bounds = itertools.pairwise(itertools.accumulate(map(len, tokens), initial=1))
            vectors += [states[start:end].sum(axis=0) for start, end in bounds]
        return normalize_vectors(np.array(vectors))
