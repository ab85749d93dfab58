"""The VS Code host."""
