"""The Hermes host."""
