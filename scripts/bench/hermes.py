"""The size of real Hermes's first request with 300 skills and 200 MCP tools: without jetd, and with it."""

from scripts.bench.inputs import add_large_pool
from scripts.harness import create_argument_parser
from tests.support import synthetic_pool
from tests.support.environment import create_isolated_environment
from tests.support.examples import LOGIN_TASK
from tests.support.hermes import Hermes
from tests.support.scripted_model import Request

TASKS = (LOGIN_TASK, "list the secrets in my Azure key vault", "what is the capital of France")


def main() -> None:
    data = create_argument_parser(__doc__).parse_args().data
    with create_isolated_environment() as home:
        hermes = Hermes(home)
        servers = {"azure": synthetic_pool.server(add_large_pool(home, hermes.directory / "skills/software", data))}

        def first_request(label: str, task: str, tool_search: str) -> Request:
            run = hermes.ask(task, mcp_servers=servers, tools={"tool_search": {"enabled": tool_search}})
            (request,) = run.requests
            print(f"{label}, tool search {tool_search}: {len(request.text):,} characters, {len(request.tools)} tools")
            return request

        everything = first_request("Hermes", LOGIN_TASK, "off")
        first_request("Hermes", LOGIN_TASK, "auto")
        hermes.run_jetd("install", "hermes")
        home.start()
        hermes.wait_for_indexing(everything.body["tools"])
        first_request(f"jetd, {LOGIN_TASK!r}", LOGIN_TASK, "off")
        for task in TASKS:
            first_request(f"jetd, {task!r}", task, "auto")


if __name__ == "__main__":
    main()
