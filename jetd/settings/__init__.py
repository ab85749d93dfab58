"""The schema, sources, editing and reloading of settings."""
