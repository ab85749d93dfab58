"""The provider protocols, one module each."""

from jetd.scorers.remote.endpoint import Endpoint
from jetd.scorers.remote.protocols.base import ProviderProtocol
from jetd.scorers.remote.protocols.chat import ChatProtocol
from jetd.scorers.remote.protocols.systemone import SystemOneProtocol
from jetd.scorers.remote.protocols.vercel import DecisionProtocol, EvaluationProtocol


def create_protocol(endpoint: Endpoint) -> ProviderProtocol:
    """Return the protocol that the provider speaks. Under `vercel`, the URL's path chooses it."""
    if endpoint.provider == "openai":
        return ChatProtocol(endpoint)
    if endpoint.provider == "vercel" and endpoint.path.endswith(EvaluationProtocol.path_suffix):
        return EvaluationProtocol(endpoint)
    if endpoint.provider == "vercel" and endpoint.path.endswith(("/v4/ai", DecisionProtocol.path_suffix)):
        return DecisionProtocol(endpoint)
    return SystemOneProtocol(endpoint)
