"""Patterns, spans, JSON traversal and source trust. No model, and only `sources` reads files."""
