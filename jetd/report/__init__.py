"""Total the usage in the hosts' own transcripts, and estimate what jetd saves or would save."""
