"""Scorers that ask a provider."""
