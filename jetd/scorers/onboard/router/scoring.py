"""From a question to the probability that it needs each capability.

The task, the progress, the pasted material and the earlier task are each verified alone, and the highest
probability counts, so that later text can only open more.
"""

from dataclasses import dataclass

import numpy as np

from jetd.route import thresholds
from jetd.route.request import parse_request
from jetd.scorers.onboard.arrays import Float64Array
from jetd.scorers.onboard.router.direction import find_conversions, is_reversed
from jetd.scorers.onboard.router.documents import DESCRIPTION_CHARS, NAME_CHARS
from jetd.scorers.onboard.router.encoder import Encoder
from jetd.scorers.onboard.router.features import COSINE, EXCLUDED, SUMMARY, Candidates, Matches, match_query
from jetd.scorers.onboard.router.index import Index, PoolVectors
from jetd.scorers.onboard.router.learning import LearnedVectors
from jetd.scorers.onboard.router.query import Query, build_query
from jetd.scorers.onboard.router.terms import find_terms
from jetd.scorers.onboard.router.verifier import Verifier
from jetd.scorers.protocol import RouteQuestion

# The probability that work in a workspace calls each general tool.
_GENERAL_TOOL_RATES = {"shell": 0.8, "read": 0.6, "edit": 0.55, "write": 0.35, "grep": 0.15, "glob": 0.12}
# From the log odds of work in a workspace to its probability. Doubt ranks general tools high without opening them.
_WORKSPACE_CURVE = ((-5, -1.5, -0.2, 0.5, 1.5), (0.003, 0.035, 0.05, 0.5, 1))
# How many other tools of a group a conversation goes on to call, once it has called one.
_COMPANION_CALLS = 1.5
_MAX_COMPANION_PROBABILITY = 0.08
_MAX_FOLLOW_UP_CHARS = 160
# Below even odds, because reading the earlier task again mostly finds what is open already.
_FOLLOW_UP_LOGIT = -1.5
# What pasted or quoted text alone suggests is discounted by this factor, and never opens a skill.
_CONTEXT_DISCOUNT = 0.5
# A skill that is ruled out keeps this share of its probability, which is too little to be suggested.
_RULED_OUT_DISCOUNT = 0.02
# Outside a workspace, progress is often the answer itself, so a tool needs more evidence from it.
_REPLY_DISCOUNT = 0.25
_HOMONYM_MAX_COSINE = 0.4


