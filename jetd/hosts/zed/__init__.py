"""The Zed host."""
