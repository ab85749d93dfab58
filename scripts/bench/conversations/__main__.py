"""Print each host's input bill with jetd, relative to the stock host's, at the cache prices of jetd.route.costs."""

import json
import sys
from pathlib import Path

from scripts.bench.conversations.agent import ScriptedAgent, format_body_marker
from scripts.bench.conversations.hosts import DRIVERS
from scripts.bench.conversations.scenario import build_scenario
from scripts.harness import KEPT, create_argument_parser
from tests.support import synthetic_pool
from tests.support.environment import create_isolated_environment, write_skill
from tests.support.scripted_model import bill_requests

_COMPACTION_SHARE = 2 / 3
_FILE_LINE_COUNT = 70


def set_up_host(host, home, scenario):
    servers = {}
    for name, tools in scenario.servers.items():
        (file := home.root / f"{name}.json").write_text(json.dumps(tools))
        servers[name] = synthetic_pool.server(file)
    driver = DRIVERS[host](home, servers)
    for skill in scenario.skills:
        body = f"{skill['body']}\n\n{format_body_marker(skill['name'])}"
        write_skill(driver.skills_directory, skill["name"], json.dumps(skill["description"], ensure_ascii=False), body)
    return driver


def play_turns(driver, agent, turns, servers_directory):
    # Gemini CLI lists the project's files in each request, so they all exist from the start.
    files = [driver.project / f"notes-{index}.txt" for index in range(len(turns))]
    for file in files:
        file.write_text("".join(f"{line}: retry the request, then log it\n" for line in range(_FILE_LINE_COUNT)))
    for index, (turn, file) in enumerate(zip(turns, files, strict=True)):
        if index == round(_COMPACTION_SHARE * len(turns)):
            driver.compact()
        (servers_directory / "result.txt").write_text(turn.result)
        driver.send_prompt(turn.prompt, agent.create_script(turn, file))


def play_conversation(host, scenario, arm, prompts_directory):
    """Return the conversation's costs and counts. `arm` is "stock", "jetd", or "unpruned" for jetd without Prune."""
    with create_isolated_environment() as home:
        driver = set_up_host(host, home, scenario)
        if arm != "stock":
            home.start(**({"prune_max_chars": 0} if arm == "unpruned" else {}))
            driver.install_jetd()
            tools = [tool | {"group": name} for name, tools in scenario.servers.items() for tool in tools]
            home.client.route("index the pool", pool=tools, host=host, cwd=str(driver.project))
        agent = ScriptedAgent(driver, scenario, has_jetd=arm != "stock")
        with bill_requests() as cache, driver.start():
            play_turns(driver, agent, scenario.turns, home.root)
        if prompts_directory:
            prompts_directory.mkdir(parents=True, exist_ok=True)
            (prompts_directory / f"{host}-{arm}.txt").write_bytes(b"\n".join(cache.prompts))
        report = arm != "stock" and home.run("report", "--host", host, "--json")
        return {
            "cost": round(sum(usage.input_cost for usage in cache.usages)),
            "first_request": cache.usages[0].input,
            "requests": len(cache.usages),
            "cache_read_tokens": sum(usage.cache_read for usage in cache.usages),
            "cache_write_tokens": sum(usage.cache_write for usage in cache.usages),
            **agent.counts,
            "report": report and _select_report_fields(report, host),
        }


def _select_report_fields(report, host):
    fields = json.loads(report.stdout)["hosts"].get(host, {}) if report.returncode == 0 else {}
    return {
        name: fields.get(name) for name in ("requests", "cache_read_tokens", "cache_write_tokens", "net_cost_ratio")
    }


def main():
    parser = create_argument_parser(__doc__)
    parser.add_argument("hosts", nargs="*", choices=list(DRIVERS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--turns", type=int, default=30)
    parser.add_argument("--skills", type=int, default=300)
    parser.add_argument("--no-servers", action="store_true")
    parser.add_argument("--pages", action="store_true", help="add web pages, and an arm without pruning")
    parser.add_argument("--reuse-stock", action="store_true", help="take the stock arm from an earlier run")
    parser.add_argument("--prompts", type=Path, metavar="DIR", help="save every request's prompt here")
    options = parser.parse_args()
    shape = (options.seed, options.turns, options.skills)
    scenario = build_scenario(options.data, *shape, with_servers=not options.no_servers, with_pages=options.pages)
    (directory := KEPT / "conversations").mkdir(parents=True, exist_ok=True)
    for host in options.hosts or DRIVERS:
        stock_file = directory / f"{'-'.join(map(str, (host, *shape, options.no_servers, options.pages)))}.json"
        if not (options.reuse_stock and stock_file.exists()):
            stock_file.write_text(json.dumps(play_conversation(host, scenario, "stock", options.prompts)))
        stock = json.loads(stock_file.read_text())
        print(host, "stock", stock)
        for arm in ("jetd", "unpruned")[: 1 + options.pages]:
            result = play_conversation(host, scenario, arm, options.prompts)
            print(host, arm, f"{result['cost'] / stock['cost']:.3f} of stock", result)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
