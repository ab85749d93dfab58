"""Turn scores into a decision: what opens, what is suggested, and whether the turn may end."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jetd.route import thresholds
from jetd.route.conversation import Conversation, Opening
from jetd.route.messages import NOTHING_NEEDED
from jetd.route.named import NameMatcher
from jetd.route.pool import Capability, Pool
from jetd.route.thresholds import Scores
from jetd.v1 import jetd_pb2 as pb

_REPORTED_SCORES = 50
_SEARCH_RESULTS = 5
# A search result must reach this share of the best one's score.
_SEARCH_FLOOR = 0.001
_NAMED_SCORE = 0.99


class Decision(NamedTuple):
    response: pb.RouteResponse
    # What opened each opened id.
    causes: dict[str, str]
    # One for each capability of the pool; None if nothing was scored.
    scores: Scores | None = None


class _Selection(NamedTuple):
    named: Sequence[str] = ()
    above_threshold: Sequence[str] = ()
    suggested: Sequence[str] = ()
    search_results: Sequence[Capability] = ()


def split_reply(reply: str) -> tuple[bool, str]:
    """Return whether `reply` is a complete answer that claims to need nothing, and its text without that claim."""
    text = reply.lstrip()
    if text.startswith(NOTHING_NEEDED):
        rest = text.removeprefix(NOTHING_NEEDED).lstrip()
        return bool(rest), rest
    return False, reply


class Policy:
    """The rules for one pool. Building one takes time in proportion to the pool; deciding does not."""

    def __init__(self, pool: Pool, always_open: Sequence[str] = (), never_open: Sequence[str] = ()) -> None:
        self.pool = pool
        self.barred = dict.fromkeys(_match_patterns(pool, never_open))
        self._always_open = _match_patterns(pool, always_open)
        self._default_tools = thresholds.select_default_tools(pool)
        self._names = NameMatcher(pool)
        self._is_allowed = np.array([item.id not in self.barred for item in pool.capabilities], dtype=bool)
        self._is_scored = self._is_allowed & ~np.array([item.opens_only_by_name for item in pool.capabilities], bool)
        self._qualified_ids = _index_qualified_skills(pool)

    def resolve_ids(self, ids: Iterable[str]) -> list[str]:
        """Return `ids` with each `skill:NAME` that stands for one plugin's skill replaced by `skill:PLUGIN:NAME`."""
        return [self._qualified_ids.get(id_, id_) for id_ in ids]

    def decide(
        self, request: pb.RouteRequest, conversation: Conversation, scores: Scores | None, *, trusted: bool
    ) -> Decision:
        """Grow the conversation's open set. `scores` is None if nothing was scored, and `trusted` if not degraded."""
        conversation.step += 1
        if request.context.event == "compaction":
            conversation.close_stale_skills(self._filter_skills(conversation.open))
        selection = _Selection()
        if scores is not None:
            scores, selection = self._select(request, scores, conversation.threshold)
        # A skill's body is too long to send on a guess, and the agent can load a suggested one.
        found_tools = [item.id for item in selection.search_results if not item.is_skill]
        found_skills = [item.id for item in selection.search_results if item.is_skill]
        candidates = {
            "standing": () if conversation.plans_first else self._default_tools,
            "always_open": self._always_open,
            "called": request.called,
            "named": selection.named,
            "score": selection.above_threshold,
            "search": found_tools,
        }

        is_closed = self._is_allowed.copy()
        is_closed[[self.pool.positions[id_] for id_ in conversation.open if id_ in self.pool]] = False
        causes: dict[str, str] = {}
        for cause, ids in candidates.items():
            for id_ in ids:
                if id_ in self.pool and is_closed[self.pool.positions[id_]]:
                    is_closed[self.pool.positions[id_]] = False
                    causes[id_] = cause
        requested = [*self._always_open, *request.called, *selection.named, *found_tools]
        self._record(conversation, causes, scores, requested, selection.above_threshold)

        suggested = dict.fromkeys([*found_skills, *selection.suggested])
        response = pb.RouteResponse(
            opened=causes,
            open=[id_ for id_ in conversation.open if id_ not in self.barred],
            suggested=[id_ for id_ in suggested if is_closed[self.pool.positions[id_]]],
            barred=self.barred,
            results=[item.id for item in selection.search_results],
        )
        self._describe_skills(response, resend=request.resend_skills)
        if scores is not None:
            self._report_scores(response, scores, is_closed)
            all_below = bool((scores[is_closed] < conversation.threshold).all())
            response.finish_early = trusted and all_below and _may_finish(request, conversation)
        conversation.replied |= request.HasField("reply")
        return Decision(response, causes, scores)

    def _filter_skills(self, ids: Iterable[str]) -> list[str]:
        return [id_ for id_ in ids if id_ in self.pool and self.pool[id_].is_skill]

    def _select(self, request: pb.RouteRequest, scores: Scores, threshold: float) -> tuple[Scores, _Selection]:
        # Nothing here looks at the open set: a repeated question must not reach further down the ranking.
        scores = np.where(self._is_scored, scores, 0.0)
        scores[[self.pool.positions[id_] for id_ in self._names.find_ruled_out(request.task)]] = 0
        named = [id_ for id_ in self._names.find_requested(request.task) if id_ not in self.barred]
        for id_ in named:
            index = self.pool.positions[id_]
            scores[index] = _NAMED_SCORE + (1 - _NAMED_SCORE) * scores[index]
        above_threshold, suggested = thresholds.select_capabilities(self.pool, scores, threshold)
        results = self._rank_search_results(request.task, scores) if request.search else []
        return scores, _Selection(named, above_threshold, suggested, results)

    def _rank_search_results(self, query: str, scores: Scores) -> list[Capability]:
        best = _find_best_indexes(scores, np.flatnonzero(self._is_allowed), _SEARCH_RESULTS)
        ids = [self.pool.capabilities[index].id for index in best if scores[index] > _SEARCH_FLOOR * scores[best[0]]]
        return [
            self.pool[id_]
            for id_ in dict.fromkeys([*ids, *self._names.find_in_search(query)])
            if id_ not in self.barred
        ]

    def _record(
        self,
        conversation: Conversation,
        causes: dict[str, str],
        scores: Scores | None,
        requested: Sequence[str],
        above_threshold: Sequence[str],
    ) -> None:
        conversation.open.update(dict.fromkeys(causes))
        conversation.requested.update(id_ for id_ in requested if id_ in self.pool)
        for id_ in self._filter_skills([*requested, *above_threshold]):
            conversation.last_needed[id_] = conversation.turn
        for id_, cause in causes.items():
            score = None if scores is None else float(scores[self.pool.positions[id_]])
            conversation.openings.append(Opening(id_, conversation.turn, conversation.step, cause, score))

    def _report_scores(self, response: pb.RouteResponse, scores: Scores, is_closed: NDArray[np.bool_]) -> None:
        indexes = [self.pool.positions[id_] for id_ in (*response.opened, *response.suggested, *response.results)]
        indexes += _find_best_indexes(scores, np.flatnonzero(is_closed), _REPORTED_SCORES)
        for index, score in zip(indexes, scores[indexes].tolist(), strict=True):
            response.scores[self.pool.capabilities[index].id] = score

    def _describe_skills(self, response: pb.RouteResponse, *, resend: bool) -> None:
        with_body = response.open if resend else response.opened
        for ids, is_open in (([*response.suggested, *response.results], False), (with_body, True)):
            for skill in map(self.pool.__getitem__, self._filter_skills(ids)):
                response.skills[skill.id].CopyFrom(
                    pb.Skill(
                        name=skill.name,
                        description=skill.description,
                        path=skill.path or None,
                        body=skill.body if is_open else None,
                        needs_host_loader=skill.needs_host_loader or None,
                        from_project=skill.from_project or None,
                    )
                )


