"""The Copilot CLI host."""
