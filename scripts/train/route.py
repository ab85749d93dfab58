"""Fit the router's verifier on prompts that the encoder never saw, and print how well it fits them."""

import copy
import json
from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from sklearn.linear_model import LogisticRegression

from jetd.route import thresholds
from jetd.scorers.onboard.arrays import Float64Array
from jetd.scorers.onboard.router.features import COSINE
from jetd.scorers.onboard.router.verifier import WEIGHTS_FILE, Verifier
from scripts.harness import create_argument_parser
from scripts.suites.route import Suite, read_suites
from scripts.suites.route_prompts import read_prompts, read_table
from scripts.suites.route_splits import TRAINING, select_skill_split
from scripts.train.route_corpus import select_tool_training
from scripts.train.route_examples import (
    Example,
    build_skill_examples,
    build_tool_examples,
    embed_task,
    read_unneeding_prompts,
    read_unseen_unneeding_cases,
)

Weights = dict[str, Float64Array]
HIDDEN_UNITS = 12
L2_PENALTY = 6.0
# Opening a near miss, or anything for a prompt that needs nothing, is worse than an ordinary wrong guess.
NEAR_MISS_WEIGHT = 2.0
# A needless tool costs only its schema, and a missing one costs a request.
NOTHING_WEIGHTS = {"skill": 2.5, "tool": 1.0}


def fit_intent(positives: list[str], negatives: list[str], alpha: float = 0.3) -> Float64Array:
    vectors = [embed_task(text).vectors[0] for text in (*positives, *negatives)]
    labels = [True] * len(positives) + [False] * len(negatives)
    model = LogisticRegression(alpha=alpha, class_weight="balanced").fit(vectors, labels)
    return np.append(model.coef_, model.intercept_)


def fit_intents(suites: dict[str, Suite]) -> Weights:
    def sample_tasks(suite: Suite, count: int) -> list[str]:
        return [case["task"] for case in suite.sample(count)]

    def read_tasks(*names: str) -> list[str]:
        return [case["task"] for name in names for case in read_prompts(name)]

    texts = read_unneeding_prompts()
    unseen = {case["task"] for case in read_unseen_unneeding_cases()}
    topics = [row[2:] for row in read_table("topics")]
    specialized = [text for row in topics for text in row] + read_tasks("wild-en", "wild-zh")
    specialized += sample_tasks(select_skill_split(suites["skill-triggers"], TRAINING), 300)
    coding = read_tasks("swe-skills-en", "swe-skills-zh", "coding-agent-en", "coding-agent-zh")
    coding += sample_tasks(suites["swe-skills"], 80) + sample_tasks(suites["coding-agent"], 60)
    services = [task for name in ("metatool", "azure-mcp") for task in sample_tasks(suites[name], 180)]
    # The topics whose names hold a space are tools for outside services.
    services += [text for row in read_table("topics") if " " in row[0] for text in row[2:]] + read_tasks("metatool-zh")
    trained_services = [text for row in topics for text in row[:2]] + [
        task for name in ("bfcl", "metatool") for task in sample_tasks(select_tool_training(suites[name]), 130)
    ]
    trained_services += [text for row in read_table("topics") if " " in row[0] for text in row[2:]]
    return {
        # The verifier is fitted on the first two intents' output, so they must not have seen the verifier's prompts.
        "specialized": fit_intent(
            specialized, [text for kind in texts.values() for text in kind if text not in unseen]
        ),
        "service": fit_intent(trained_services, [text for text in texts["chat"] if text not in unseen]),
        "workspace": fit_intent(coding + 2 * texts["chore"], services + texts["chat"]),
        "follow_up": fit_intent(texts["follow_up"], specialized + services + coding + 2 * texts["chat"], 0.1),
        "standalone": fit_intent(specialized + services + coding, texts["chat"] + texts["follow_up"]),
    }


def remove_vectors(example: Example) -> Example:
    query, values = copy.copy(example.matches.query), example.matches.values.copy()
    query.vectors, values[COSINE] = None, 0
    return replace(example, matches=replace(example.matches, query=query, values=values, vectors=None))


def fit_evidence(examples: list[Example]) -> Float64Array:
    """Fit a softmax over each pool's best matches and a class for "nothing fits"."""
    pools, targets = [], []
    for example in examples:
        values = example.matches.values[:, 0].T
        if len(values) >= 100 and not example.not_needed:
            best = np.argsort(-(values[:, :2].sum(axis=1) + 2 * values[:, COSINE]))[:60]
            rows = np.pad(values[best], ((0, 1), (0, 1)))
            rows[-1, -1] = 1
            is_target = np.append(np.isin(best, example.needed), not example.needed)
            if is_target.any():
                pools.append(rows)
                targets.append(is_target / is_target.sum())
    rows, target = np.array(pools), np.array(targets)

    def compute_loss(weights: Float64Array) -> tuple[float, Float64Array]:
        log_shares = rows @ weights - logsumexp(rows @ weights, axis=1, keepdims=True)
        gradient = np.einsum("pc,pcf->f", np.exp(log_shares) - target, rows)
        return -(target * log_shares).sum() + 0.01 * weights @ weights, gradient + 0.02 * weights

    return minimize(compute_loss, np.zeros(rows.shape[2]), jac=True, method="L-BFGS-B").x


