"""Skill routing through the socket, on repositories and prompts that had no part in training or fitting."""

import itertools
import uuid
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

from jetd import paths
from jetd.client import Client, PreparedPool
from jetd.route.evaluation import Outcome
from scripts.bench.route import print_row
from scripts.harness import KEPT, create_argument_parser, start_benchmark_daemon
from scripts.suites.route import Row, Suite, read_suites, shuffled
from scripts.suites.route_prompts import as_case, read_multilingual_prompts, read_prompts, written_suites
from scripts.suites.route_splits import TEST, select_skill_split

COLUMNS = ("prompts", "first", "best five", "offered", "offered per prompt", "opened", "precision")


def route_cases(client: Client, suite: Suite, cases: Iterable[Row]) -> list[Outcome]:
    pool = PreparedPool(list(suite.rows.values()))
    return [Outcome(as_case(case), client.route(case["task"], pool=pool)) for case in cases]


def compute_figures(outcomes: list[Outcome]) -> list[float]:
    """Return a value for each of COLUMNS. Precision is the share of opened skills that are the labelled one."""
    opened = [outcome.case.compute_recall([id_]) > 0 for outcome in outcomes for id_ in outcome.response.opened]
    rows = [
        (
            one.case.compute_recall(one.best_five[:1]) > 0,
            one.case.compute_recall(one.best_five),
            one.case.compute_recall(one.offered),
            len(one.offered),
            one.case.compute_recall(one.response.opened),
        )
        for one in outcomes
    ]
    return [len(outcomes), *map(fmean, zip(*rows, strict=True)), fmean(opened or [0])]


def measure_held_out(client: Client, data: Path, suites: dict[str, Suite]) -> None:
    suite = select_skill_split(suites["skill-triggers"], TEST)
    positives = [case for case in suite.cases if case["needed"]]
    outcomes = route_cases(client, suite, positives)
    print_row(f"{len(suite.rows)} held-out skills", *COLUMNS)
    print_row("all", *compute_figures(outcomes))
    for language in ("en", "zh"):
        selected = [outcome for outcome, case in zip(outcomes, positives, strict=True) if case["lang"] == language]
        print_row(language, *compute_figures(selected))
    near_misses = [case for case in suite.cases if not case["needed"]]
    pairs = zip(near_misses, route_cases(client, suite, near_misses), strict=True)
    share = fmean(case["not_needed"][0] in outcome.response.opened for case, outcome in pairs)
    print(f"Near misses that open their skill: {share:.3f} of {len(near_misses)}\n")


def measure_everyday(client: Client, data: Path, suites: dict[str, Suite]) -> None:
    written = written_suites(data, suites)
    by_language = {
        language: written[f"swe-skills-blind-{language}"].cases + read_prompts(f"nothing-blind-{language}")
        for language in ("en", "zh")
    } | read_multilingual_prompts(suites["swe-skills"])
    print_row("Everyday prompts", *COLUMNS, "quiet", "of")
    for language, cases in by_language.items():
        outcomes = route_cases(client, suites["swe-skills"], cases)
        quiet = [not outcome.offered for outcome in outcomes if not outcome.case.needed]
        print_row(language, *compute_figures([one for one in outcomes if one.case.needed]), fmean(quiet), len(quiet))
    print()


def measure_learning(client: Client, data: Path, suites: dict[str, Suite]) -> None:
    """Replay each skill's prompts in order. After each prompt, the agent loads the labelled skill."""
    suite = select_skill_split(suites["skill-triggers"], TEST)
    by_skill = defaultdict(list)
    for case in suite.cases:
        if case["needed"]:
            by_skill[case["needed"][0]].append(case)
    rounds = itertools.islice(itertools.zip_longest(*by_skill.values()), 4)
    cases = [case for cases in rounds for case in shuffled(list(filter(None, cases)))]
    before, after = route_cases(client, suite, cases), []
    pool = PreparedPool(list(suite.rows.values()))
    for case in cases:
        session = uuid.uuid4().hex
        after.append(Outcome(as_case(case), client.route(case["task"], pool=pool, session=session)))
        client.route(case["task"], pool=pool, session=session, called=case["needed"])
        client.route("thanks", pool=pool, session=session)
    paths.get_learned_file().unlink()
    print_row("Replay", *COLUMNS)
    for label, start in (("every prompt", 0), ("second to fourth prompts", len(by_skill))):
        print_row(f"{label}, without learning", *compute_figures(before[start:]))
        print_row(f"{label}, with learning", *compute_figures(after[start:]))


def main() -> None:
    parts = {"held-out": measure_held_out, "everyday": measure_everyday, "learning": measure_learning}
    parser = create_argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    suites = read_suites(arguments.data)
    with start_benchmark_daemon(KEPT) as client:
        for name in arguments.only:
            parts[name](client, arguments.data, suites)


if __name__ == "__main__":
    main()
