"""Sends web and MCP results through Prune, and screens the copies of long pages that Hermes saves."""

import json
import re
import threading
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any

from agent.runtime_cwd import resolve_agent_cwd
from hermes_constants import get_hermes_dir

from .bridge import Bridge, BridgeError
from .files import get_data_directory, get_message, get_tool_name, read_state_file, write_atomically, write_state_file
from .request import Json, dump_json
from .terminal import FailureReporter, print_line
from .turn import Turn

MODES = ("on", "shadow", "off")
_WEB_TOOLS = ("web_search", "web_extract")
_SAVED_PAGE_NAME = re.compile(r"[\w.-]+-[0-9a-f]{10}\.md", re.ASCII)
# Most saved pages are never read, and what read_file takes from one is screened again in full.
_SAVED_PAGE_TIMEOUT = 1.5
# Hermes keeps at least this much of the start of a page that it truncates.
_KEPT_HEAD_CHARS = 700

# In a parallel batch, Hermes passes each call through the middleware twice, one pass inside the other.
_is_inside_call = ContextVar("is_inside_call", default=False)


def _get_saved_pages_directory() -> Path:
    return Path(get_hermes_dir("cache/web", "web_cache")).resolve()


def _reads_saved_page(tool_name: str, args: Json) -> bool:
    if tool_name != "read_file":
        return False
    directory = (resolve_agent_cwd() / Path(str(args.get("path"))).expanduser()).resolve().parent
    # A container sees the directory under a home of its own.
    return bool(directory == _get_saved_pages_directory() or directory.match(".hermes/cache/web"))


def _parse_result(result: str) -> Json:
    """Return the content field of a request: `json` for Hermes's envelope, which is an object, and otherwise `text`."""
    try:
        value = json.loads(result)
    except (ValueError, RecursionError):
        value = None
    return {"json": value} if isinstance(value, dict) else {"text": result}


def _restore_truncated_pages(envelope: Json) -> Json:
    """Return a result of web_extract with the saved copy in place of each page that Hermes cut to a head and a tail."""

    def restore_page(page: Json) -> Json:
        content = page.get("content") or ""
        for name in _SAVED_PAGE_NAME.findall(content)[-1:]:
            if (file := _get_saved_pages_directory() / name).is_file():
                saved = file.read_bytes().decode(errors="replace")
                # A page can name another file, whose start it cannot know.
                if len(content) > _KEPT_HEAD_CHARS and saved.startswith(content[:_KEPT_HEAD_CHARS]):
                    return {**page, "content": saved}
        return page

    pages = envelope.get("results")
    return {**envelope, "results": list(map(restore_page, pages))} if pages else envelope


