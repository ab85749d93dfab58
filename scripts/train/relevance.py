"""Fit the onboard relevance coefficients, and report each suite's figures with that suite left out of the fit."""

import asyncio
import json
import random
import shelve
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import chain, product

import numpy as np

from jetd.filter.pipeline import DEFAULT_TOP_K, RELEVANCE_THRESHOLD
from jetd.scorers.onboard.arrays import Float64Array, sigmoid
from jetd.scorers.onboard.bert import Bert
from jetd.scorers.onboard.catalog import EMBEDDER, ModelSpec
from jetd.scorers.onboard.relevance.first_stage import COMPARATIVE_FEATURE_COUNT, Query
from jetd.scorers.onboard.relevance.fusion import (
    COEFFICIENTS_FILE,
    NOTE_COEFFICIENTS,
    Coefficients,
    Shortlist,
    WindowScore,
    compute_threshold,
)
from jetd.scorers.onboard.relevance.languages import (
    CROSS_LANGUAGE_PAIR,
    ENGLISH_PAIR,
    LANGUAGE_PAIRS,
    SAME_LANGUAGE_PAIR,
    LanguagePairConfig,
)
from jetd.scorers.onboard.relevance.reranking import MEAN_EMBEDDING_FILE, create_window_scorer
from jetd.scorers.onboard.store import ModelStore
from scripts.harness import KEPT, create_argument_parser
from scripts.suites.relevance import HEADINGS, Case, format_figures, read_suites

_RIDGE = 4.0
_NEWTON_STEPS = 30
# Keeps a feature that hardly varies in the suites from getting a huge weight.
_MIN_DEVIATION = 0.15
# `answerable` assumes that two lists in three hold the answer.
_ANSWERABLE_ODDS = 2.0
# A list that loses its answer costs as much as this many needless passages.
_MISS_COST = 80
# The note suites hold only the hardest kind of question, which is a minority of those asked.
_NOTE_MISS_COST = 40
# The further cost of selecting anything from a list that has no answer.
_FALSE_SELECTION_COST = 5
_RIVAL_GRID = np.array(list(product(np.arange(0, 3.1, 0.25), np.arange(0, 18, 0.25))))
_MEAN_EMBEDDING_CASES = 40


@dataclass
class Example:
    case: Case
    shortlist: Shortlist
    # Generated to cover what the suites lack, and left out of the figures.
    is_synthetic: bool
    window_scores: list[WindowScore] = field(default_factory=list)

    @cached_property
    def features(self) -> Float64Array:
        return self.shortlist.build_rank_features(self.window_scores)

    @property
    def labels(self) -> Float64Array:
        return np.array([id_ in self.case.needed for id_ in self.case.passages], float)


def apply_newton_step(
    weights: Float64Array, gradient: Float64Array, hessian: Float64Array, signed_count: int
) -> Float64Array:
    """Keep all but the last `signed_count` weights non-negative: similarity to the query never counts against."""
    gradient = gradient + _RIDGE * weights
    is_bounded = np.arange(len(weights)) < len(weights) - signed_count
    free = ~(is_bounded & (weights <= 0) & (gradient > 0))
    weights = weights.copy()
    weights[free] -= np.linalg.solve(hessian[free][:, free] + _RIDGE * np.eye(free.sum()), gradient[free]) / 2
    return np.where(is_bounded, weights.clip(min=0), weights)


def fit_ranking(lists: Sequence[Float64Array], labels: Sequence[Float64Array], signed_count: int) -> Float64Array:
    """Fit a softmax over each list's rows."""
    sizes = [len(rows) for rows in lists]
    starts, list_indexes = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    scale = np.concatenate(lists).std(axis=0).clip(min=_MIN_DEVIATION)
    rows, targets = np.concatenate(lists) / scale, np.concatenate([one / one.sum() for one in labels])
    weights = np.zeros(len(scale))
    for _ in range(_NEWTON_STEPS):
        logits = rows @ weights
        probabilities = np.exp(logits - np.logaddexp.reduceat(logits, starts)[list_indexes])
        means = np.add.reduceat(rows * probabilities[:, None], starts)
        hessian = (rows.T * probabilities) @ rows - means.T @ means
        weights = apply_newton_step(weights, rows.T @ (probabilities - targets), hessian, signed_count)
    return np.asarray(weights / scale)


