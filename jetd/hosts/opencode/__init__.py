"""The OpenCode host."""
