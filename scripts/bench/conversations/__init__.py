"""Play whole conversations through the real hosts, stock and with jetd, and bill the recorded requests."""
