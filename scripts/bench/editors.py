"""Time the prompt hook as a whole process, and count the tokens that 300 skills add to each real editor's request."""

import argparse
import json
import resource
import shlex
import statistics
import subprocess
import sys
import time

import psutil

from jetd.route.pool import estimate_tokens
from tests.support import synthetic_pool
from tests.support.editors import EDITORS, PROMPT
from tests.support.environment import IsolatedEnvironment, create_isolated_environment, write_skill

REPETITION_COUNT = 30


def time_process(command: list[str], environment: dict[str, str], payload: str = "") -> tuple[float, float, str]:
    """Return the wall-clock and CPU milliseconds of one run of `command`, and its output."""
    cpu_before, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    output = subprocess.check_output(command, input=payload, env=environment, text=True)
    wall_seconds = time.perf_counter() - started
    return wall_seconds * 1000, (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before) * 1000, output


def time_hook(home: IsolatedEnvironment) -> None:
    """Alternate the installed hook with `import grpc`. Each prompt starts a conversation and opens a skill."""
    for skill in synthetic_pool.skills():
        write_skill(home.user / ".claude/skills", *skill)
    home.run("install", "claude", "--yes").check_returncode()
    home.start().client.route(PROMPT, host="claude", cwd=str(home.user))
    settings = json.loads((home.user / ".claude/settings.json").read_text())
    command = shlex.split(settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"].partition(" || ")[0])
    daemon = psutil.Process(home.pid)
    daemon_cpu_before = sum(daemon.cpu_times()[:2])
    hook_runs, import_runs = [], []
    for session in range(REPETITION_COUNT):
        event = {"hook_event_name": "UserPromptSubmit", "session_id": str(session), "cwd": str(home.user)}
        hook_runs.append(time_process(command, home.environment, json.dumps({**event, "prompt": PROMPT})))
        assert synthetic_pool.LOGIN_SKILL[2] in hook_runs[-1][2]
        import_runs.append(time_process([sys.executable, "-I", "-c", "import grpc"], home.environment))
    for index, clock in enumerate(("wall clock", "process CPU")):
        hook_ms, import_ms = (statistics.median(run[index] for run in runs) for runs in (hook_runs, import_runs))
        print(f"{clock}: prompt hook {hook_ms:.1f} ms, import grpc {import_ms:.1f} ms, ratio {hook_ms / import_ms:.2f}")
    daemon_ms = (sum(daemon.cpu_times()[:2]) - daemon_cpu_before) * 1000 / REPETITION_COUNT
    print(f"daemon CPU: {daemon_ms:.1f} ms per prompt (n={REPETITION_COUNT})")


def count_tokens(home: IsolatedEnvironment, host: str) -> None:
    editor = EDITORS[host](home)
    bare = estimate_tokens(editor.run(PROMPT)[0].text)
    home.start()
    editor.add_skills()
    native = estimate_tokens(editor.run(PROMPT)[0].text)
    editor.install_jetd("--no-gateway")
    # Codex keeps its list until a hook has run.
    editor.run(PROMPT)
    routed = estimate_tokens(editor.run(PROMPT)[0].text)
    print(f"{host}: 300 skills add {native - bare:,} tokens; with jetd, {routed - bare:,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", nargs="+", default=[], choices=EDITORS, help="count these editors' tokens instead")
    hosts = parser.parse_args().tokens
    for host in hosts or [""]:
        with create_isolated_environment() as home:
            if host:
                count_tokens(home, host)
            else:
                time_hook(home)


if __name__ == "__main__":
    main()
