"""Tell the router what the agent did with the previous decision, for the `learn` setting."""

from jetd.route.conversation import Conversation, Task
from jetd.route.pool import Pool
from jetd.scorers.onboard.scorer import OnboardScorer
from jetd.v1 import jetd_pb2 as pb


async def report_outcomes(
    scorer: OnboardScorer, request: pb.RouteRequest, conversation: Conversation | None, pool: Pool
) -> None:
    """Call this before `request` updates `conversation`: hooks report a turn's calls with the next prompt."""
    if conversation is None or not conversation.task.text:
        task, suggested = Task(request.task), {}
    else:
        task, suggested = conversation.task, conversation.suggested
    used = [id_ for id_ in dict.fromkeys(request.called) if id_ in pool]
    if conversation:
        used = [id_ for id_ in used if id_ not in conversation.used]
        conversation.used.update(used)
    for id_ in used:
        suggested.pop(id_, None)
    ignored = []
    is_next_turn = request.task and not request.search and not (task.text and request.task.startswith(task.text))
    if conversation and is_next_turn:
        # A caller that holds no conversation with an agent never reports calls, so its silence means nothing.
        if conversation.used or request.HasField("context"):
            ignored = list(suggested)
        suggested.clear()
        conversation.used.clear()
    if (used or ignored) and not (request.private or task.is_private):
        await scorer.learn_from_use(task.text, used, ignored)
