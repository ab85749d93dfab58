"""Keep the latest routing decisions in memory, for `jetd why`."""

from jetd.cache import LRUCache
from jetd.daemon.clock import now
from jetd.route.conversation import Conversation
from jetd.route.policy import Decision
from jetd.v1 import jetd_pb2 as pb

_TASK_CHARS = 200
_REMEMBERED_CONVERSATIONS = 64


class ExplanationLog:
    def __init__(self, conversations: LRUCache[tuple[str, str], Conversation]) -> None:
        self._conversations = conversations
        self._explanations: LRUCache[tuple[str, str], pb.WhyResponse] = LRUCache(_REMEMBERED_CONVERSATIONS)

    def record(self, request: pb.RouteRequest, decision: Decision) -> None:
        key, task = (request.host, request.session), request.task[:_TASK_CHARS]
        explanation = self._explanations.get(key)
        # A later step that opens nothing must not hide what its turn did open.
        is_same_turn = explanation is not None and request.session and task in ("", explanation.task)
        if explanation is None or not is_same_turn or decision.causes or decision.response.status != "ok":
            explanation = pb.WhyResponse(
                task=task,
                host=request.host,
                session=request.session,
                time=now(),
                decision=decision.response,
                causes=decision.causes,
            )
        self._explanations.put(key, explanation)

    def explain(self, request: pb.WhyRequest) -> pb.WhyResponse:
        """Return the latest decision of the host or session, with all that its conversation has opened."""
        response = pb.WhyResponse()
        for (host, session), explanation in self._explanations.items():
            if request.host in ("", host) and session.startswith(request.session):
                response.CopyFrom(explanation)
                if conversation := self._conversations.get((host, session)):
                    response.openings.extend(
                        pb.Opening(**opening._asdict(), is_open=opening.id in conversation.open)
                        for opening in conversation.openings
                    )
                break
        return response