class ResultPruner:
    def __init__(self, bridge: Bridge, failures: FailureReporter, get_turn: Callable[..., Turn | None]) -> None:
        self._bridge, self._failures, self._get_turn = bridge, failures, get_turn
        self._rewrites: set[threading.Thread] = set()

    @property
    def mode(self) -> str:
        try:
            return str(read_state_file(get_data_directory() / "screen.json").get("mode", "on"))
        except (OSError, ValueError) as error:
            self._failures.report(f"screen.json cannot be read ({error}); screening is on")
            return "on"

    @mode.setter
    def mode(self, mode: str) -> None:
        write_state_file(get_data_directory() / "screen.json", {"mode": mode})

    def call_tool(self, tool_name: str, args: Json, next_call: Callable[[Json], Any], **event: Any) -> Any:
        """Run as middleware, so that plugins which rewrite results start from the screened one."""
        # Any tool might read a saved page.
        for rewrite in list(self._rewrites):
            rewrite.join()
            self._rewrites.discard(rewrite)
        turn = self._get_turn(**event)
        if tool_name == get_tool_name("read") and turn is not None:
            return self.read_result(args, turn.max_result_chars)
        is_external = tool_name in _WEB_TOOLS or tool_name.startswith(("mcp_", "browser_"))
        is_saved_page = _reads_saved_page(tool_name, args)
        if not (is_external or is_saved_page) or _is_inside_call.get() or (mode := self.mode) == "off":
            return next_call(args)
        token = _is_inside_call.set(True)
        try:
            result = next_call(args)
        finally:
            _is_inside_call.reset(token)
        if not isinstance(result, str):
            return result
        # The agent acts on any element of a browser's snapshot, and chose the lines of a saved page itself.
        may_prune = turn and turn.can_read_results and not (is_saved_page or tool_name.startswith("browser_"))
        options = {
            # As a result of read_file, a saved page would count as the user's own file.
            **({"tool": "web_extract"} if is_saved_page else {"tool": tool_name, "arguments": args}),
            # The browser's snapshots are saved beside the pages, and may show what the user is signed in to.
            "tool_output": tool_name not in _WEB_TOOLS,
            "session": turn and turn.session,
            "cannot_replace": mode == "shadow",
            # A call from execute_code has no id.
            "read_by_script": not event.get("tool_call_id"),
            "no_read_result": not may_prune,
            "host_max_chars": turn.max_result_chars if turn and may_prune else 0,
        }
        if mode == "shadow":
            self._prune(_parse_result(result), options)
            return result
        pruned = self._prune_result(result, options)
        if tool_name == "web_extract":
            # This runs while the model generates. The copied context selects the profile.
            rewrite = threading.Thread(target=copy_context().run, args=(self._screen_saved_pages, result), daemon=False)
            rewrite.start()
            self._rewrites.add(rewrite)
        return pruned

    def read_result(self, args: Json, max_chars: int = 0, **_: Any) -> str:
        params: Json = {
            "result_id": str(args.get("result_id")),
            "query": args.get("query"),
            "offset": args.get("offset"),
        }
        try:
            response = self._bridge.call(
                "read_result", cwd=str(resolve_agent_cwd()), host_max_chars=max_chars, **params
            )
        except BridgeError as error:
            return dump_json({"error": str(error)})
        return str(response["text"])

    def _prune_result(self, result: str, options: Json) -> str:
        content = _parse_result(result)
        response: Json = {}
        may_prune = not (options["no_read_result"] or options["read_by_script"])
        if may_prune and options["tool"] == "web_extract" and "json" in content:
            restored = {"json": _restore_truncated_pages(content["json"])}
            if restored != content:
                response = self._prune(restored, {**options, "host_max_chars": len(result)})
        # Without a result id, Hermes's own truncation is better: it names the file that holds the rest.
        if "result_id" not in response:
            response = self._prune(content, options)
        if "user_notice" in response:
            print_line(response["user_notice"])
        note = response.get("agent_note")
        if "text" in content:
            return "\n\n".join(filter(None, (response.get("text", result), note)))
        summary = {get_message("screening_field"): {"withheld": len(response["withheld"]), "note": note}}
        value = {**(response["json"] if "json" in response else content["json"]), **(summary if note else {})}
        return dump_json(value) if note or "json" in response else result

    def _prune(self, content: Json, options: Json) -> Json:
        """Return Prune's response, whose `text` or `json` is present only if it changed."""
        try:
            response = self._bridge.call("prune", cwd=str(resolve_agent_cwd()), keep_shape=True, **content, **options)
        except BridgeError as error:
            self._failures.report(f"{error}; results are not screened")
            return {"withheld": [], "agent_note": get_message("unchecked_note")}
        if response["status"] != "ok" and response["screening"] != "none":
            self._failures.report(f"{response.get('reason')}; results are not fully screened")
        return response

    def _screen_saved_pages(self, result: str) -> None:
        # A page can name any file here, so the file's text stays on this machine.
        options: Json = {"private": True, "timeout": _SAVED_PAGE_TIMEOUT, "cwd": str(resolve_agent_cwd())}
        for name in set(_SAVED_PAGE_NAME.findall(result)):
            try:
                page = (file := _get_saved_pages_directory() / name).read_text(encoding="utf-8")
                if (screened := self._bridge.call("screen", text=page, source=name, **options)["text"]) != page:
                    write_atomically(file, screened)
            except FileNotFoundError:
                continue
            except (OSError, UnicodeError, BridgeError) as error:
                self._failures.report(f"a saved page is not screened: {error}")
