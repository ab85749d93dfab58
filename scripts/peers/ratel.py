# /// script
# requires-python = ">=3.11"
# dependencies = ["ratel-ai==0.12.0", "huggingface-hub", "onnxruntime", "tokenizers<1"]
# ///
"""Rank the routing suites with Ratel, or time it, and print the results for scripts/bench/route.py.

Skills are registered as tools, so that one ranking covers a mixed pool. Ratel indexes no skill bodies.
Its own encoder is timed, but would take half an hour over the rankings, so for those it is given the same
model in full precision at a loopback endpoint.
"""

import argparse
import asyncio
import json
import statistics
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import onnxruntime
import ratel_ai
from huggingface_hub import hf_hub_download, snapshot_download
from tokenizers import Tokenizer

from scripts.suites.route import Row, Suite, read_suites, select_mixed_rows, select_one_sentence_tasks

MODES = ("bm25", "semantic", "hybrid")
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"


def serve_embeddings() -> dict[str, str]:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(512)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(ONNX_MODEL, "onnx/model.onnx"), options)

    @cache
    def embed(text: str) -> list[float]:
        ids = np.array([tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        total = session.run(None, feed)[0][0].sum(axis=0)
        return (total / np.linalg.norm(total)).tolist()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            data = [{"index": index, "embedding": embed(text)} for index, text in enumerate(texts)]
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data, "model": MODEL}).encode())

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return {"url": f"http://127.0.0.1:{server.server_port}/v1/embeddings", "model": MODEL}


def as_tools(rows: list[Row]) -> list[ratel_ai.ExecutableTool]:
    return [
        ratel_ai.ExecutableTool(
            id=row["id"],
            name=row["name"],
            description=row["description"],
            input_schema=row["schema"] or {},
            output_schema={},
            execute=print,
        )
        for row in rows
    ]


async def rank(suite: Suite, embedding: dict[str, str]) -> dict[str, dict[str, list[str]]]:
    """Each mode's first five for each sampled case, from a catalogue of that case's own pool."""
    rankings: dict[str, dict[str, list[str]]] = {mode: {} for mode in MODES}
    catalogues: dict[tuple[str, ...], ratel_ai.ToolCatalog] = {}
    for case in suite.sample():
        pool = tuple(case.get("pool", ()))
        if pool not in catalogues:
            catalogues[pool] = ratel_ai.ToolCatalog(method="hybrid", embedding=embedding)
            await catalogues[pool].register(as_tools(suite.pool_of(case)))
        for mode in MODES:
            hits = await catalogues[pool].search_async(case["task"], 5, method=mode)
            rankings[mode][case["id"]] = [hit.tool_id for hit in hits]
    return rankings


async def measure_speed(suites: dict[str, Suite]) -> dict[str, float]:
    embedding = {"local": snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])}
    tools = as_tools(select_mixed_rows(suites, "tool", 501))
    await ratel_ai.ToolCatalog(method="hybrid", embedding=embedding).register([tools.pop()])
    catalogue = ratel_ai.ToolCatalog(method="hybrid", embedding=embedding)
    started = time.perf_counter()
    await catalogue.register(tools)
    figures = {"index_s": time.perf_counter() - started}
    times = []
    for task in select_one_sentence_tasks(suites, 100):
        started = time.perf_counter()
        await catalogue.search_async(task, 5)
        times.append(time.perf_counter() - started)
    return figures | {"p50_ms": 1000 * statistics.median(times)}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("part", choices=("rankings", "speed"))
    arguments = parser.parse_args()
    suites = read_suites(arguments.data)
    if arguments.part == "speed":
        print(json.dumps(await measure_speed(suites)))
    else:
        embedding = serve_embeddings()
        print(json.dumps({name: await rank(suite, embedding) for name, suite in suites.items()}))


asyncio.run(main())
