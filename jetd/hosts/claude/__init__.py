"""The Claude Code host."""
