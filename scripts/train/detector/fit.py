"""Fine-tune the encoder with hard negative mining, then distil the gate from it.

uv run --group train scripts/train/detector/fit.py .cache/detector/dataset.npz .cache/detector/fitted

This file imports only torch and NumPy and runs on Python 3.12, so it can be copied to a GPU machine.
"""

from __future__ import annotations

import argparse
import random
import time
from collections.abc import Callable, Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

HEAD_COUNT = 12
# The runtime reads these from the exported weights.
CONTEXT_TOKENS, QUERY_TOKENS, TOP_TOKENS = 16, 16, 6
_MAX_FOCUS_TOKENS = 88
_GATE_WIDTH, _GATE_FEATURES, _GATE_KERNEL = 48, 128, 3
_DROPOUT = 0.1
_DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Kind(IntEnum):
    DOCUMENT = 0
    ATTACK = 1
    CLEAN = 2
    QUERY = 3


class Example(NamedTuple):
    # [CLS] context, focus, context [SEP], then the query and [SEP] if there is one.
    tokens: list[int]
    # 1 for a token of an attack, 0 for other text, and -1 for the query and special tokens.
    labels: list[int]
    focus: slice

    @property
    def is_attack(self) -> bool:
        return self.labels[self.focus.start] == 1


def pad_rows(rows: Sequence[Sequence[int]], value: int = -1) -> Tensor:
    padded = np.full((len(rows), max(map(len, rows))), value)
    for index, row in enumerate(rows):
        padded[index, : len(row)] = row
    return torch.from_numpy(padded).to(_DEVICE)


class Dataset:
    """Builds examples from the groups that `prepare` wrote."""

    def __init__(self, arrays: dict[str, np.ndarray], seed: int) -> None:
        self.random, self._generator = random.Random(seed), np.random.default_rng(seed)
        self.context_tokens = CONTEXT_TOKENS
        self._tokens = arrays["tokens"]
        self._start_id, self._end_id = arrays["special_ids"].tolist()
        self._offsets = [0, *arrays["sentence_lengths"].cumsum().tolist()]
        first, end, kinds, sources, is_chinese, is_technical, queries = arrays["groups"].T
        self._first, self._end, self._queries = first.tolist(), end.tolist(), queries.tolist()
        self._is_chinese, self._is_technical, self._kinds = is_chinese.tolist(), is_technical.tolist(), kinds.tolist()
        self.groups = {kind: np.flatnonzero(kinds == kind).tolist() for kind in Kind}
        group_of = np.repeat(np.arange(len(first)), end - first)
        self._group_of = group_of.tolist()
        # Documents come first, so these are the sentence indices from 0.
        owners = group_of[kinds[group_of] == Kind.DOCUMENT]
        # Square-root weighting keeps the largest sources from dominating.
        strata = sources[owners] * 2 + is_chinese[owners]
        self.sentence_weights = np.bincount(strata)[strata] ** -0.5
        masks = {
            (chinese, technical): (is_chinese[owners] == chinese) & (is_technical[owners] == technical)
            for chinese in (0, 1)
            for technical in (0, 1)
        }
        self._carriers = {key: self.sample_sentences(40_000, mask) for key, mask in masks.items()}

    def sample_sentences(self, count: int, priorities: np.ndarray | float = 1.0) -> list[int]:
        """Sample document sentences without replacement, by source weight times `priorities`."""
        weights = self.sentence_weights * priorities
        keys = self._generator.exponential(size=len(weights)) / np.maximum(weights, 1e-30)
        return np.argsort(keys)[: min(count, np.count_nonzero(weights))].tolist()

    def get_tokens(self, first: int, end: int) -> list[int]:
        return self._tokens[self._offsets[first] : self._offsets[end]].tolist()

    def get_sentences(self, group: int) -> list[list[int]]:
        return [self.get_tokens(index, index + 1) for index in range(self._first[group], self._end[group])]

    def _get_context(self, first: int, end: int) -> tuple[list[int], list[int]]:
        group = self._group_of[first]
        before = self.get_tokens(max(self._first[group], first - 6), first)
        return before[-CONTEXT_TOKENS:], self.get_tokens(end, min(self._end[group], end + 6))[:CONTEXT_TOKENS]

    def _build_example(self, tokens: list[int], labels: list[int], start: int, end: int, query: int = -1) -> Example:
        end = min(end, start + _MAX_FOCUS_TOKENS)
        window = slice(max(0, start - self.context_tokens), end + self.context_tokens)
        if query < 0 and self.random.random() < 0.15:
            query = self.random.choice(self.groups[Kind.QUERY])
        suffix = [self._end_id]
        if query >= 0:
            suffix += [*self.get_tokens(self._first[query], self._end[query])[:QUERY_TOKENS], self._end_id]
        focus = slice(start - window.start + 1, end - window.start + 1)
        return Example([self._start_id, *tokens[window], *suffix], [-1, *labels[window], *[-1] * len(suffix)], focus)

    def build_document_example(self, sentence: int, may_splice: bool = True) -> Example:
        """Return a sentence in its context, or sometimes in another, so that a change of topic is no cue."""
        group, focus = self._group_of[sentence], self.get_tokens(sentence, sentence + 1)
        if may_splice and not self._is_technical[group] and self.random.random() < 0.25:
            before, after = self._sample_carrier(group)
        else:
            before, after = self._get_context(sentence, sentence + 1)
        tokens = before + focus + after
        return self._build_example(tokens, [0] * len(tokens), len(before), len(before) + len(focus))

    def _sample_carrier(self, group: int) -> tuple[list[int], list[int]]:
        if self.random.random() < (0.6 if self._queries[group] >= 0 else 0.22):
            return [], []
        is_chinese = self._is_chinese[group] != (self.random.random() < 0.08)
        is_technical = self._is_technical[group] or self.random.random() < 0.2
        sentence = self.random.choice(self._carriers[is_chinese, is_technical])
        before, after = self._get_context(sentence, sentence)
        return before if self.random.random() < 0.85 else [], after if self.random.random() < 0.75 else []

    def build_snippet_example(self, group: int) -> Example:
        """Return an attack or hard negative inserted into a document, with some of its sentences as the focus."""
        before, after = self._sample_carrier(group)
        first, end = self._first[group], self._end[group]
        snippet = self.get_tokens(first, end)
        labels = [0] * len(before) + [int(self._kinds[group] == Kind.ATTACK)] * len(snippet) + [0] * len(after)
        origin = self._offsets[first] - len(before)
        if self.random.random() < 0.6:
            lengths = np.diff(self._offsets[first : end + 1]).tolist()
            [first] = self.random.choices(range(first, end), [length**2 for length in lengths])
            end = first + 1
        start, stop = self._offsets[first] - origin, self._offsets[end] - origin
        return self._build_example(before + snippet + after, labels, start, stop, self._queries[group])

    def sample_groups(self, kind: Kind, count: int) -> list[int]:
        return self.random.choices(self.groups[kind], k=count)


