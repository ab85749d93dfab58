"""Sending a pool once, and naming it by its hash from then on."""

import copy
from collections.abc import Sequence
from typing import Any

from jetd.cache import LRUCache
from jetd.errors import BadInput
from jetd.limits import TOO_DEEP
from jetd.route.rows import Row, to_capabilities

_REMEMBERED_POOLS = 8


class PreparedPool:
    """A pool that will not change, so that calls need not even compare it with the last one."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.capabilities = to_capabilities(rows)
        # Learnt from the daemon's first answer.
        self.hash = ""


class PreparedPoolCache:
    """Recognises a list of rows that was sent before, also when the caller builds it afresh."""

    def __init__(self) -> None:
        self._pools: LRUCache[object, tuple[Any, PreparedPool]] = LRUCache(_REMEMBERED_POOLS)

    def prepare(self, rows: Sequence[Row] | PreparedPool) -> PreparedPool:
        if isinstance(rows, PreparedPool):
            return rows
        for key, (remembered, pool) in self._pools.items():
            if remembered == rows:
                self._pools.get(key)
                return pool
        pool = PreparedPool(rows)
        try:
            # A copy, or a row edited in place would still look like the old pool.
            self._pools.put(pool, (copy.deepcopy(rows), pool))
        except RecursionError:
            raise BadInput(TOO_DEEP) from None
        return pool
