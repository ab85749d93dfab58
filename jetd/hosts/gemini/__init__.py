"""The Gemini CLI host."""
