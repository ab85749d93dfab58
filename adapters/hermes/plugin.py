"""Registers jetd's hooks, middleware, tools and the `/jev` command with Hermes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .bridge import Bridge, BridgeError
from .files import get_message, get_tool_definition, read_installed_file
from .request import Json, dump_json
from .results import MODES, ResultPruner
from .routing import RoutingHooks
from .terminal import FailureReporter

_TOOLSET = "jetd"
_USAGE = f"screen {'|'.join(MODES)}, status, or why"


def register_callbacks(ctx: Any) -> None:
    bridge = Bridge(read_installed_file("location.json")["command"])
    failures = FailureReporter()
    routing = RoutingHooks(bridge, failures)
    pruner = ResultPruner(bridge, failures, routing.get_turn)

    ctx.register_hook("pre_llm_call", routing.begin_turn)
    ctx.register_middleware("llm_execution", routing.call_model)
    ctx.register_hook("post_api_request", routing.handle_model_response)
    ctx.register_hook("pre_tool_call", routing.block_barred_call)
    ctx.register_middleware("tool_execution", routing.call_tool)
    ctx.register_middleware("tool_execution", pruner.call_tool)
    handlers: dict[str, Callable[..., str]] = {
        # In a routed turn, a well-formed call reaches neither of these two.
        "find": lambda *_, **__: get_message("nothing_hidden"),
        "call": lambda *_, **__: dump_json({"error": "name is missing"}),
        "filter": partial(_filter_passages, bridge),
        "read": pruner.read_result,
    }
    for role, handler in handlers.items():
        definition = get_tool_definition(role)
        ctx.register_tool(definition["name"], _TOOLSET, definition, handler)
    ctx.register_command("jev", partial(_run_command, bridge, pruner), "jetd: screening, status and scores", _USAGE)


def _filter_passages(bridge: Bridge, args: Json, **_: Any) -> str:
    options = {name: args[name] for name in ("top_k", "private") if name in args}
    try:
        return dump_json(bridge.call("filter", query=args.get("query"), candidates=args.get("candidates"), **options))
    except BridgeError as error:
        return dump_json({"status": "invalid_request" if error.kind == "BadInput" else "error", "error": str(error)})


def _run_command(bridge: Bridge, pruner: ResultPruner, arguments: str) -> str:
    match arguments.lower().split():
        case ["screen", mode] if mode in MODES:
            pruner.mode = mode
            return f"Web screening: {mode}"
        case [] | ["status"] | ["screen"]:
            return f"Web screening: {pruner.mode}\n{_describe_daemon(bridge)}"
        case ["why"]:
            return _explain_routing(bridge)
    return f"Usage: /jev {_USAGE}"


def _explain_routing(bridge: Bridge) -> str:
    try:
        return "\n".join(bridge.call("why")["lines"])
    except BridgeError as error:
        return f"jetd: {error}"


def _describe_daemon(bridge: Bridge) -> str:
    try:
        status = bridge.call("status")
    except BridgeError as error:
        return f"jetd: {error}. All tools are offered, and results are not fully screened."
    lines = [
        f"jetd {status['version']}, pid {status['pid']}, provider {status['provider']}",
        "Models: " + ", ".join(f"{model['name']} {model['state']}" for model in status["models"]),
        *(f"Paused in {directory}" for directory in status["paused"]),
        status.get("settings_error"),
        *status["warnings"],
    ]
    return "\n".join(filter(None, lines))
