"""The gRPC service, its settings and its lifecycle."""
