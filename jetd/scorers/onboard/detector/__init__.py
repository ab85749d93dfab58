"""The onboard injection detector. docs/model-card.md describes its training and limits."""

from jetd.scorers.onboard.detector.detector import Detector

__all__ = ["Detector"]