def build_table(
    examples: list[Example], verifier: Verifier, kind: str
) -> tuple[Float64Array, Float64Array, Float64Array]:
    """Return the features, labels and weights of each example's best candidates."""
    tables = []
    for example in examples:
        candidates = verifier.find_candidates(example.matches, kind)
        labels = np.isin(candidates.indexes, example.needed)
        weights = np.full(len(labels), 1.0 if example.needed else NOTHING_WEIGHTS[kind])
        if example.not_needed:
            weights = NEAR_MISS_WEIGHT * np.isin(candidates.indexes, example.not_needed)
        weights[np.isin(candidates.indexes, list(example.matches.index.general_tools.values()))] = 0
        # A sample of the weakest candidates stands for them all.
        order = np.argsort(-candidates.log_shares)
        weak = order[6:][~labels[order[6:]]]
        if not example.not_needed:
            weights[weak] *= 4 * (np.arange(len(weak)) % 4 == len(tables) % 4)
        tables.append(np.column_stack([labels, weights, candidates.features])[weights > 0])
    table = np.vstack(tables)
    return table[:, 2:], table[:, 0], table[:, 1]


def fit_network(features: Float64Array, labels: Float64Array, weights: Float64Array) -> tuple[Float64Array, ...]:
    """Return the hidden and output weights that `Verifier` runs, with standardization folded into them."""
    means, deviations = features.mean(axis=0), features.std(axis=0)
    deviations[deviations < 1e-6] = np.inf
    inputs = np.column_stack([(features - means) / deviations, np.ones(len(features))]).astype(np.float32)
    width = inputs.shape[1]

    def unpack(parameters: Float64Array) -> list[Float64Array]:
        hidden, linear, output = np.split(parameters.astype(np.float32), [width * HIDDEN_UNITS, -HIDDEN_UNITS])
        return [hidden.reshape(width, HIDDEN_UNITS), linear, output]

    def compute_loss(parameters: Float64Array) -> tuple[float, Float64Array]:
        hidden, linear, output = unpack(parameters)
        activations = np.tanh(inputs @ hidden)
        logits = inputs @ linear + activations @ output
        errors = (weights * (expit(logits) - labels)).astype(np.float32)
        hidden_gradient = inputs.T @ (np.outer(errors, output) * (1 - activations**2))
        gradient = np.concatenate([hidden_gradient.ravel(), errors @ inputs, errors @ activations])
        loss = weights @ (np.logaddexp(0, logits) - labels * logits)
        return loss + L2_PENALTY * parameters @ parameters / 2, gradient + L2_PENALTY * parameters

    start = np.random.default_rng(0).normal(0, 0.1, (width + 1) * HIDDEN_UNITS + width)
    hidden, linear, output = unpack(
        minimize(compute_loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 150}).x
    )
    standardize = np.vstack([np.eye(width)[:-1] / deviations[:, None], np.append(-means / deviations, 1)])
    linear = standardize @ linear
    return standardize @ hidden, np.concatenate([linear[:-1], output, linear[-1:]])


def report_fit(examples: list[Example], verifier: Verifier) -> None:
    figures: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for example in examples:
        matches = example.matches
        [kind] = matches.index.members
        probabilities = verifier.compute_probabilities(matches, kind, verifier.find_candidates(matches, kind))
        scores = thresholds.convert_to_scores(probabilities, matches.index.is_skill)
        opened, suggested = thresholds.select_indexes(scores, matches.index.is_skill, 0.5)
        best = np.argsort(-scores)[:5].tolist()
        labelled = example.needed or example.not_needed
        lists = (best[:1], best, opened, opened + suggested)
        hits = [np.isin(labelled, found).any() if labelled else np.nan for found in lists]
        suffix = "" if example.needed else ", near misses" if example.not_needed else ", unserved"
        figures[example.source + suffix].append((*hits, not (opened or suggested), len(opened), len(suggested)))
    headers = ("cases", "first", "best 5", "opened", "offered", "quiet", "n opened", "n suggest")
    print(f"{'':48}", *(f"{header:>9}" for header in headers))
    for source, rows in sorted(figures.items()):
        print(f"{source:48} {len(rows):9}", *(f"{mean:9.3f}" for mean in np.mean(rows, axis=0)))


def main() -> None:
    data = create_argument_parser(__doc__).parse_args().data
    suites = read_suites(data)
    by_kind = {"skill": list(build_skill_examples(data, suites)), "tool": list(build_tool_examples(data, suites))}
    verifier = Verifier(fit_intents(suites))
    by_keyword = {kind: list(map(remove_vectors, examples[::3])) for kind, examples in by_kind.items()}
    for mode, examples in (("model", by_kind), ("keyword", by_keyword)):
        verifier.weights[f"evidence {mode}"] = fit_evidence(examples["skill"] + examples["tool"])
        for kind, its_examples in examples.items():
            hidden, output = fit_network(*build_table(its_examples, verifier, kind))
            verifier.weights |= {f"{kind} {mode} hidden": hidden, f"{kind} {mode} output": output}
    weights = sorted(verifier.weights.items())
    lines = [f'"{name}": {json.dumps(values.astype(float).round(4).tolist())}' for name, values in weights]
    WEIGHTS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    report_fit(by_kind["skill"] + by_kind["tool"], verifier)


if __name__ == "__main__":
    main()
