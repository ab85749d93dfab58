"""What the protocols share: the URL, the key, and what counts as a valid reply."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, NoReturn

from jetd.scorers.remote.endpoint import Endpoint
from jetd.scorers.remote.failure import ProviderFailure
from jetd.scorers.remote.questions import Question

_USAGE_NAMES = {
    "input_tokens": ("input_tokens", "inputTokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "outputTokens", "completion_tokens"),
}
_MAX_REPORTED_TOKENS = 1_000_000

Body = dict[str, Any]


class Reply(NamedTuple):
    scores: dict[str, float]
    usage: dict[str, int]


class ProviderProtocol(ABC):
    path_suffix: str
    # The scores are a chat model's guesses, not calibrated probabilities.
    is_estimated = False

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    @property
    def url(self) -> str:
        base = self.endpoint.base_url.rstrip("/")
        if self.endpoint.path.endswith(self.path_suffix):
            return base
        return f"{base}/v1{self.path_suffix}" if self._lacks_version() else base + self.path_suffix

    def _lacks_version(self) -> bool:
        return not self.endpoint.path

    def build_headers(self) -> dict[str, str]:
        key = self.endpoint.key_to_send
        return {"content-type": "application/json", **({"authorization": f"Bearer {key}"} if key else {})}

    @abstractmethod
    def build_body(self, state: object, questions: Mapping[str, Question]) -> Body: ...

    @abstractmethod
    def _extract_scores(self, reply: Any, body: Body) -> Any:
        """Return the scores by question id. A reply of the wrong shape may raise any lookup or type error."""

    def adapt_to_failure(self, body: Body, failure: ProviderFailure) -> bool:
        """Return whether a body built from now on differs from `body` in a way that may avoid `failure`."""
        return False

    def read_reply(self, content: bytes, body: Body, question_ids: Collection[str]) -> Reply:
        """Raise ProviderFailure unless there is one probability for each question, and nothing else."""
        reply = parse_reply(content)
        try:
            scores = self._extract_scores(reply, body)
            if scores.keys() != set(question_ids):
                is_missing = set(question_ids) - scores.keys()
                reject_reply("the reply lacks a score" if is_missing else "the reply has an extra score")
        except AttributeError, LookupError, TypeError, ValueError:
            raise ProviderFailure("invalid_response") from None
        if not all(_is_number(score, 1) for score in scores.values()):
            reject_reply("a score is not a number from 0 to 1")
        return Reply({id_: float(score) for id_, score in scores.items()}, read_usage(reply))


def encode_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def reject_reply(description: str) -> NoReturn:
    raise ProviderFailure("invalid_response", description)


def parse_reply(content: str | bytes) -> Any:
    try:
        return json.loads(content, parse_constant=lambda name: reject_reply(f"the reply holds {name}"))
    except ValueError, RecursionError:
        raise ProviderFailure("malformed") from None


def read_usage(reply: Any) -> dict[str, int]:
    counts = reply["usage"] if isinstance(reply.get("usage"), dict) else {}
    return {
        name: int(counts[spelling])
        for name, spellings in _USAGE_NAMES.items()
        for spelling in spellings
        if _is_number(counts.get(spelling), _MAX_REPORTED_TOKENS)
    }


def _is_number(value: object, maximum: int) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= maximum
