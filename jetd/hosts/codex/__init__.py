"""The Codex host."""
