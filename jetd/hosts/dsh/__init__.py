"""The dsh host."""
