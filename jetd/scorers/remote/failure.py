"""Why a provider gave no scores."""

_DESCRIPTIONS = {
    "no_key": "no API key is set",
    "no_model": "no model is set",
    "insecure_url": "the provider wants a key, which is never sent over plain HTTP beyond loopback",
    "auth_failed": "the provider refused the key",
    "credits_exhausted": "the account has no credit",
    "rate_limited": "the provider asks for fewer requests",
    "overloaded": "the provider is overloaded",
    "timeout": "the provider did not answer in time",
    "network": "the connection to the provider failed",
    "state_too_large": "the request is too large for the model",
    "response_too_large": "the reply is too large",
    "malformed": "the reply is not JSON",
    "invalid_response": "the reply does not follow the protocol",
}


class ProviderFailure(Exception):
    """The message reaches logs and the agent, so it quotes nothing of a reply, which might echo a key or a passage."""

    def __init__(
        self,
        code: str,
        description: str = "",
        *,
        is_retryable: bool = False,
        retry_after: float = 0,
        reply: bytes = b"",
    ) -> None:
        super().__init__(f"{code}: {description or _DESCRIPTIONS[code]}")
        self.code = code
        # The same request may succeed later, after `retry_after` seconds at the soonest.
        self.is_retryable = is_retryable
        self.retry_after = retry_after
        # The body of an error reply, for a protocol to adapt to. It is never shown.
        self.reply = reply


def create_timeout_failure() -> ProviderFailure:
    return ProviderFailure("timeout", "no time was left to ask the provider")
