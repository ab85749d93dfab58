"""Fine-tune the English cross-encoder on dialogue and notes, as a low-rank update of its published weights."""

import random
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from jetd.scorers.onboard.catalog import RERANKER
from scripts.harness import create_argument_parser
from scripts.suites.relevance import TRAINING_DIRECTORY, Case, read_cases, read_table, split_dialogue_cases
from scripts.train.embedder import HEAD_COUNT, download_file

_RANK = 16
_LAYER_COUNT = 6
_EPOCH_COUNT = 3
_LEARNING_RATE = 8e-4
_LISTS_PER_STEP = 8
_NEGATIVE_COUNT = 5
_WINDOW_TOKENS = 72
# Each list also competes with this logit, which keeps scores comparable between queries.
_NO_ANSWER_LOGIT = -3.0
_TEMPERATURE = 1.5
# The weight of the loss that holds the scores of ordinary prose at their published values.
_ANCHOR_WEIGHT = 0.15
_START_ID, _END_ID = 101, 102


class TrainingList(NamedTuple):
    query: str
    texts: list[str]
    # The index of the answer; len(texts) if there is none; None for an anchor.
    target: int | None


class CrossEncoder:
    def __init__(self) -> None:
        tensors = load_file(download_file(RERANKER, "model.safetensors"))
        self._weights = {name.removeprefix("bert."): tensor for name, tensor in tensors.items()}
        self._tokenizer = Tokenizer.from_file(str(download_file(RERANKER, "tokenizer.json"))).compile()
        # Each updated matrix gains `up @ down`.
        self.updates = {
            name.removesuffix(".weight"): (
                torch.zeros(len(tensor), _RANK, requires_grad=True),
                (torch.randn(_RANK, tensor.shape[1]) / tensor.shape[1] ** 0.5).requires_grad_(),
            )
            for name, tensor in self._weights.items()
            if name.startswith("encoder.") and tensor.ndim == 2
        }

    def _tokenize(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None).ids

    def compute_logits(self, query: str, texts: list[str], is_updated: bool = True) -> Tensor:
        def project(states: Tensor, name: str) -> Tensor:
            output = functional.linear(states, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])
            if is_updated and name in self.updates:
                up, down = self.updates[name]
                output = output + functional.dropout(states @ down.T, 0.1) @ up.T
            return output

        def normalize(states: Tensor, name: str) -> Tensor:
            gain, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
            return functional.layer_norm(states, states.shape[-1:], gain, bias, eps=1e-12)

        prefix = [_START_ID, *self._tokenize(query), _END_ID]
        rows = [torch.tensor([*prefix, *self._tokenize(text)[:_WINDOW_TOKENS], _END_ID]) for text in texts]
        ids = pad_sequence(rows, batch_first=True)
        positions = torch.arange(ids.shape[1])
        tables = {"word": ids, "position": positions, "token_type": (positions >= len(prefix)).long()}
        embedded = sum(self._weights[f"embeddings.{name}_embeddings.weight"][index] for name, index in tables.items())
        # Only attention sees the padding. Every other operation runs on the real tokens, concatenated.
        mask = ids > 0
        states = normalize(torch.as_tensor(embedded)[mask], "embeddings")
        for name in (f"encoder.layer.{layer}" for layer in range(_LAYER_COUNT)):
            projected = (project(states, f"{name}.attention.self.{part}") for part in ("query", "key", "value"))
            padded = (torch.zeros(*ids.shape, one.shape[1]).index_put((mask,), one) for one in projected)
            queries, keys, values = (torch.unflatten(one, 2, (HEAD_COUNT, -1)).transpose(1, 2) for one in padded)
            attended = functional.scaled_dot_product_attention(queries, keys, values, mask[:, None, None])
            update = project(attended.transpose(1, 2).flatten(2)[mask], f"{name}.attention.output.dense")
            states = normalize(states + update, f"{name}.attention.output")
            if name.endswith(str(_LAYER_COUNT - 1)):
                states = states[mask.sum(1).cumsum(0) - mask.sum(1)]
            hidden = functional.gelu(project(states, f"{name}.intermediate.dense"))
            states = normalize(states + project(hidden, f"{name}.output.dense"), f"{name}.output")
        return project(project(states, "pooler.dense").tanh(), "classifier")[:, 0]

    def compute_loss(self, item: TrainingList) -> Tensor:
        logits = self.compute_logits(item.query, item.texts)
        if item.target is None:
            with torch.no_grad():
                published = self.compute_logits(item.query, item.texts, is_updated=False)
            return _ANCHOR_WEIGHT * functional.mse_loss(logits, published)
        logits = functional.pad(logits, (0, 1), value=_NO_ANSWER_LOGIT)
        return functional.cross_entropy(logits / _TEMPERATURE, torch.tensor(item.target), label_smoothing=0.03)