def _may_finish(request: pb.RouteRequest, conversation: Conversation) -> bool:
    return (
        conversation.plans_first
        and not conversation.replied
        and not conversation.open
        and not request.called
        and (request.discovery_complete or not request.HasField("discovery_complete"))
        and split_reply(request.reply)[0]
    )


def _find_best_indexes(scores: Scores, indexes: NDArray[np.intp], count: int) -> list[int]:
    """Return the `count` of `indexes` with the highest scores, best first."""
    if len(indexes) > count:
        indexes = np.sort(indexes[np.argpartition(-scores[indexes], count)[:count]])
    best: list[int] = indexes[np.argsort(-scores[indexes], kind="stable")].tolist()
    return best


def _index_qualified_skills(pool: Pool) -> dict[str, str]:
    """Map `skill:NAME` to `skill:PLUGIN:NAME`, where just one skill has that name."""
    matches: dict[str, list[str]] = {}
    for item in pool.capabilities:
        if item.is_skill and (item.aliases or ":" in item.name):
            for name in {item.name.rpartition(":")[2], *item.aliases}:
                matches.setdefault(f"skill:{name}", []).append(item.id)
    return {short: ids[0] for short, ids in matches.items() if len(ids) == 1 and short not in pool}


def _match_patterns(pool: Pool, patterns: Sequence[str]) -> list[str]:
    """Return the ids that a setting's entries name. An entry is an id or a name, and may hold wildcards."""
    if not patterns:
        return []
    expression = re.compile("|".join(rf"{fnmatch.translate(entry)}|{re.escape(entry)}\Z" for entry in patterns))
    return [
        item.id
        for item in pool.capabilities
        if expression.match(item.id)
        or any(expression.match(name) or expression.match(f"{item.kind}:{name}") for name in (item.name, *item.aliases))
    ]
