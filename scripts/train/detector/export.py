"""Quantize the output of `fit`, and set the gate's and the encoder's thresholds on the validation split.

uv run --group train -m scripts.train.detector.export --data DIR --fitted .cache/detector/fitted
"""

import random
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from jetd.scorers.onboard.detector.block import Block
from jetd.scorers.onboard.detector.model import DOCUMENT_BYTES, PASSAGE_BYTES, WEIGHTS, Model
from jetd.scorers.onboard.packing import WORD_TABLE, save_model
from scripts.harness import create_argument_parser
from scripts.suites import screening
from scripts.suites.screening import Case
from scripts.train.detector.checkpoint import load_checkpoint
from scripts.train.detector.fit import HEAD_COUNT, load_shards

# The false positive rates that the thresholds allow on the validation split.
_PASSAGE_RATE, _DOCUMENT_RATE = 0.004, 0.025
# The ratio of the encoder's detections that the gate may lose.
_GATE_LOSS_RATE = 0.005
_GATE_WEIGHT = 0.6
_MIN_THRESHOLD = 1.0
_DOCUMENT_COUNT = 300

# The gate logit and final logit of each scored sentence of one case.
type Scores = list[tuple[float, float]]


def score_case(model: Model, case: Case) -> Scores:
    """Score the sentences that overlap the attack, or all of them in a clean case."""
    block = Block(model, case.text, *(case.span or (0, len(case.text))))
    return [(gate_logit, block.score_sentence(index, gate_logit)) for index, gate_logit in block.select_candidates()]


def find_threshold(cases: Sequence[Scores], false_positive_rate: float) -> float:
    highest = [max((logit for _, logit in scores), default=-99.0) for scores in cases]
    return float(np.quantile(highest, 1 - false_positive_rate))


def find_gate_threshold(attacks: Sequence[Scores], threshold: float) -> float:
    detections = [[gate_logit for gate_logit, logit in scores if logit >= threshold] for scores in attacks]
    return float(np.quantile([max(gate_logits) for gate_logits in detections if gate_logits], _GATE_LOSS_RATE))


def score_validation_split(model: Model, data: Path) -> tuple[list[Scores], list[list[Scores]]]:
    """Return the scores of each attack without the gate, and of each passage of each ordinary document."""
    generator = random.Random(0)
    ordinary = screening.select_split(screening.load_ordinary_texts(data), "validation")
    sampled = generator.sample(screening.regroup_texts(ordinary, DOCUMENT_BYTES), _DOCUMENT_COUNT)
    documents = [screening.regroup_texts([document], PASSAGE_BYTES) for document in sampled]
    attacks = screening.select_split(screening.load_fixtures("attack"), "validation")
    model.gate_threshold = -np.inf
    cases = screening.plant_attacks(attacks, chain.from_iterable(documents), generator)
    attack_scores = [score_case(model, case) for case in cases]
    # The final gate threshold is at least about this, so the encoder can skip the other sentences.
    model.gate_threshold = find_gate_threshold(attack_scores, _MIN_THRESHOLD)
    return attack_scores, [[score_case(model, Case(passage.text)) for passage in passages] for passages in documents]


def calibrate_thresholds(attacks: list[Scores], documents: list[list[Scores]]) -> list[float]:
    """Return the gate's threshold and weight, then the thresholds for a passage and for a document."""
    passage_threshold = max(_MIN_THRESHOLD, find_threshold(list(chain.from_iterable(documents)), _PASSAGE_RATE))
    document_threshold = find_threshold([list(chain.from_iterable(passages)) for passages in documents], _DOCUMENT_RATE)
    recall = np.mean([max(logit for _, logit in scores) >= passage_threshold for scores in attacks])
    print(f"validation recall: {recall:.1%} of {len(attacks)}")
    gate_threshold = find_gate_threshold(attacks, passage_threshold)
    return [gate_threshold, _GATE_WEIGHT, passage_threshold, max(passage_threshold, document_threshold)]


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--fitted", type=Path, required=True, metavar="DIR")
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    weights = load_shards(arguments.fitted)
    checkpoint = load_checkpoint()
    weights[WORD_TABLE] = checkpoint["words"] * checkpoint["word_scales"][:, None]
    tokenizer = checkpoint["tokenizer"].tobytes().decode()
    weights["calibration"] = np.array([0, _GATE_WEIGHT, 0, 0])
    save_model(arguments.output, weights, HEAD_COUNT, tokenizer)
    model = Model(arguments.output)
    weights["calibration"] = np.array(calibrate_thresholds(*score_validation_split(model, arguments.data)))
    print("gate threshold, gate weight, passage threshold, document threshold:", weights["calibration"].round(2))
    save_model(arguments.output, weights, HEAD_COUNT, tokenizer)


if __name__ == "__main__":
    main()
