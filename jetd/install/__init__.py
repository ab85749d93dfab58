"""Install plans, manifests and editors of configuration files."""
