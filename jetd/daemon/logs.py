"""The daemon's two capped logs: its own messages, and the scoring log. Neither holds a prompt, passage or key."""

import json
import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path

from jetd import paths
from jetd.daemon.clock import now
from jetd.route.policy import Decision

_MAX_BYTES = 4 * 2**20

_scores = logging.getLogger("jetd.scores")


def start_logging(*, to_terminal: bool) -> None:
    # A full disk must not turn every call into a traceback.
    logging.raiseExceptions = False
    logging.captureWarnings(True)
    handlers = _create_file_handlers(paths.get_log_dir() / "daemon.log")
    if to_terminal or not handlers:
        handlers.append(logging.StreamHandler(sys.stderr))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)
    # Only jetd's own: at this level, HTTP libraries log addresses.
    logging.getLogger("jetd").setLevel(logging.INFO)
    _scores.propagate = False
    _scores.handlers = _create_file_handlers(paths.get_scoring_log())


def _create_file_handlers(path: Path) -> list[logging.Handler]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return [RotatingFileHandler(path, maxBytes=_MAX_BYTES, backupCount=1, encoding="utf-8")]
    except OSError:
        return []


def log_decision(host: str, decision: Decision) -> None:
    response = decision.response
    entry = {
        "time": now(),
        "host": host,
        "status": response.status,
        "scorer": response.scorer,
        "estimated": response.estimated,
        "reason": response.reason,
        "threshold": response.threshold,
        "scores": {id_: round(score, 4) for id_, score in response.scores.items()},
        "causes": decision.causes,
        "suggested": list(response.suggested),
        "finish_early": response.finish_early,
    }
    _scores.info(json.dumps(entry))
