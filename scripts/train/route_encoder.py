"""Fine-tune the router's query encoder against the embedder's frozen capability vectors, in minutes on one core.

Capabilities are embedded once, so every step scores all of them as negatives and pays only for its prompts.
"""

import random
import time
from collections import Counter, defaultdict
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from jetd.scorers.onboard.bert import Bert
from jetd.scorers.onboard.catalog import EMBEDDER
from jetd.scorers.onboard.packing import save_model
from jetd.scorers.onboard.router.encoder import ENCODER_FILE
from scripts.harness import create_argument_parser
from scripts.suites.route import Row, read_suites
from scripts.train.embedder import HEAD_COUNT
from scripts.train.route_corpus import Corpus, build_training_corpus
from scripts.train.route_network import Network

FROZEN_LAYERS = 2
MAX_TOKENS = 64
SCALE = 18
# Every softmax has a class for "nothing fits" at this cosine, which makes cosines comparable between prompts.
NOTHING_COSINE = 0.28
MAX_DOCUMENTS_PER_SOURCE = {True: 110, False: 400}
# The share of prompts of each kind. A combined prompt joins several, and each of its clauses has its own label.
MIXTURE = {"skill": 56, "tool": 11, "everyday": 16, "nothing": 10, "combined": 7}
BATCH_SIZE = 32
JOINERS = (" ", ", and ", ", then ", ". Also ", "\n", ". After that, ")

# The tokens of each clause, with the indexes of the capabilities that it needs, then those that it must not match.
type Sample = tuple[list[tuple[list[int], list[int]]], list[int]]


def select_corpus(corpus: Corpus) -> tuple[list[Row], list[Row]]:
    """Return the capabilities that have prompts, a limited number from each source, and those prompts."""
    documents, prompts = corpus.documents, corpus.prompts
    prompt_counts = Counter(index for prompt in prompts for index in prompt["needed"] + prompt["not_needed"])
    source_counts: Counter[str] = Counter()
    indexes: dict[int, int] = {}
    for index, _ in prompt_counts.most_common():
        source_counts[source := documents[index]["source"]] += 1
        if source_counts[source] <= MAX_DOCUMENTS_PER_SOURCE[documents[index]["is_skill"]]:
            indexes[index] = len(indexes)
    selected = [
        prompt | {key: [indexes[index] for index in prompt[key]] for key in ("needed", "not_needed")}
        for prompt in prompts
        if all(index in indexes for index in prompt["needed"] + prompt["not_needed"])
    ]
    return [documents[index] for index in indexes], selected


def embed_documents(embedder: Bert, documents: list[Row]) -> np.ndarray:
    return np.vstack([embedder.embed([one["text"]], 160 if one["is_skill"] else 80) for one in documents])


def sample_prompts(prompts: list[Row], count: int, embedder: Bert) -> list[Sample]:
    """Return `count` samples. No prompt repeats before the others of its kind have been used."""
    generator, by_kind = random.Random(0), defaultdict(list)
    for prompt in prompts:
        by_kind[prompt["kind"]].append(prompt)
    short = [prompt for prompt in prompts if prompt["needed"] and len(prompt["text"]) < 90]
    queues = {kind: [] for kind in by_kind}
    samples: list[Sample] = []
    for kind in generator.choices(list(MIXTURE), list(MIXTURE.values()), k=count):
        if kind == "combined":
            parts = generator.sample(short, generator.choice((2, 2, 3)))
            texts = [part["text"].rstrip(".") + generator.choice(JOINERS) for part in parts[:-1]] + [parts[-1]["text"]]
            samples.append(([(embedder.tokenize(t, 24), p["needed"]) for t, p in zip(texts, parts, strict=True)], []))
            continue
        queues[kind] = queues[kind] or generator.sample(by_kind[kind], len(by_kind[kind]))
        prompt = queues[kind].pop()
        samples.append(([(embedder.tokenize(prompt["text"], MAX_TOKENS), prompt["needed"])], prompt["not_needed"]))
    return samples


