"""Pools, open sets and the opening policy. No I/O."""