@dataclass(frozen=True)
class PoolScorer:
    """Scores one pool. Without `encoder` and `vectors`, it matches keywords only."""

    verifier: Verifier
    index: Index
    encoder: Encoder | None = None
    vectors: PoolVectors | None = None
    learned: LearnedVectors | None = None

    def score_question(self, question: RouteQuestion) -> thresholds.Scores:
        if question.search:
            probabilities = self._verify(self._build_query(question.task))
        else:
            probabilities, workspace_logit = self._score_text(question.task, question.earlier_task)
            if question.progress.strip():
                # The reply to a conceptual question about code resembles a plan to edit some.
                from_progress, _ = self._score_text(question.progress, workspace_prior=min(workspace_logit, 0) / 2)
                if workspace_logit < 0:
                    from_progress[~self.index.is_skill] *= _REPLY_DISCOUNT
                probabilities = np.maximum(probabilities, from_progress)
        return thresholds.convert_to_scores(probabilities, self.index.is_skill)

    def _build_query(self, text: str) -> Query:
        return build_query(text, self.encoder)

    def _score_text(self, task: str, earlier_task: str = "", workspace_prior: float = 0) -> tuple[Float64Array, float]:
        """Return each capability's probability, and the log odds that `task` is work in a workspace."""
        probabilities = np.zeros(len(self.index.is_skill))
        if not task or task.isspace():
            return probabilities, 0
        request = parse_request(task)
        query = self._build_query(request.text or request.context)
        if request.text:
            probabilities = self._verify(query)
        if request.context and probabilities.max() < thresholds.OPEN_SKILL:
            from_context = _CONTEXT_DISCOUNT * self._verify(self._build_query(request.context))
            limits = np.where(self.index.is_skill, 0.9 * thresholds.OPEN_SKILL, 1)
            probabilities = np.maximum(probabilities, from_context * limits)
        if earlier_task and self._is_follow_up(request.text, query):
            combined = self._build_query(f"{parse_request(earlier_task).text}\n{request.text}")
            probabilities = np.maximum(probabilities, self._verify(combined))
        workspace_logit = workspace_prior + self.verifier.compute_intent(query, "workspace")
        return probabilities + (1 - probabilities) * self._imply_tools(probabilities, workspace_logit), workspace_logit

    def _is_follow_up(self, text: str, query: Query) -> bool:
        return (
            0 < len(text) <= _MAX_FOLLOW_UP_CHARS
            and self.verifier.compute_intent(query, "follow_up") > _FOLLOW_UP_LOGIT
        )

    def _verify(self, query: Query) -> Float64Array:
        matches = match_query(query, self.index, self.vectors)
        if self.learned and query.vectors is not None:
            self.learned.adjust_cosines(matches.values[COSINE], query.vectors)
        return np.asarray(sum(self._verify_kind(matches, kind) for kind in self.index.members))

    def _verify_kind(self, matches: Matches, kind: str) -> Float64Array:
        candidates = self.verifier.find_candidates(matches, kind)
        probabilities = self.verifier.compute_probabilities(matches, kind, candidates)
        if kind == "skill":
            for row in np.flatnonzero(probabilities[candidates.indexes] > thresholds.SUGGEST_SKILL).tolist():
                index = candidates.indexes[row]
                if self._is_ruled_out(matches, candidates, row):
                    probabilities[index] *= _RULED_OUT_DISCOUNT
                elif probabilities[index] > thresholds.OPEN_SKILL and self._is_homonym(matches, index):
                    probabilities[index] *= thresholds.OPEN_SKILL
        return probabilities

    def _is_homonym(self, matches: Matches, index: int) -> bool:
        """Return whether a skill's one-word name is all that it shares with the query, as in "a linear model"."""
        capability = self.index.capabilities[index]
        name = set(find_terms(capability.name[:NAME_CHARS]))
        if len(name) != 1 or matches.values[COSINE, 0, index] >= _HOMONYM_MAX_COSINE:
            return False
        terms = name.union(find_terms(capability.description[:DESCRIPTION_CHARS]))
        return terms.intersection(matches.query.terms[0]) == name

    def _is_ruled_out(self, matches: Matches, candidates: Candidates, row: int) -> bool:
        """Return whether the description excludes the query, or converts in the opposite direction."""
        index = candidates.indexes[row]
        excluded, summary = matches.values[[EXCLUDED, SUMMARY], 0, index]
        margin = candidates.exclusion_margins[row]
        if excluded > summary and margin >= 0:
            return True
        capability = self.index.capabilities[index]
        requested = find_conversions(matches.query.text)
        return bool(requested) and is_reversed(requested, capability.name, capability.description)

    def _imply_tools(self, probabilities: Float64Array, workspace_logit: float) -> Float64Array:
        """Return the probability of each tool being called for work in a workspace, or with another of its group."""
        index = self.index
        of_tools = np.where(index.is_skill, 0, probabilities)
        best = np.zeros(len(index.group_sizes))
        np.maximum.at(best, index.groups, of_tools)
        best[0] = 0
        rates = np.minimum(_COMPANION_CALLS / index.group_sizes.clip(min=1), _MAX_COMPANION_PROBABILITY)
        implied = np.where(index.is_skill, 0, (best * rates)[index.groups])
        if index.general_tools:
            # A task that one of the other tools clearly serves has less use for a shell.
            of_tools[list(index.general_tools.values())] = 0
            in_workspace = np.interp(workspace_logit, *_WORKSPACE_CURVE)
            for role, position in index.general_tools.items():
                implied[position] = _GENERAL_TOOL_RATES[role] * in_workspace * (1 - of_tools.max() / 2)
        return implied
