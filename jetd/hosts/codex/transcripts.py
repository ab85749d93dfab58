"""Read Codex's transcripts: one JSON Lines rollout for each session."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jetd.report import events
from jetd.report.reading import (
    ReadLog,
    extract_text,
    find_injection,
    get_count,
    parse_arguments,
    parse_time,
    read_json_lines,
)
from jetd.skills.context import HostContext

_LISTED_SKILL = re.compile(r"^- (.+?): .*\(file: ", re.MULTILINE)
_INVOKED_SKILL = re.compile(r"<skill>\s*<name>([^<]+)</name>")
_SCRIPTED_CALL = re.compile(r"tools\.(mcp__\w+)\((?:\{\s*\"?name\"?\s*:\s*[\"']([^\"']+))?")
_HOST_TEXT = ("<", "# AGENTS.md instructions")


def _find_files(context: HostContext) -> list[Path]:
    home = context.get_directory("CODEX_HOME", ".codex")
    return [file for name in ("sessions", "archived_sessions") for file in (home / name).rglob("rollout-*.jsonl*")]


class _Translator:
    def __init__(self, path: Path) -> None:
        self._session = path.stem
        self._has_started = False
        self._has_usage_records = False
        self._pending_calls: dict[str, list[tuple[str, dict[str, Any]]]] = {}

    def translate_record(self, record: Any) -> list[events.Event]:
        payload, time, cwd = record.get("payload"), parse_time(record.get("timestamp")), ""
        translated: list[events.Event] = []
        match record.get("type"):
            case "session_meta":
                self._session, cwd = str(payload["id"]), str(payload.get("cwd", ""))
            case "token_usage_record":
                event_id = payload.get("response_id") and (payload["response_id"], payload.get("turn_id"))
                translated.append(_create_request(event_id, time, payload["usage"]))
                self._has_usage_records = True
            case "event_msg" if (
                payload["type"] == "token_count" and payload.get("info") and not self._has_usage_records
            ):
                # Older versions have only this event, which they repeat with the same running total.
                info = payload["info"]
                translated.append(
                    _create_request((self._session, info["total_token_usage"]), time, info["last_token_usage"])
                )
            case "response_item":
                translated += self._translate_item(payload, time)
            case "compacted":
                translated.append(events.Compaction())
            case "world_state" if payload.get("state", {}).get("skills", {}).get("includeInstructions") is False:
                translated.append(events.SkillList(frozenset()))
        if not self._has_started:
            self._has_started = True
            translated.insert(0, events.SessionStart(self._session, cwd))
        return translated

    def _translate_item(self, item: Any, time: float) -> Iterator[events.Event]:
        event_id = item.get("id")
        match item["type"]:
            case "message" if item["role"] == "developer":
                for text in map(extract_text, item["content"]):
                    if text.startswith("<skills_instructions>"):
                        yield events.SkillList(frozenset(_LISTED_SKILL.findall(text)))
                    elif not text.startswith("<"):
                        yield from find_injection(event_id, text)
            case "message" if item["role"] == "user":
                text = extract_text(item["content"])
                if skill := _INVOKED_SKILL.match(text):
                    yield events.SkillUse(event_id, skill[1])
                elif not text.startswith(_HOST_TEXT):
                    yield events.Prompt(event_id, time, text)
            case "function_call":
                name = "__".join(filter(None, (item.get("namespace", "").removesuffix("__"), item["name"])))
                self._pending_calls[item["call_id"]] = [(name, parse_arguments(item.get("arguments")))]
            case "custom_tool_call":
                # The default model calls MCP tools from a script.
                calls = [(name, {"name": target}) for name, target in _SCRIPTED_CALL.findall(item["input"])]
                self._pending_calls[item["call_id"]] = calls or [(str(item["name"]), {"input": item["input"]})]
            case "function_call_output" | "custom_tool_call_output":
                for index, call in enumerate(self._pending_calls.pop(item["call_id"], ())):
                    result = "" if index else extract_text(item.get("output"))
                    yield events.ToolUse(event_id and (event_id, index), *call, result)


def _create_request(event_id: object, time: float, usage: Any) -> events.Request:
    cache_read, cache_write = get_count(usage, "cached_input_tokens"), get_count(usage, "cache_write_input_tokens")
    uncached = max(get_count(usage, "input_tokens") - cache_read - cache_write, 0)
    return events.Request(event_id, time, uncached, cache_read, cache_write, get_count(usage, "output_tokens"))


def _read_events(path: Path, log: ReadLog) -> Iterator[events.Event]:
    return read_json_lines(path, log, _Translator(path).translate_record)


TRANSCRIPT_FORMAT = events.TranscriptFormat(_find_files, _read_events)
