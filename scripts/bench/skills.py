"""Time 10,000 skills on disk: reading them, a full response after a restart, and how soon an edit shows in Route.

The first run spends minutes embedding them, and keeps the vectors.
"""

import re
import tempfile
import time
import uuid
from pathlib import Path

from jetd.client import Client
from jetd.hosts.discovery import load_discoveries
from jetd.skills.library import SkillLibrary
from scripts.harness import KEPT, create_argument_parser, start_benchmark_daemon, summary, time_each

SKILLS = 10_000
RESTARTS = 3
EDITS = 10


def write_skills(directory: Path, data: Path, count: int) -> None:
    """Write `count` copies of the public skills, each under its own name."""
    samples = [file.read_bytes() for file in sorted(data.glob("skills-wild/*/SKILL.md"))]
    for number in range(count):
        text = re.sub(rb"(?m)^name:.*", b"name: skill-%d" % number, samples[number % len(samples)], count=1)
        (directory / f"skill-{number}").mkdir(parents=True)
        (directory / f"skill-{number}/SKILL.md").write_bytes(text)


def load_library(directory: Path) -> None:
    library = SkillLibrary(load_discoveries)
    assert len(library.load_view("", "", (str(directory),), False).skills) == SKILLS
    library.close()


def wait_for_full_response(client: Client, directory: Path, description: str | None = None) -> None:
    """Call Route as a host does, without waiting for models, until the response is not degraded."""
    while True:
        response = client.route("Use /skill-7 here", skill_dirs=[str(directory)], wait_for_models=False)
        if response.status == "ok" and description in (None, response.skills["skill:skill-7"].description):
            return
        time.sleep(0.01)


def time_restart(client: Client, directory: Path) -> float:
    client.connection.launcher.stop(drain=True)
    return time_each(lambda _: wait_for_full_response(client, directory), [None])[0]


def time_edit(client: Client, directory: Path) -> float:
    # Text that no earlier run has cached, saved once the daemon is idle.
    description = f"Edit {uuid.uuid4()}"
    time.sleep(0.5)
    (directory / "skill-7/SKILL.md").write_text(description)
    return time_each(lambda _: wait_for_full_response(client, directory, description), [None])[0]


def main() -> None:
    data = create_argument_parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as name, start_benchmark_daemon(KEPT) as client:
        directory = Path(name)
        write_skills(directory, data, SKILLS)
        client.route("warm up", skill_dirs=[name], timeout=3600)
        print("Reading and watching them all:", summary(time_each(load_library, [directory] * RESTARTS)))
        print(
            "From a stopped daemon to a full response:",
            summary([time_restart(client, directory) for _ in range(RESTARTS)]),
        )
        print("From an edit to a full response with it:", summary([time_edit(client, directory) for _ in range(EDITS)]))


if __name__ == "__main__":
    main()
