"""Handle one Route call, from the request to the decision."""

import asyncio
import contextlib
from dataclasses import replace

from jetd.cache import LRUCache
from jetd.daemon.feedback import report_outcomes
from jetd.daemon.pools import PoolCache
from jetd.errors import BadInput, JetdError, ScoringFailed
from jetd.limits import MAX_CAPABILITIES, MAX_ID_CHARS, MAX_TEXT_CHARS, check_limit
from jetd.route.conversation import STRATEGIES, Conversation, Task
from jetd.route.delivery import EVENTS, DeliveryBuilder
from jetd.route.policy import Decision, Policy, split_reply
from jetd.scorers.onboard.scorer import OnboardScorer
from jetd.scorers.protocol import CapabilityScores, RouteQuestion, Scorer
from jetd.settings.schema import Settings
from jetd.v1 import jetd_pb2 as pb

# A conversation's size in the cache is its count of open ids, plus this.
_CONVERSATION_BASE_SIZE = 100
_REMEMBERED_OPEN_IDS = 200_000
_POOLS_KEPT_WARM = 4
_DOWNLOAD_CHECK_SECONDS = 0.1


class RouteHandler:
    def __init__(self, onboard: OnboardScorer) -> None:
        self._onboard = onboard
        loop = asyncio.get_running_loop()
        self._indexing: asyncio.Task[None] | None = None

        def on_skills_changed() -> None:
            loop.call_soon_threadsafe(self._restart_indexing)

        self.pools = PoolCache(on_skills_changed)
        # By host and session.
        self.conversations: LRUCache[tuple[str, str], Conversation] = LRUCache(
            _REMEMBERED_OPEN_IDS, lambda conversation: len(conversation.open) + _CONVERSATION_BASE_SIZE
        )

    def get_task(self, host: str, session: str) -> Task:
        """Return the start of the conversation's current task, which is empty if the conversation is unknown."""
        conversation = self.conversations.get((host, session))
        return conversation.task if conversation else Task()

    async def route(
        self, request: pb.RouteRequest, settings: Settings, provider: Scorer | None, deadline: float
    ) -> Decision:
        key = await self.pools.create_key(request, settings)
        policy = await self.pools.get_policy(key)
        request.called[:] = policy.resolve_ids(request.called)
        if request.context.delivered:
            request.context.delivered[:] = policy.resolve_ids(request.context.delivered)
        if settings.learn and not request.dry_run:
            previous = self.conversations.get((request.host, request.session))
            await report_outcomes(self._onboard, request, previous, policy.pool)
        conversation = self._update_conversation(request, settings)
        scored = None
        if not (request.first_step and conversation.plans_first):
            scored = await self._score(request, policy, conversation, provider, deadline, learn=settings.learn)
        failure = scored.failure if scored else None
        provider_failed = bool(provider and scored and failure and scored.scorer != provider.name)
        if provider_failed and settings.on_failure == "stop":
            raise ScoringFailed(f"scoring failed, and on_failure is stop: {failure}")

        decision = policy.decide(request, conversation, scored.scores if scored else None, trusted=not failure)
        if not request.search:
            conversation.suggested.update(dict.fromkeys(decision.response.suggested))
        self._store_conversation(request, conversation)
        decision.response.MergeFrom(
            pb.RouteResponse(
                status="degraded" if failure else "ok",
                scorer=scored.scorer if scored else "none",
                reason=failure,
                failure_code=failure and ("provider_failed" if provider_failed else "models_unavailable"),
                estimated=bool(scored and scored.estimated),
                keep_all_tools=bool(scored and scored.scorer == "keyword"),
                pool_hash=key.pool_hash or None,
                threshold=conversation.threshold,
                strategy=conversation.strategy,
                max_steps=conversation.max_steps,
                log_scores=settings.log_scores,
                on_failure=settings.on_failure,
            )
        )
        costs = self.pools.get_costs(policy, request.host)
        DeliveryBuilder(request, decision, conversation, policy.pool, costs).build()
        if (
            request.HasField("context")
            and not (request.search or request.dry_run)
            and (notice := self.pools.take_trust_notice(policy))
        ):
            decision.response.delivery.notice = f"{decision.response.delivery.notice} {notice}".lstrip()
        return decision

    async def respond_paused(self, request: pb.RouteRequest, settings: Settings) -> pb.RouteResponse:
        policy = await self.pools.get_policy(await self.pools.create_key(request, settings))
        response = pb.RouteResponse(
            status="degraded",
            scorer="none",
            reason="jetd is paused",
            failure_code="paused",
            paused=True,
            keep_all_tools=True,
            open=[id_ for id_ in request.open if id_ not in policy.barred],
            barred=policy.barred,
        )
        if request.HasField("context"):
            declared = [name for name in request.context.declared_tools if f"tool:{name}" not in policy.barred]
            response.delivery.CopyFrom(pb.Delivery(declared_tools=declared, keep_skill_list=True))
        return response

    def _update_conversation(self, request: pb.RouteRequest, settings: Settings) -> Conversation:
        conversation = self.conversations.get((request.host, request.session))
        if conversation is None:
            conversation = Conversation(settings.threshold, settings.strategy, settings.max_steps)
        if request.HasField("threshold"):
            conversation.threshold = request.threshold
        conversation.strategy = request.strategy or conversation.strategy
        conversation.open.update(dict.fromkeys(request.open))
        if not request.search:
            conversation.record_task(request.task, is_private=request.private)
        self._store_conversation(request, conversation)
        return conversation

    def _store_conversation(self, request: pb.RouteRequest, conversation: Conversation) -> None:
        if request.session:
            self.conversations.put((request.host, request.session), conversation)

    async def _score(
        self,
        request: pb.RouteRequest,
        policy: Policy,
        conversation: Conversation,
        provider: Scorer | None,
        deadline: float,
        *,
        learn: bool,
    ) -> CapabilityScores | None:
        progress = request.progress or split_reply(request.reply)[1]
        if not (request.task.strip() or progress.strip()):
            return None
        earlier_task = Task() if request.search else conversation.earlier_task
        question = RouteQuestion(
            policy.pool,
            request.task,
            progress,
            earlier_task=earlier_task.text,
            settled=policy.barred if request.search else conversation.open | policy.barred,
            search=request.search,
            use_learned=learn,
        )
        if request.wait_for_models or request.max_wait_ms:
            started = asyncio.get_running_loop().time()
            if request.wait_for_models:
                await self._onboard.wait_for_route(question)
            else:
                await self._wait_for_local_models(question, request.max_wait_ms / 1000)
            deadline += asyncio.get_running_loop().time() - started
        scored = await self._onboard.score_capabilities(question, deadline)
        if provider is None or (conversation.task.is_private and not request.search):
            return scored
        question = replace(question, prior=scored, earlier_task="" if earlier_task.is_private else earlier_task.text)
        return await provider.score_capabilities(question, deadline)

    async def _wait_for_local_models(self, question: RouteQuestion, timeout: float) -> None:
        """Wait up to `timeout` seconds for loading and indexing, but not while a model is being downloaded."""
        waiting = asyncio.create_task(self._onboard.wait_for_route(question))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while (await asyncio.wait([waiting], timeout=_DOWNLOAD_CHECK_SECONDS))[1]:
                    if any(model.state == "downloading" for model in self._onboard.get_model_states()):
                        break
        waiting.cancel()

    def _restart_indexing(self) -> None:
        if self._indexing:
            self._indexing.cancel()
        self._indexing = asyncio.create_task(self._index_changed_skills())

    async def _index_changed_skills(self) -> None:
        """Index the pools that were used last, so that the next prompt need not wait for it."""
        for key in self.pools.list_keys_with_skills()[:_POOLS_KEPT_WARM]:
            with contextlib.suppress(JetdError):
                policy = await self.pools.get_policy(key)
                await self._onboard.wait_for_route(RouteQuestion(policy.pool, ""))

    def close(self) -> None:
        if self._indexing:
            self._indexing.cancel()
        self.pools.skills.close()


def check_request(request: pb.RouteRequest) -> None:
    # Within a conversation, a message may be an image alone.
    if not (request.task.strip() or request.session or request.host or request.called):
        raise BadInput("task is empty")
    if request.strategy and request.strategy not in STRATEGIES:
        raise BadInput(f"strategy must be {' or '.join(STRATEGIES)}")
    if request.context.event and request.context.event not in EVENTS:
        raise BadInput(f"context.event must be one of {', '.join(EVENTS)}")
    if not 0 <= request.threshold <= 1:
        raise BadInput("threshold must be between 0 and 1")
    characters = len(request.task) + len(request.progress) + len(request.reply)
    check_limit("characters in task, progress and reply", characters, MAX_TEXT_CHARS)
    check_limit("ids in open and called", len(request.open) + len(request.called), MAX_CAPABILITIES)
    context_id_count = len(request.context.delivered) + len(request.context.declared_tools)
    check_limit("ids in context", context_id_count, MAX_CAPABILITIES)
    longest = max(map(len, (request.session, request.host, *request.open)))
    check_limit("characters in one id", longest, MAX_ID_CHARS)
