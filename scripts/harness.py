"""What the benchmarks share: a daemon of their own, the data directory, and timing."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import psutil

from jetd.client import Client

REPOSITORY = Path(__file__).resolve().parent.parent
# Outside git: built models, and results that take minutes to make.
KEPT = REPOSITORY / ".cache"
JETD = str(Path(sys.executable).with_name("jetd"))


def create_argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, required=True, metavar="DIR", help="holds route/, relevance/ and screening/"
    )
    return parser


@contextlib.contextmanager
def start_benchmark_daemon(cache: Path | None = None) -> Iterator[Client]:
    """A daemon with default settings, which child processes reach too. Without `cache`, it has no vectors yet."""
    with tempfile.TemporaryDirectory(prefix="jetd-bench-") as home:
        link, kept = (Path(home, "cache"), cache) if cache else (Path(home, "cache", "models"), KEPT / "models")
        link.parent.mkdir(exist_ok=True)
        kept.mkdir(parents=True, exist_ok=True)
        link.symlink_to(kept.resolve())
        os.environ["JETD_HOME"] = home
        with Client(wait_for_models=True, start_timeout=60) as client:
            try:
                client.status()
                subprocess.run([JETD, "start"], check=True, stdout=subprocess.DEVNULL)
                yield client
            finally:
                client.connection.launcher.stop(drain=True)


def run_peer(name: str, *arguments: str | Path, stdin: str = "") -> str:
    """What a script of scripts/peers prints, run in an environment of its own."""
    command = ["uv", "run", "--quiet", "--script", REPOSITORY / "scripts" / "peers" / f"{name}.py", *arguments]
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY), "ORT_DISABLE_TELEMETRY": "1"}
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, env=environment, check=True).stdout


def time_each[Input](call: Callable[[Input], object], inputs: Iterable[Input]) -> list[float]:
    """Milliseconds for each input."""
    times = []
    for one in inputs:
        started = time.perf_counter()
        call(one)
        times.append((time.perf_counter() - started) * 1000)
    return times


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def percentile(times: list[float], share: float) -> float:
    return sorted(times)[min(len(times) - 1, int(len(times) * share))]


def summary(times: list[float]) -> str:
    return f"p50 {statistics.median(times):.1f} ms, p99 {percentile(times, 0.99):.1f} ms (n={len(times)})"