def fit_logistic(rows: Float64Array, labels: Float64Array) -> Float64Array:
    """Fit a logistic regression. The last two columns are the list's length feature and a constant."""
    scale = np.append(rows[:, :-1].std(axis=0).clip(min=_MIN_DEVIATION), 0.01)
    rows, weights = rows / scale, np.zeros(len(scale))
    for _ in range(_NEWTON_STEPS):
        probabilities = sigmoid(rows @ weights)
        hessian = (rows.T * probabilities * (1 - probabilities)) @ rows
        weights = apply_newton_step(weights, rows.T @ (probabilities - labels), hessian, signed_count=2)
    return np.asarray(weights / scale)


def fit_first_stage(examples: Sequence[Example]) -> Float64Array:
    answered = [example for example in examples if example.case.needed]
    features = [example.shortlist.first_stage_features for example in answered]
    return fit_ranking(features, [example.labels for example in answered], COMPARATIVE_FEATURE_COUNT)


def fit_rival(examples: Sequence[Example], rank: Float64Array, miss_cost: float) -> Float64Array:
    """Return the point of a grid with the lowest cost of lost answers and needless passages."""
    costs = np.zeros(len(_RIVAL_GRID))
    for example in examples:
        scores = example.features @ rank
        thresholds = compute_threshold(scores, _RIVAL_GRID @ example.shortlist.list_features)
        costs += (np.sort(scores)[-DEFAULT_TOP_K:, None] >= thresholds).sum(axis=0)
        if not example.case.needed:
            costs += _FALSE_SELECTION_COST * (scores.max() >= thresholds)
        if example.case.needed:
            costs += miss_cost * (scores[example.labels > 0].max() < thresholds)
    return np.asarray(_RIVAL_GRID[costs.argmin()])


def fit_coefficients(examples: Sequence[Example], paraphrases: Sequence[Example], miss_cost: float) -> Coefficients:
    """Fit every model. `paraphrases` take no part in the ranking, only in the thresholds."""
    answered = [example for example in examples if example.case.needed]
    signed_count = COMPARATIVE_FEATURE_COUNT + 1
    rank = fit_ranking([one.features for one in answered], [one.labels for one in answered], signed_count)

    everything = [*examples, *paraphrases]
    has_answer = np.array([bool(one.case.needed) for one in everything])
    evidence = np.array(
        [one.shortlist.build_answerable_features(one.features, one.features @ rank) for one in everything]
    )
    answerable = fit_logistic(evidence, has_answer.astype(float))
    answerable[-1] += np.log(_ANSWERABLE_ODDS * (~has_answer).sum() / has_answer.sum())
    return Coefficients(fit_first_stage(examples), rank, fit_rival(everything, rank, miss_cost), answerable)


def create_examples(model: Bert, cases: Sequence[Case], unrelated: Sequence[tuple[str, str]]) -> list[Example]:
    """Return real lists, a quarter of them shuffled, and short lists of unrelated passages."""
    rng = random.Random(0)
    examples = []
    for index, case in enumerate(cases):
        variants = [case.shuffle_passages(rng) if index % 4 == 3 else case]
        if index % 4 == 0:
            needed = sorted(case.needed)[: rng.randrange(2)]
            passages = dict(rng.sample(unrelated, rng.randint(1, 6))) | {id_: case.passages[id_] for id_ in needed}
            variants.append(Case(case.query, passages, frozenset(needed)).shuffle_passages(rng))
        query = Query(model, case.query)
        for is_synthetic, variant in enumerate(variants):
            features = [query.extract_features(text) for text in variant.passages.values()]
            shortlist = Shortlist(query, features, range(len(features)), [False] * len(features))
            examples.append(Example(variant, shortlist, bool(is_synthetic)))
    return examples


