"""The fitted parameters that turn matches into probabilities. scripts/train/route.py fits them."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jetd.scorers.onboard.arrays import Float64Array, sigmoid
from jetd.scorers.onboard.router.features import Candidates, Matches, find_candidates
from jetd.scorers.onboard.router.query import Query

WEIGHTS_FILE = Path(__file__).with_name("verifier.json")


class Verifier:
    def __init__(self, weights: Mapping[str, Float64Array] | None = None) -> None:
        stored = json.loads(WEIGHTS_FILE.read_bytes()) if weights is None else weights
        self.weights = {name: np.array(values) for name, values in stored.items()}

    def compute_intent(self, query: Query, intent: str) -> float:
        """Return the log odds, from the text alone, of an intent that scripts/train/route.py defines."""
        weights = self.weights[intent]
        return 0.0 if query.vectors is None else float(query.vectors[0] @ weights[:-1] + weights[-1])

    def find_candidates(self, matches: Matches, kind: str) -> Candidates:
        intent_logit = self.compute_intent(matches.query, "specialized" if kind == "skill" else "service")
        evidence_weights = self.weights[f"evidence {matches.mode}"]
        return find_candidates(matches, matches.index.members[kind], evidence_weights, intent_logit)

    def compute_probabilities(self, matches: Matches, kind: str, candidates: Candidates) -> Float64Array:
        """Return the probability that the query needs each capability of the pool, which is 0 for the other kind."""
        verified = sigmoid(self._run_network(f"{kind} {matches.mode}", candidates.features))
        probabilities = np.zeros(len(matches.index.is_skill))
        # The others rank below every candidate, in the order of their evidence.
        relative_shares = candidates.member_log_shares - candidates.log_shares.min()
        probabilities[matches.index.members[kind]] = 0.5 * verified.min() * sigmoid(relative_shares)
        probabilities[candidates.indexes] = verified
        return probabilities

    def _run_network(self, name: str, features: Float64Array) -> Float64Array:
        """Run a linear model plus one tanh layer. The last row of each matrix is its bias."""
        hidden_weights, output_weights = self.weights[f"{name} hidden"], self.weights[f"{name} output"]
        hidden = np.tanh(features @ hidden_weights[:-1] + hidden_weights[-1])
        return np.asarray(np.hstack([features, hidden]) @ output_weights[:-1] + output_weights[-1])
