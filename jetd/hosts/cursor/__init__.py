"""The Cursor host."""
