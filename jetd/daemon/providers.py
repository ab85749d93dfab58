"""The provider that the settings name."""

from jetd.scorers.protocol import Scorer
from jetd.scorers.remote.connection import Connection
from jetd.scorers.remote.endpoint import Endpoint
from jetd.scorers.remote.scorer import RemoteScorer
from jetd.settings.reload import Settings

# With a provider, the detector gets this much of a call's time, and the rest is kept for the provider.
LOCAL_SHARE_OF_TIME = 0.6


class ProviderCache:
    """A scorer, with its answers and its breaker, lasts while its settings do. A call in flight keeps its own."""

    def __init__(self) -> None:
        self._connection = Connection()
        self._scorer: RemoteScorer | None = None

    def get_scorer(self, settings: Settings) -> Scorer | None:
        """None for onboard."""
        if settings.provider == "onboard":
            self._scorer = None
            return None
        endpoint = Endpoint(
            settings.provider,
            settings.base_url,
            settings.model,
            settings.api_key,
            settings.chat_format,
            settings.chat_reasoning,
        )
        if self._scorer is None or self._scorer.endpoint != endpoint:
            self._scorer = RemoteScorer(endpoint, self._connection)
        return self._scorer

    async def close(self) -> None:
        await self._connection.close()
