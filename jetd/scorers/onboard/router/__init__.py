"""The onboard router: BM25 and a fine-tuned encoder retrieve candidates, and a verifier scores them."""

from jetd.scorers.onboard.router.router import Router

__all__ = ["Router"]
