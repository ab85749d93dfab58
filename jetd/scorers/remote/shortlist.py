"""Which capabilities a provider hears of, and what it is told about them."""

from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from jetd.route.pool import Capability, Pool
from jetd.route.thresholds import Scores, find_general_tools
from jetd.scorers.remote.questions import ROUTE
from jetd.scorers.remote.redaction import redact_text

_COUNT_BY_RANK = 64
_NAME_CHARS = 100
_DESCRIPTION_CHARS = 400


class _Layout(NamedTuple):
    general_tools: NDArray[np.intp]
    # For each capability, a number that those of its kind and server share.
    groups: NDArray[np.intp]


_layouts: WeakKeyDictionary[Pool, _Layout] = WeakKeyDictionary()


def select_shortlist(pool: Pool, prior: Scores) -> list[int]:
    """Return indexes in the pool: as many as one request takes, whatever the prior's scores.

    The prior goes by wording, and a provider also knows what a task implies. So some slots go to the general
    tools, which no task mentions, and to the best of each server that has none yet.
    """
    if pool not in _layouts:
        _layouts[pool] = _compute_layout(pool)
    general, groups = _layouts[pool]
    ranked = np.argsort(-prior, kind="stable")
    best_of_group = ranked[np.sort(np.unique(groups[ranked], return_index=True)[1])]
    slots = ROUTE.items_per_request
    candidates = np.concatenate((ranked[:_COUNT_BY_RANK], general, best_of_group[:slots], ranked[:slots]))
    # In the pool's order, so that the prior's ranking does not sway the provider.
    return sorted(list(dict.fromkeys(candidates.tolist()))[:slots])


def _compute_layout(pool: Pool) -> _Layout:
    numbers: dict[tuple[str, str], int] = {}
    groups = [numbers.setdefault((one.kind, one.group), len(numbers)) for one in pool.capabilities]
    return _Layout(np.fromiter(find_general_tools(pool.capabilities).values(), np.intp), np.array(groups, np.intp))


def summarize_capability(capability: Capability) -> dict[str, str]:
    """Return no id, path, schema or body. A field that holds a credential is left out."""
    fields = {
        "kind": "skill" if capability.is_skill else "tool",
        "name": _redact_field(capability.name, _NAME_CHARS),
        "description": _redact_field(capability.description, _DESCRIPTION_CHARS),
    }
    return {name: text for name, text in fields.items() if text}


@lru_cache(maxsize=2048)
def _redact_field(text: str, limit: int) -> str:
    redacted = redact_text(text, limit)
    return redacted.text if redacted else ""
