"""The two protocols of Vercel's AI Gateway, which are variants of System One."""

from jetd.scorers.remote.protocols.base import Body
from jetd.scorers.remote.protocols.systemone import SystemOneProtocol


class EvaluationProtocol(SystemOneProtocol):
    path_suffix = "/evaluation-model"
    question_type = "boolean"
    score_field = "probability"

    def _lacks_version(self) -> bool:
        return False

    def build_headers(self) -> dict[str, str]:
        return super().build_headers() | {
            "ai-gateway-protocol-version": "0.0.1",
            "ai-gateway-auth-method": "api-key",
            f"ai-{self.path_suffix.removeprefix('/')}-specification-version": "4",
            "ai-model-id": self.endpoint.model,
        }

    def _wrap_state(self, state: object) -> Body:
        return {"state": state}


class DecisionProtocol(EvaluationProtocol):
    path_suffix = "/decision-model"

    def _wrap_state(self, state: object) -> Body:
        return {"stateParts": [{"type": "json", "value": state}]}
