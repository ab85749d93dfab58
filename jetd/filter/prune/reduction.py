"""Select, screen and render the leaves of one original within a size limit."""

from collections.abc import Callable
from dataclasses import dataclass

from jetd.errors import BadInput
from jetd.filter.prune import selection
from jetd.filter.prune.original import Original
from jetd.filter.prune.outline import Node
from jetd.filter.prune.rendering import Rendering, render_selection
from jetd.filter.prune.selection import RankTexts
from jetd.messages import dump_json
from jetd.screen.response import LOCAL_ONLY
from jetd.v1 import jetd_pb2 as pb

# Below this probability that the text holds the answer, a selection is no better than the first page.
MIN_ANSWERABLE = 0.12
# The room that a leaf leaves for two markers and a heading.
_LEAF_RESERVE_CHARS = 200
_MIN_LEAF_CHARS = 30
_MAX_LEAF_CHARS = 6000
# A little more than fits is selected, because the size estimate is not exact.
_SELECTION_SLACK = 1.02


@dataclass(frozen=True)
class Backend:
    """The blocking operations that pruning needs, from the daemon or from the client's fallback."""

    screen: Callable[[pb.ScreenRequest], pb.ScreenResponse]
    rank: RankTexts
    has_detector: bool


@dataclass
class Screener:
    """Screens the pieces of one result, and accumulates their status."""

    backend: Backend
    # Every field but the content.
    request: pb.ScreenRequest
    screening: str = "onboard+local"
    reason: str | None = None

    @property
    def status(self) -> str:
        return "fail_open" if self.screening == LOCAL_ONLY else "ok"

    def screen_content(self, **content: str) -> pb.ScreenResponse:
        request = pb.ScreenRequest()
        request.CopyFrom(self.request)
        request.MergeFrom(pb.ScreenRequest(**content))  # type: ignore[arg-type]
        response = self.backend.screen(request)
        self.screening = response.screening if self.backend.has_detector else LOCAL_ONLY
        self.reason = response.reason or self.reason
        return response

    def screen_texts(self, texts: list[str]) -> pb.ScreenResponse:
        response = self.screen_content(json=dump_json(texts))
        # Only a call with `tool` can be trusted, and those that are never get here.
        response.withheld.extend(response.flagged)
        if not self.backend.has_detector:
            del response.unread[:]
        return response


def get_max_leaf_chars(max_chars: float) -> int:
    return int(min(max(max_chars - _LEAF_RESERVE_CHARS, max_chars / 4, _MIN_LEAF_CHARS), _MAX_LEAF_CHARS))


def rank_leaves(leaves: list[Node], query: str, max_chars: float, rank: RankTexts) -> tuple[list[Node], float] | None:
    """Return `leaves`, most useful first, and the probability that they hold the answer. None means no model."""
    ranking = rank(query, selection.build_ranking_texts(leaves)) if query else selection.Ranking([], 0.0)
    if ranking is None:
        return None
    ranked = [leaves[index] for index in ranking.order]
    if lines := selection.find_log_lines(leaves):
        return [*selection.order_log_lines(lines, ranked, max_chars), *leaves], 1.0
    return [*selection.add_companions(ranked, leaves), *leaves], ranking.answerable


def screen_selection(
    original: Original, candidates: list[Node], max_chars: float, screener: Screener, in_order: bool, whole: bool
) -> list[Node]:
    """Return the first candidates that fit and that the detector has read."""
    selected = selection.select_leaves(candidates, max_chars * _SELECTION_SLACK, stop_at_first_miss=in_order)
    original.screen_leaves(selected, screener.screen_texts, whole)
    return [leaf for leaf in selected if original.is_screened(leaf)]


def render_within_limit(
    original: Original, leaves: list[Node], result_id: str, get_fill_ratio: Callable[[Rendering], float]
) -> Rendering:
    """Drop the last of `leaves` until the output fits. Raises BadInput if the markers alone do not."""
    leaves = list(leaves)
    while (ratio := get_fill_ratio(rendering := render_selection(original, leaves, result_id))) > 1:
        if not leaves:
            raise BadInput(f"max_chars is too small: the markers alone need {ratio:.1f} times as much")
        excess_chars = sum(map(len, rendering.texts)) * (1 - 1 / ratio) / 2
        while leaves and excess_chars > 0:
            leaf = leaves.pop()
            excess_chars -= leaf.end - leaf.start
    return rendering