def embed_samples(network: Network, samples: list[Sample]) -> tuple[Tensor, Tensor]:
    """Return the unit vectors of the samples, and those of the clauses of the combined ones."""
    rows = [list(chain.from_iterable(tokens for tokens, _ in clauses)) for clauses, _ in samples]
    states = network.run(rows)
    sums = []
    for row, (clauses, _) in enumerate(samples):
        ends = np.cumsum([1, *(len(tokens) for tokens, _ in clauses)])
        sums += [states[row, ends[index] : ends[index + 1]].sum(0) for index in range(len(clauses)) if len(clauses) > 1]
    return functional.normalize(states[:, 0]), functional.normalize(torch.stack(sums) if sums else states[:0, 0])


def compute_loss(network: Network, samples: list[Sample], documents: Tensor, means: dict[str, Tensor]) -> Tensor:
    wholes, clauses = embed_samples(network, samples)
    vectors = functional.normalize(torch.cat([wholes - means["query_mean"], clauses - means["clause_mean"]]))
    logits = SCALE * functional.pad(vectors @ documents.T, (0, 1), value=NOTHING_COSINE)
    labels = [(list(chain.from_iterable(needed for _, needed in parts)), not_needed) for parts, not_needed in samples]
    labels += [(needed, []) for parts, _ in samples if len(parts) > 1 for _, needed in parts]
    losses = []
    for row, (needed, not_needed) in zip(logits, labels, strict=True):
        # A near miss is labelled only against its own skill, so any other may fit it.
        row = row[[*not_needed, -1]] if not_needed and not needed else row
        losses.append(-row.log_softmax(0)[needed or [-1]].mean())
    return torch.stack(losses).sum()


def count_tokens(sample: Sample) -> int:
    return sum(len(tokens) for tokens, _ in sample[0])


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=22, help="the wall time over which the learning rate decays")
    arguments = parser.parse_args()
    documents, prompts = select_corpus(build_training_corpus(arguments.data, read_suites(arguments.data)))
    print(len(documents), Counter(prompt["kind"] for prompt in prompts), flush=True)
    embedder = Bert(EMBEDDER.bundled, pooling=EMBEDDER.pooling)
    vectors = torch.from_numpy(embed_documents(embedder, documents))
    network = Network()
    for name, tensor in network.weights.items():
        tensor.requires_grad_(name.startswith("encoder.") and int(name.split(".")[2]) >= FROZEN_LAYERS)
    samples = sample_prompts(prompts, 30_000, embedder)
    with torch.no_grad():
        wholes, _ = embed_samples(network, samples[:96])
        _, clauses = embed_samples(network, [sample for sample in samples if len(sample[0]) > 1][:32])
    # Unrelated texts have a cosine of about 0.5 until their mean is subtracted.
    means = {"document_mean": vectors.mean(0), "query_mean": wholes.mean(0), "clause_mean": clauses.mean(0)}
    centered = functional.normalize(vectors - means["document_mean"])
    trainable = [tensor for tensor in network.weights.values() if tensor.requires_grad]
    groups = [
        {"params": trainable},
        {"params": [means[name].requires_grad_() for name in ("query_mean", "clause_mean")]},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=0, fused=True)
    start_time, losses = time.monotonic(), []
    for step, start in enumerate(range(0, len(samples), BATCH_SIZE), 1):
        remaining = min(1 - (time.monotonic() - start_time) / (60 * arguments.minutes), 1 - start / len(samples))
        if remaining <= 0:
            break
        for group, rate in zip(optimizer.param_groups, (8e-5, 3e-4), strict=True):
            group["lr"] = rate * min(step / 12, remaining)
        # Prompts of similar length run together, to save padding.
        batch = sorted(samples[start : start + BATCH_SIZE], key=count_tokens)
        loss = sum(compute_loss(network, part, centered, means) for part in (batch[:14], batch[14:25], batch[25:]))
        (loss / BATCH_SIZE).backward()
        torch.nn.utils.clip_grad_norm_(trainable, 1)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item() / BATCH_SIZE)
        if step % 20 == 0:
            print(f"{time.strftime('%X')} step {step}, loss {np.mean(losses[-20:]):.2f}", flush=True)
    weights = {name: tensor.detach().numpy() for name, tensor in (network.weights | means).items()}
    save_model(ENCODER_FILE, weights, HEAD_COUNT, tokenizer=None)
    print(f"trained for {len(losses)} steps")


if __name__ == "__main__":
    main()
