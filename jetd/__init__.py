"""Just enough tools: a local daemon that decides what enters an AI agent's context."""

__version__ = "0.2.0"
