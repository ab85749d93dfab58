"""Reduce a large tool result to the parts that a query needs. No I/O."""
