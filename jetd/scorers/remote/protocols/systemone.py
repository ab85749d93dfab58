"""TypeSafe's System One protocol."""

from collections.abc import Mapping
from typing import Any

from jetd.scorers.remote.protocols.base import Body, ProviderProtocol, reject_reply
from jetd.scorers.remote.questions import Question


class SystemOneProtocol(ProviderProtocol):
    path_suffix = "/systemone"
    question_type = "noul"
    score_field = "noul"

    def _lacks_version(self) -> bool:
        return not self.endpoint.path.endswith("/v1")

    def build_body(self, state: object, questions: Mapping[str, Question]) -> Body:
        typed_questions = {
            id_: {"type": self.question_type, "instructions": instructions, "criteria": {"true": yes, "false": no}}
            for id_, (instructions, yes, no) in questions.items()
        }
        return {**self._wrap_state(state), "questions": typed_questions}

    def _wrap_state(self, state: object) -> Body:
        return {"model": self.endpoint.model, "state": state}

    def _extract_scores(self, reply: Any, body: Body) -> Any:
        for answer in reply["answers"].values():
            if answer["type"] != self.question_type:
                reject_reply("the model refused" if answer["type"] == "refusal" else "an answer has the wrong type")
        return {id_: answer[self.score_field] for id_, answer in reply["answers"].items()}
