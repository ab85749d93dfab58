"""Score a question set in parallel batches, by a deadline, sending no question twice."""

import asyncio
import hashlib
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from jetd.cache import LRUCache
from jetd.scorers.remote.breaker import CircuitBreaker
from jetd.scorers.remote.connection import Connection
from jetd.scorers.remote.failure import ProviderFailure, create_timeout_failure
from jetd.scorers.remote.protocols.base import ProviderProtocol, Reply, encode_json
from jetd.scorers.remote.questions import Item, Question, QuestionSet, format_question_id

# With their questions, these stay under 24,000 tokens, in English or Chinese.
_ITEM_BYTES_PER_REQUEST = 60_000
_REMEMBERED_ANSWERS = 20_000
# A provider that was given less time than this is not to blame for a timeout.
_MIN_TIMEOUT_SECONDS = 0.1


class _Entry(NamedTuple):
    key: bytes
    label: str
    item: Item


class _ItemScores(NamedTuple):
    scores: dict[str, float]
    # The answers about its whole request, and the keys of the items in that.
    of_all: dict[str, float]
    batch: frozenset[bytes]


@dataclass
class BatchScores:
    # By label, then by the question's name. An answer about a whole request is given with each of its items,
    # unless the request held an item that is not asked about now.
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    # Why some are missing.
    failure: ProviderFailure | None = None
    usage: Counter[str] = field(default_factory=Counter)


@dataclass
class _RequestGroup:
    """The requests that one call started. Other calls may wait for them too, so they outlive a caller that leaves."""

    question_set: QuestionSet
    context: Mapping[str, str]
    deadline: float
    answers: dict[bytes, _ItemScores] = field(default_factory=dict)
    failures: list[ProviderFailure] = field(default_factory=list)
    usage: Counter[str] = field(default_factory=Counter)
    task: asyncio.Task[None] = field(init=False)


class BatchScoringClient:
    def __init__(self, protocol: ProviderProtocol, connection: Connection) -> None:
        self._protocol, self._endpoint = protocol, protocol.endpoint
        self._connection = connection
        self._breaker = CircuitBreaker()
        self._known: LRUCache[bytes, _ItemScores] = LRUCache(_REMEMBERED_ANSWERS)
        self._in_flight: dict[bytes, _RequestGroup] = {}

    async def ask(
        self,
        question_set: QuestionSet,
        context: Mapping[str, str],
        items: Mapping[str, Item],
        deadline: float,
        if_known: Collection[str] = (),
    ) -> BatchScores:
        """Everything given must be fit to leave the machine. The labels in `if_known` are only looked up."""
        entries = _create_entries(question_set, context, items)
        found = {entry.key: answer for entry in entries if (answer := self._known.get(entry.key))}
        requested = {entry.key: entry for entry in entries if entry.key not in found and entry.label not in if_known}
        answers, own = BatchScores(), _RequestGroup(question_set, context, deadline)
        if new := [entry for key, entry in requested.items() if key not in self._in_flight]:
            try:
                deadline = min(deadline, time.monotonic() + self._admit(deadline))
                own.task = asyncio.create_task(self._send_batches(own, new))
                self._in_flight.update((entry.key, own) for entry in new)
            except ProviderFailure as failure:
                answers.failure = failure
        groups = {group.task: group for key in requested if (group := self._in_flight.get(key))}
        if groups:
            await asyncio.wait(groups, timeout=deadline - time.monotonic())
        for group in groups.values():
            found |= group.answers
        if not requested.keys() <= found.keys():
            failures = (failure for group in groups.values() for failure in group.failures)
            answers.failure = answers.failure or next(failures, ProviderFailure("timeout"))

        keys = {entry.key for entry in entries}
        for entry in entries:
            if answer := found.get(entry.key):
                answers.scores[entry.label] = answer.scores | (answer.of_all if answer.batch <= keys else {})
        answers.usage.update(own.usage)
        return answers

    def _admit(self, deadline: float) -> float:
        if self._endpoint.needs_key and not self._endpoint.key_to_send:
            raise ProviderFailure("insecure_url" if self._endpoint.api_key else "no_key")
        if not self._endpoint.model:
            raise ProviderFailure("no_model")
        if time.monotonic() >= deadline:
            raise create_timeout_failure()
        return self._breaker.admit()

    async def _send_batches(self, group: _RequestGroup, entries: list[_Entry]) -> None:
        counts_as_failure = group.deadline - time.monotonic() >= _MIN_TIMEOUT_SECONDS
        try:
            await asyncio.gather(*(self._send(group, batch) for batch in _split_batches(group.question_set, entries)))
        finally:
            for entry in entries:
                del self._in_flight[entry.key]
        if group.answers:
            self._breaker.record_success()
        elif counts_as_failure:
            self._breaker.record_failure(group.failures[0])

    async def _send(self, group: _RequestGroup, batch: list[_Entry]) -> None:
        question_set, items = group.question_set, {entry.label: entry.item for entry in batch}
        try:
            reply = await self._post(
                question_set.build_state(group.context, items), question_set.build_questions(items), group.deadline
            )
        except ProviderFailure as failure:
            if failure.code == "state_too_large" and (half := len(batch) // 2):
                await asyncio.gather(self._send(group, batch[:half]), self._send(group, batch[half:]))
            else:
                group.failures.append(failure)
            return
        group.usage.update(reply.usage)
        of_all = {name: reply.scores[name] for name in question_set.of_all}
        keys = frozenset(entry.key for entry in batch)
        for entry in batch:
            scores = {name: reply.scores[format_question_id(name, entry.label)] for name in question_set.of_each}
            group.answers[entry.key] = _ItemScores(scores, of_all, keys)
            self._known.put(entry.key, group.answers[entry.key])

    async def _post(self, state: object, questions: Mapping[str, Question], deadline: float) -> Reply:
        while True:
            body = self._protocol.build_body(state, questions)
            try:
                content = await self._connection.post(self._protocol, encode_json(body), deadline)
            except ProviderFailure as failure:
                if not self._protocol.adapt_to_failure(body, failure):
                    raise
            else:
                return self._protocol.read_reply(content, body, questions)


def _create_entries(question_set: QuestionSet, context: Mapping[str, str], items: Mapping[str, Item]) -> list[_Entry]:
    """A key stands for what is asked about an item, whatever its label and its neighbours."""
    asked = hashlib.sha256(encode_json([list(question_set.of_each), context])).digest()
    return [_Entry(hashlib.sha256(asked + encode_json(item)).digest(), label, item) for label, item in items.items()]


def _split_batches(question_set: QuestionSet, entries: list[_Entry]) -> Iterator[list[_Entry]]:
    batch: list[_Entry] = []
    room = _ITEM_BYTES_PER_REQUEST
    for entry in entries:
        size = len(encode_json(entry.item))
        if batch and (size > room or len(batch) == question_set.items_per_request):
            yield batch
            batch, room = [], _ITEM_BYTES_PER_REQUEST
        batch.append(entry)
        room -= size
    yield batch
