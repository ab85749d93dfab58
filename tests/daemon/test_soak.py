import random

import psutil
import pytest

from jetd.client import BadInput
from tests.support.examples import ATTACK, MANY_TOOLS, SKILLS

WORDS = [
    "backup",
    "harbour",
    "invoice",
    "login",
    "weather",
    "report",
    "query",
    "ferry",
    "budget",
    "release",
    "天气",
    "登录",
    "报告",
]
CALLS = 100_000


def mixed_call(client, number, generator):
    text = f"{' '.join(generator.choices(WORDS, k=5))} {number}"
    kind = generator.random()
    if kind < 0.002:
        pool = [*MANY_TOOLS[:20], {"name": f"tool_{number}", "description": text}]
        return client.route(text, pool=pool).status
    if kind < 0.7:
        return client.route(text, pool=MANY_TOOLS, skill_dirs=[SKILLS], session=str(number // 3)).status
    if kind < 0.8:
        return client.filter(text, [{"id": "a", "text": text}, {"id": "b", "text": ATTACK}]).status
    if kind < 0.95:
        return client.screen(json={"page": f"{text}. {ATTACK} {number}"}).status
    with pytest.raises(BadInput):
        client.route(text, threshold=2)
    return "ok"


@pytest.mark.soak
def test_memory_and_descriptors_stay_flat(start_daemon):
    home, generator = start_daemon(), random.Random(1)
    process = psutil.Process(home.pid)
    samples = []
    for number in range(1, CALLS + 1):
        assert mixed_call(home.client, number, generator) == "ok"
        if number % (CALLS // 10) == 0:
            samples.append((process.memory_info().rss // 2**20, process.num_fds()))
    print("MiB resident and descriptors, every 10,000 calls:", samples)
    # The bounded caches have the first half to fill in.
    (memory_before, descriptors_before), (memory, descriptors) = samples[4], samples[-1]
    assert memory < 1.05 * memory_before
    assert descriptors <= descriptors_before + 2