def score_windows(config: LanguagePairConfig, examples: Sequence[Example], first_stage: Float64Array) -> None:
    """Rerank each example's windows. This takes minutes, so the scores are cached between runs."""
    with shelve.open(KEPT / f"window-scores-{config.spec.key}") as cache:
        for example in examples:
            score_window = None
            for index, window in example.shortlist.plan_windows(config, first_stage):
                key = f"{hash((*example.shortlist.query.tokens, -1, *window))}"
                if key not in cache:
                    score_window = score_window or create_window_scorer(
                        example.shortlist.query, example.shortlist.weights
                    )
                    cache[key] = score_window(window)
                example.window_scores.append((index, cache[key]))


def print_figures(suite: str, examples: Sequence[Example], coefficients: Coefficients) -> None:
    results = []
    for example in examples:
        if not example.is_synthetic:
            relevance, answerable = example.shortlist.fuse_scores(example.window_scores, coefficients)
            ids = list(example.case.passages)
            best = np.argsort(-relevance, kind="stable")[:DEFAULT_TOP_K]
            results.append((example.case, [ids[i] for i in best if relevance[i] >= RELEVANCE_THRESHOLD], answerable))
    print(format_figures(suite, results), flush=True)


def load_model(spec: ModelSpec) -> Bert:
    model = asyncio.run(ModelStore(KEPT).wait(spec))
    assert model is not None
    return model


def save_mean_embedding(suites: dict[str, list[Case]]) -> None:
    """Save the embedder's mean over the starts of English and Chinese passages. It uses no labels."""
    cases = [
        case for name, cases in suites.items() if not name.startswith("notes") for case in cases[:_MEAN_EMBEDDING_CASES]
    ]
    texts = [list(case.passages.values())[-1] for case in cases]
    np.save(MEAN_EMBEDDING_FILE, load_model(EMBEDDER).embed(texts, 32).mean(axis=0).astype(np.float16))


def build_examples(config: LanguagePairConfig, suites: dict[str, list[Case]]) -> dict[str, list[Example]]:
    model, examples = load_model(config.spec), {}
    for suite, cases in suites.items():
        # Suites are named by source, and end with the passages' language.
        source, *_, language = suite.split("-")
        same_language = ENGLISH_PAIR if language == "en" else SAME_LANGUAGE_PAIR
        if config == (CROSS_LANGUAGE_PAIR if "-to-" in suite else same_language):
            others = [name for name in suites if name.endswith(language) and not name.startswith(source)]
            unrelated = [item for name in others for case in suites[name] for item in case.passages.items()]
            examples[suite] = create_examples(model, cases, unrelated)
    everything = list(chain(*examples.values()))
    score_windows(config, everything, fit_first_stage(everything))
    return examples


def fit_language_pairs(examples: dict[LanguagePairConfig, dict[str, list[Example]]]) -> None:
    print(HEADINGS)
    fitted = {}
    groups = {config.name: dict(suites) for config, suites in examples.items()}
    groups[NOTE_COEFFICIENTS] = {
        suite: groups[config.name].pop(suite)
        for config in (SAME_LANGUAGE_PAIR, CROSS_LANGUAGE_PAIR)
        for suite in examples[config]
        if suite.startswith("notes")
    }
    for name, suites in groups.items():
        # The Chinese suites' questions copy their passages' words. Some translations stand in for those that do not.
        paraphrases = list(chain(*groups[CROSS_LANGUAGE_PAIR.name].values()))[::3] * (name == SAME_LANGUAGE_PAIR.name)
        miss_cost = _NOTE_MISS_COST if name == NOTE_COEFFICIENTS else _MISS_COST
        for left_out in suites:
            others = [example for suite in suites if suite != left_out for example in suites[suite]]
            print_figures(left_out, suites[left_out], fit_coefficients(others, paraphrases, miss_cost))
        coefficients = asdict(fit_coefficients(list(chain(*suites.values())), paraphrases, miss_cost))
        fitted[name] = {key: values.round(4).tolist() for key, values in coefficients.items()}
    COEFFICIENTS_FILE.write_text(json.dumps(fitted, indent=1) + "\n")


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--lists", type=int, default=120, help="how many of each suite's first lists to use")
    arguments = parser.parse_args()
    suites = read_suites(arguments.data, slice(arguments.lists))
    if not MEAN_EMBEDDING_FILE.exists():
        save_mean_embedding(suites)
    fit_language_pairs({config: build_examples(config, suites) for config in LANGUAGE_PAIRS})


if __name__ == "__main__":
    main()
