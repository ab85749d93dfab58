"""The probability that each passage is needed for a query."""

from jetd.scorers.onboard.relevance.cascade import RelevanceScorer

__all__ = ["RelevanceScorer"]
