"""Replay recorded agent runs against a real daemon, and bill their input tokens with prompt caching."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from jetd.client import Client, PreparedPool
from jetd.route.pool import Pool
from scripts.bench.cost_replay import Bill, Everything, FindOnly, Foreseen, Routed
from scripts.harness import KEPT, create_argument_parser, start_benchmark_daemon
from scripts.suites.route import Row, Suite, read_suites, select_mixed_rows, shuffled
from scripts.suites.route_prompts import as_capability

HIT_PRICES = {"1/50": 0.02, "1/10": 0.1, "none": 1.0}
# The bills of each pool's runs, by strategy.
Results = dict[str, dict[str, list[Bill]]]


def filled(own: list[Row], others: list[Row], size: int) -> list[Row]:
    names = {row["name"] for row in own}
    return (own + [row for row in others if row["name"] not in names])[:size]


def runs(suites: dict[str, Suite], sample: int) -> Iterator[tuple[str, Row, list[Row]]]:
    """A pool's name, a recorded run, and the rows that it chooses among."""
    coding, bfcl = suites["coding-agent"], suites["bfcl"]
    english = {name: suite for name, suite in suites.items() if not name.endswith("-zh")}
    other_tools = select_mixed_rows(english, "tool", 1_000)
    tools, skills = ([row for row in coding.rows.values() if row["kind"] == kind] for kind in ("tool", "skill"))
    called = {id_ for case in coding.cases for id_ in case["needed"]}
    dozen = filled([row for row in tools if row["id"] in called], tools, 12)
    skills = filled(skills, select_mixed_rows(suites, "skill", 200), 70)
    for case in shuffled(coding.cases)[:sample]:
        yield "12 tools", case, dozen
        yield "17 tools, 70 skills", case, tools + skills
        for size in (30, 500):
            yield f"{size} tools, coding", case, filled(tools, other_tools, size)
    for case in shuffled([case for case in bfcl.cases if "steps" in case])[:sample]:
        yield "110 tools, APIs", case, bfcl.pool_of(case)
        yield "500 tools, APIs", case, filled(bfcl.pool_of(case), other_tools, 500)


def replay_all(client: Client, suites: dict[str, Suite], sample: int) -> Results:
    results: Results = defaultdict(lambda: defaultdict(list))
    pools: dict[tuple[str, ...], tuple[Pool, PreparedPool]] = {}
    for name, case, rows in runs(suites, sample):
        ids = tuple(row["id"] for row in rows)
        if ids not in pools:
            pools[ids] = Pool(map(as_capability, rows)), PreparedPool(rows)
        pool, prepared = pools[ids]
        strategies = {
            "everything": Everything(pool),
            "find only": FindOnly(pool),
            "perfect foresight": Foreseen(pool, case),
            **{one: Routed(pool, client, prepared, one) for one in ("plan-first", "route-first")},
        }
        for strategy, offer in strategies.items():
            results[name][strategy].append(offer.replay(case))
    return dict(sorted(results.items(), key=lambda item: int(item[0].split()[0])))


def relative_cost(bills: dict[str, list[Bill]], strategy: str, hit_price: float, *, warm: bool) -> float:
    ours, baseline = (sum(bill.cost(hit_price, warm=warm) for bill in bills[one]) for one in (strategy, "everything"))
    return ours / baseline


def print_table(results: Results) -> None:
    columns = [(label, warm) for warm in (False, True) for label in HIT_PRICES if not (warm and label == "none")]
    headers = [f"{'Warm' if warm else 'Cold'} {label}" for label, warm in columns]
    print("| Pool (runs, tokens) | Strategy |", " | ".join(headers), "| Calls offered |")
    print("|---" * (len(headers) + 3) + "|")
    for name, bills in results.items():
        title = f"{name} ({len(bills['everything'])}, {bills['everything'][0].shared:,})"
        for strategy in ("route-first", "plan-first", "find only", "perfect foresight"):
            costs = [f"{relative_cost(bills, strategy, HIT_PRICES[label], warm=warm):.3f}" for label, warm in columns]
            offered = 1 - sum(bill.missed for bill in bills[strategy]) / sum(bill.calls for bill in bills[strategy])
            print(f"| {title} | {strategy} |", " | ".join(costs), f"| {offered:.1%} |")
            title = ""


def draw_chart(results: Results, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "jetd", "font.family": "sans-serif"})
    figure, panels = plt.subplots(1, 2, figsize=(9, 4.6), sharey=True, sharex=True, layout="constrained")
    colours = {"route-first": "#0b6bcb", "plan-first": "#8fb8e3", "find only": "#c4c4c4"}
    for panel, warm in zip(panels, (False, True), strict=True):
        for offset, (strategy, colour) in enumerate(colours.items()):
            costs = [relative_cost(bills, strategy, HIT_PRICES["1/10"], warm=warm) for bills in results.values()]
            places = [row + 0.28 * (offset - 1) for row in range(len(results))]
            panel.bar_label(panel.barh(places, costs, 0.28, color=colour, label=strategy), fmt=" %.2f", size=8)
        panel.axvline(1, color="#444", linewidth=0.8, linestyle=":")
        panel.set_title("Shared prefix already cached" if warm else "Cold cache", size=10)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(results)), list(results))
    panels[0].invert_yaxis()
    panels[0].legend(loc="lower right", frameon=False)
    figure.supxlabel("Input cost; sending everything = 1; a cached token costs 1/10", size=10)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--sample", type=int, default=50, help="runs from each suite")
    parser.add_argument("--chart", type=Path, help="write an SVG here; needs the train group")
    arguments = parser.parse_args()
    with start_benchmark_daemon(KEPT) as client:
        results = replay_all(client, read_suites(arguments.data), arguments.sample)
    print_table(results)
    if arguments.chart:
        draw_chart(results, arguments.chart)


if __name__ == "__main__":
    main()
