"""The errors that callers see. Each message is one line that names the cause."""


class JetdError(Exception):
    """The base of all of jetd's errors."""


class BadInput(JetdError, ValueError):
    """The request or file cannot be used. Over gRPC this is INVALID_ARGUMENT."""


class ScoringFailed(JetdError):
    """Route could not score, and `on_failure` is `stop`. Over gRPC this is ABORTED."""


class UnknownPool(JetdError):
    """The daemon does not hold the pool that a hash names. Over gRPC this is NOT_FOUND."""


class DaemonUnavailable(JetdError):
    """The daemon is dead or frozen. Route, Filter and Screen answer without it instead of raising this."""
