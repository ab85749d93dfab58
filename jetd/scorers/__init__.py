"""Whoever scores capabilities and passages: the onboard models, or a provider."""