def _restore_spacing(text: str) -> str:
    """Undo the tokenization of FriendsQA, which no user's text has."""
    return re.sub(r" (?=[.,!?]|n't|'(?:s|m|re|ve|ll|d)\b)", "", text)


def sample_lists(dialogues: list[Case], prose: list[Case], rng: random.Random) -> Iterator[TrainingList]:
    """Yield one epoch."""
    for case in dialogues:
        others = [text for id_, text in case.passages.items() if id_ not in case.needed]
        # Negatives come mostly from the top of the retrieval order, which is what the model reads.
        keys: Callable[[int], float] = lambda rank: (rank + 3) * rng.expovariate()  # noqa: E731
        count = _NEGATIVE_COUNT if case.needed else _NEGATIVE_COUNT // 2
        texts = [others[rank] for rank in sorted(range(len(others)), key=keys)[:count]]
        answers = [case.passages[rng.choice(sorted(case.needed))]] if case.needed else []
        yield TrainingList(_restore_spacing(case.query), [*map(_restore_spacing, [*texts, *answers])], len(texts))
    rows = read_table(TRAINING_DIRECTORY / "fine-tuning.tsv")
    for query, answer, distractor in rows * 2:
        others = [row[1] for row in rng.sample(rows, 3) if row[0] != query]
        yield TrainingList(query, [answer, distractor, *others], 0)
    for case in rng.sample(prose, len(dialogues) // 4):
        ids = [*case.needed, *rng.sample(list(case.passages)[:10], 1)]
        sentences = [re.split(r"(?<=\.) ", case.passages[id_]) for id_ in ids]
        yield TrainingList(case.query, [" ".join(one[rng.randrange(len(one)) :]) for one in sentences], None)


def main() -> None:
    data = create_argument_parser(__doc__).parse_args().data
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rng, model = random.Random(0), CrossEncoder()
    dialogues, _ = split_dialogue_cases(read_cases(data / "relevance" / "friendsqa-en"))
    prose = read_cases(data / "relevance" / "xquad-en")[:500]
    epochs = [list(sample_lists(dialogues, prose, rng)) for _ in range(_EPOCH_COUNT)]
    items = [item for epoch in epochs for item in rng.sample(epoch, len(epoch))]
    optimizer = torch.optim.AdamW([tensor for pair in model.updates.values() for tensor in pair], _LEARNING_RATE)
    step_count = len(items) // _LISTS_PER_STEP
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 20, 1 - step / step_count))
    losses = []
    for index, item in enumerate(items, 1):
        torch.autograd.backward(loss := model.compute_loss(item))
        losses.append(loss.item())
        if index % _LISTS_PER_STEP == 0:
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        if index % 200 == 0:
            print(f"{index} of {len(items)} lists: loss {np.mean(losses[-200:]):.3f}", flush=True)
    factors = {
        f"{name}.{part}": tensor.detach().half().numpy()
        for name, pair in model.updates.items()
        for part, tensor in zip(("up", "down"), pair, strict=True)
    }
    np.savez(RERANKER.weight_update, **factors)  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
