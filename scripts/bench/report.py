"""Time `jetd report` on 1 GB of generated Claude Code transcripts, and measure its peak memory."""

import argparse
import json
import random
import resource
import time

from tests.support.environment import create_isolated_environment
from tests.support.transcripts import create_prompt, create_tool_call, write_transcript

_TURNS_PER_SESSION = 40
_CALLS_PER_TURN = 5
_SOURCE_LINE = '    total += item["price"] * quantity  # 计算总价\n'


def generate_records(generator):
    """Yield one session, whose records average about 1.5 KB."""
    for turn in range(_TURNS_PER_SESSION):
        yield create_prompt(f"Why is the total of order {generator.random()} wrong?")
        for _ in range(_CALLS_PER_TURN):
            result = _SOURCE_LINE * int(generator.expovariate(1 / 40))
            yield from create_tool_call("Read", {"file_path": "a.py"}, result, cache_read=1000 * turn, cache_write=500)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    target_bytes, generator = parser.parse_args().megabytes * 10**6, random.Random(0)
    with create_isolated_environment() as home:
        byte_count = session_count = 0
        while byte_count < target_bytes:
            session_count += 1
            byte_count += write_transcript(home.user, str(session_count), generate_records(generator)).stat().st_size
        home.start()
        start_time, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
        summary = json.loads(home.run("report", "--json").stdout)["hosts"]["claude"]
        seconds, after = time.monotonic() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert summary["requests"] == session_count * _TURNS_PER_SESSION * _CALLS_PER_TURN
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{byte_count / 10**6:,.0f} MB, {summary['requests']:,} requests, {summary['replay']['prompts']} replayed")
    print(f"{seconds:.1f} s, {cpu_seconds:.1f} CPU s, {after.ru_maxrss / 1024:.0f} MB at the peak, without the daemon")


if __name__ == "__main__":
    main()