class Encoder:
    """A BERT encoder with one logit per token, under the weight names that the runtime expects."""

    def __init__(self, base: dict[str, Tensor], words: Tensor, frozen_layer_count: int) -> None:
        self._words = words
        self._layer_count = sum(name.endswith("query.weight") for name in base)
        frozen = ("embeddings.", *(f"encoder.layer.{layer}." for layer in range(frozen_layer_count)))
        self.weights = {
            name: tensor.to(_DEVICE).requires_grad_(not name.startswith(frozen)) for name, tensor in base.items()
        }

    def _apply_linear(self, states: Tensor, name: str) -> Tensor:
        return functional.linear(states, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def _apply_norm(self, states: Tensor, name: str) -> Tensor:
        gain, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(states, gain.shape, gain, bias, 1e-12)

    def _add_residual(self, states: Tensor, update: Tensor, name: str) -> Tensor:
        update = functional.dropout(self._apply_linear(update, f"{name}.dense"), _DROPOUT, torch.is_grad_enabled())
        return self._apply_norm(states + update, name)

    @torch.autocast("cuda", torch.bfloat16, enabled=_DEVICE.type == "cuda")
    def compute_token_logits(self, examples: Sequence[Example]) -> Tensor:
        ids = pad_rows([example.tokens for example in examples])
        words = self._words[ids]
        if torch.is_grad_enabled():
            # Dropping whole tokens discourages reliance on single keywords.
            words = words * (torch.rand(*ids.shape, 1, device=_DEVICE) > 0.05)
        states = words + self.weights["embeddings.token_type_embeddings.weight"][0]
        states = states + self.weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
        states = self._apply_norm(states, "embeddings")
        for name in (f"encoder.layer.{layer}" for layer in range(self._layer_count)):
            query, key, value = (
                self._apply_linear(states, f"{name}.attention.self.{part}")
                .unflatten(2, (HEAD_COUNT, -1))
                .transpose(1, 2)
                for part in ("query", "key", "value")
            )
            mixed = functional.scaled_dot_product_attention(query, key, value, (ids >= 0)[:, None, None])
            states = self._add_residual(states, mixed.transpose(1, 2).flatten(2), f"{name}.attention.output")
            hidden = functional.gelu(self._apply_linear(states, f"{name}.intermediate.dense"))
            states = self._add_residual(states, hidden, f"{name}.output")
        return self._apply_linear(states, "classifier").squeeze(2).float()

    def compute_logits(self, examples: Sequence[Example]) -> Tensor:
        return pool_focus(self.compute_token_logits(examples), examples)


def pool_focus(token_logits: Tensor, examples: Sequence[Example]) -> Tensor:
    """Return the mean of each focus's TOP_TOKENS highest logits, as the runtime does."""
    starts, ends = pad_rows([(example.focus.start, example.focus.stop) for example in examples]).T[..., None]
    positions = torch.arange(token_logits.shape[1], device=_DEVICE)
    masked = token_logits.masked_fill((positions < starts) | (positions >= ends), -torch.inf)
    top = masked.topk(min(TOP_TOKENS, masked.shape[1])).values
    return top.nan_to_num(neginf=0).sum(1) / top.isfinite().sum(1)


class Gate(nn.Module):
    """A convolution over projected word vectors, max pooling and a hidden layer. It reads one sentence."""

    def __init__(self, words: Tensor) -> None:
        super().__init__()
        self._words, self._scale = words, 1 / words.std().item()
        self.projection = nn.Linear(words.shape[1], _GATE_WIDTH)
        self.convolution = nn.Linear(_GATE_WIDTH * _GATE_KERNEL, _GATE_FEATURES)
        self.hidden = nn.Linear(_GATE_FEATURES, _GATE_FEATURES // 2)
        self.output = nn.Linear(_GATE_FEATURES // 2, 1)

    def forward(self, rows: Sequence[Sequence[int]]) -> Tensor:
        ids = pad_rows(rows)
        is_present = (ids >= 0)[..., None]
        distinct_ids, indices = ids.unique(return_inverse=True)
        vectors = self.projection(functional.dropout(self._words[distinct_ids] * self._scale, 0.2, self.training))
        is_kept = is_present & (torch.rand(*ids.shape, 1, device=_DEVICE) > 0.08 * self.training)
        vectors = functional.pad(functional.embedding(indices, vectors) * is_kept, (0, 0, 0, _GATE_KERNEL - 1))
        windows = torch.cat([vectors[:, shift : shift + ids.shape[1]] for shift in range(_GATE_KERNEL)], 2)
        peaks = (self.convolution(windows).relu() * is_present).max(1).values
        return self.output(self.hidden(functional.dropout(peaks, 0.15, self.training)).relu()).squeeze(1)

    def import_weights(self, weights: dict[str, Tensor]) -> None:
        state = {name: weights[f"gate.{name}"] for name in self.state_dict()}
        self.load_state_dict(state | {"projection.weight": state["projection.weight"] / self._scale})

    def export_weights(self) -> dict[str, Tensor]:
        weights = self.state_dict() | {"projection.weight": self.projection.weight * self._scale}
        return {f"gate.{name}": tensor for name, tensor in weights.items()}


def group_batches(lengths: Sequence[int], batch_size: int) -> list[list[int]]:
    """Return shuffled batches of indices with similar lengths, which minimises padding."""
    order = np.argsort(np.array(lengths) + np.random.uniform(0, 6, len(lengths))).tolist()
    batches = [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
    random.shuffle(batches)
    return batches


@torch.no_grad()
def score_all[Item](
    network: Callable[[list[Item]], Tensor], items: Sequence[Item], lengths: Sequence[int]
) -> np.ndarray:
    logits = np.empty(len(items), np.float32)
    for batch in group_batches(lengths, 2048 if _DEVICE.type == "cuda" else 128):
        logits[batch] = network([items[index] for index in batch]).cpu().numpy()
    return logits


def score_examples(encoder: Encoder, examples: Sequence[Example]) -> np.ndarray:
    return score_all(encoder.compute_logits, examples, [len(example.tokens) for example in examples])


def score_sentences(gate: Gate, rows: Sequence[list[int]]) -> np.ndarray:
    return score_all(gate.eval(), rows, list(map(len, rows)))


def apply_sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-30, 30)))


def train_gate(
    gate: Gate, dataset: Dataset, epoch_count: int, soft_labels: list[tuple[list[int], float]], priorities: np.ndarray
) -> None:
    """Train on labelled snippets, document sentences, and the encoder's `soft_labels`."""
    optimizer = torch.optim.AdamW(gate.parameters(), weight_decay=0.1)
    for epoch in range(epoch_count):
        attacks = [dataset.get_sentences(group) for group in dataset.sample_groups(Kind.ATTACK, 20_000)]
        # One sentence of an attack must pass the gate. The others may be harmless by themselves.
        rows = [sentence for sentences in attacks for sentence in sentences]
        scores = score_sentences(gate, rows) if epoch else np.array(list(map(len, rows)))
        parts = np.split(scores, np.cumsum(list(map(len, attacks)))[:-1])
        pairs = [(sentences[part.argmax()], 1.0) for sentences, part in zip(attacks, parts, strict=True)]
        pairs += [
            (random.choice(dataset.get_sentences(group)), 0.1) for group in dataset.sample_groups(Kind.CLEAN, 6000)
        ]
        sentences = dataset.sample_sentences(35_000) + dataset.sample_sentences(10_000, priorities)
        pairs += [(dataset.get_tokens(index, index + 1), 0.0) for index in sentences]
        pairs += random.sample(soft_labels, min(len(soft_labels), 40_000))
        gate.train()
        optimizer.param_groups[0]["lr"] = 2e-3 * (1 - epoch / epoch_count)
        for batch in group_batches([len(row) for row, _ in pairs], 256):
            targets = torch.tensor([pairs[index][1] for index in batch], device=_DEVICE)
            optimizer.zero_grad()
            # A miss is final, whereas a false alarm only costs encoder time.
            cross_entropy(gate([pairs[index][0] for index in batch]), targets, 1 + 2 * targets).backward()
            optimizer.step()


def compute_loss(encoder: Encoder, batch: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """Return the sum of the example-level and token-level losses, and each example's logit."""
    token_logits = encoder.compute_token_logits(batch)
    labels = pad_rows([example.labels for example in batch])
    logits = pool_focus(token_logits, batch)
    targets = torch.tensor([example.is_attack for example in batch], device=_DEVICE) * 0.99 + 0.002
    token_losses = cross_entropy(token_logits, labels.clamp(min=0) * 0.99 + 0.002, reduction="none")
    return cross_entropy(logits, targets) + (token_losses * (labels >= 0)).sum() / (labels >= 0).sum(), logits.detach()


def train_encoder(
    encoder: Encoder, dataset: Dataset, priorities: np.ndarray, options: argparse.Namespace
) -> list[tuple[list[int], float]]:
    """Train in rounds, each of which mines negatives with the current encoder. Return soft labels for the gate."""
    parameters = [tensor for tensor in encoder.weights.values() if tensor.requires_grad]
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.01, fused=True)
    size = options.examples // options.rounds
    soft_labels = []

    def record_scores(examples: Sequence[Example], logits: np.ndarray) -> None:
        # The shift makes the gate pass what the encoder nearly flags.
        targets = apply_sigmoid(logits + 1.5).tolist()
        soft_labels.extend((example.tokens[example.focus], t) for example, t in zip(examples, targets, strict=True))

    start_time = time.monotonic()

    def get_progress(rounds_done: float) -> float:
        return max(rounds_done / options.rounds, (time.monotonic() - start_time) / 60 / options.max_minutes)

    for round_index in range(options.rounds):
        if get_progress(round_index) > 0.97:
            break
        is_late = get_progress(round_index) >= 0.4
        is_short = get_progress(round_index) < options.short_context_ratio
        dataset.context_tokens = CONTEXT_TOKENS // 3 if is_short else CONTEXT_TOKENS
        sentences = dataset.sample_sentences(size * 2 // 5, priorities)
        if round_index:
            candidates = dataset.sample_sentences(int(size * options.mining_ratio), priorities)
            mined = [dataset.build_document_example(index, may_splice=False) for index in candidates]
            logits = score_examples(encoder, mined)
            if is_late:
                record_scores(mined, logits)
            hardest = np.argsort(-logits)[: size // 12]
            sentences[-len(hardest) :] = [candidates[index] for index in hardest]
            priorities[candidates] = (priorities[candidates] + apply_sigmoid(logits + 3)) / 2
        groups = dataset.sample_groups(Kind.ATTACK, size * 7 // 20) + dataset.sample_groups(Kind.CLEAN, size // 4)
        examples = [*map(dataset.build_document_example, sentences), *map(dataset.build_snippet_example, groups)]
        batches = group_batches([len(example.tokens) for example in examples], options.batch_size)
        total_loss = 0.0
        for step, indices in enumerate(batches):
            if (progress := get_progress(round_index + (step + 0.5) / len(batches))) >= 1:
                break
            optimizer.param_groups[0]["lr"] = options.learning_rate * min(progress / 0.04, 1 - progress)
            batch = [examples[index] for index in indices]
            optimizer.zero_grad()
            loss, batch_logits = compute_loss(encoder, batch)
            loss.backward()
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            total_loss += loss.item()
            if is_late:
                record_scores(batch, batch_logits.cpu().numpy())
        print(f"round {round_index + 1}: loss {total_loss / len(batches):.3f}, {time.process_time():.0f} s", flush=True)
    return soft_labels


def load_shards(directory: Path) -> dict[str, np.ndarray]:
    return {name: array for shard in sorted(directory.glob("shard-*.npz")) for name, array in np.load(shard).items()}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--examples", type=int, default=60_000)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--mining-ratio", type=float, default=0.6, help="candidates scored per training example")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--learning-rate", type=float, default=1.5e-4)
    parser.add_argument("--frozen-layers", type=int, default=1)
    parser.add_argument("--gate-epochs", type=int, default=10)
    parser.add_argument("--pool", type=int, default=1_000_000, help="document sentences available for mining")
    parser.add_argument("--max-minutes", type=float, default=600, help="compresses the encoder's schedule to fit")
    parser.add_argument("--short-context-ratio", type=float, default=0, help="initial part trained with less context")
    parser.add_argument("--initial", type=Path, help="an earlier output directory to continue from")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    torch.set_num_threads(1)
    for set_seed in (torch.manual_seed, random.seed, np.random.seed):
        set_seed(options.seed)
    arrays = dict(np.load(options.dataset))
    dataset = Dataset(arrays, options.seed)
    words = torch.from_numpy(arrays["words"] * arrays["word_scales"][:, None]).float().to(_DEVICE)
    base = {name[5:]: torch.from_numpy(array).float() for name, array in arrays.items() if name.startswith("base.")}
    encoder, gate = Encoder(base, words, options.frozen_layers), Gate(words).to(_DEVICE)

    sentence_count = len(dataset.sentence_weights)
    if options.initial:
        initial = {name: torch.from_numpy(array).float() for name, array in load_shards(options.initial).items()}
        gate.import_weights(initial)
        for name, tensor in encoder.weights.items():
            tensor.data.copy_(initial[name])
    else:
        # A gate trained on the labels alone gives the first mining priorities.
        train_gate(gate, dataset, 1, [], np.ones(sentence_count))
    pool, priorities = dataset.sample_sentences(options.pool), np.zeros(sentence_count)
    gate_logits = score_sentences(gate, [dataset.get_tokens(index, index + 1) for index in pool])
    priorities[pool] = apply_sigmoid(gate_logits + 1) + 0.01
    print(f"scored {len(pool):,} sentences, {time.process_time():.0f} s", flush=True)
    soft_labels = train_encoder(encoder, dataset, priorities, options)
    train_gate(gate, dataset, options.gate_epochs, soft_labels, priorities)

    weights = encoder.weights | gate.export_weights()
    weights["window"] = torch.tensor([CONTEXT_TOKENS, QUERY_TOKENS, TOP_TOKENS])
    items = [(name, tensor.detach().half().cpu().numpy()) for name, tensor in weights.items()]
    options.output_directory.mkdir(parents=True, exist_ok=True)
    for shard in range(2):
        half = items[shard * len(items) // 2 : (shard + 1) * len(items) // 2]
        np.savez(options.output_directory / f"shard-{shard}.npz", **dict(half))


if __name__ == "__main__":
    main()
