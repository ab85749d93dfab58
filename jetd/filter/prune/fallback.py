"""Prune without a daemon: return the head that the host would have sent, screened by the patterns."""

from jetd.filter.prune.pruning import PruneContext, prune_content
from jetd.filter.prune.reduction import Backend
from jetd.screen.response import respond_locally
from jetd.v1 import jetd_pb2 as pb


def prune_locally(request: pb.PruneRequest, reason: str) -> pb.PruneResponse:
    backend = Backend(lambda one: respond_locally(one, reason), lambda query, texts: None, has_detector=False)
    response = prune_content(request, PruneContext(backend))
    response.MergeFrom(pb.PruneResponse(status="fail_open", screening="local-only", reason=reason))
    return response
