"""The runtime of editor hooks."""
