# /// script
# requires-python = ">=3.11"
# dependencies = ["stackone-defender[onnx]==0.9.4", "tokenizers<1"]
# ///
"""Screen texts with StackOne Defender, for scripts/bench/screen.py: a JSON list of texts in, one of results out."""

import json
import sys
import time

from stackone_defender import create_prompt_defense


def main() -> None:
    # Without require_tier2, a model that fails to load would leave only Defender's patterns to compare with.
    defence = create_prompt_defense(block_high_risk=True, require_tier2=True)
    defence.warmup_tier2()
    results = []
    for text in json.load(sys.stdin):
        wall, cpu = time.perf_counter(), time.process_time()
        result = defence.defend_tool_result({"content": text}, "web_fetch")
        results.append(
            {
                "flagged": not result.allowed,
                "wall_ms": (time.perf_counter() - wall) * 1000,
                "cpu_ms": (time.process_time() - cpu) * 1000,
            }
        )
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main()
