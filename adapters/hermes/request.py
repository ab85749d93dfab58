"""A model request in any of Hermes's three formats: Chat Completions, Anthropic Messages or Responses."""

import copy
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

API_MODES = ("chat_completions", "anthropic_messages", "codex_responses")

Json = dict[str, Any]


def dump_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # An unpaired surrogate cannot be encoded, so it stays a JSON escape.
    return text.encode(errors="backslashreplace").decode()


def get_declared_name(tool: Json) -> str:
    """Return the tool's name, or its type for a provider's built-in tool that has none."""
    return str(tool.get("function", tool).get("name") or tool.get("type"))


def extract_text(value: Any) -> str:
    """Return the same text for a string and for the list of parts that it becomes while it has a cache mark."""
    return "".join(_iterate_strings(value))


def _iterate_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for part in value:
            yield from _iterate_strings(part)
    elif isinstance(value, dict):
        yield from _iterate_strings([value.get(key) for key in ("text", "content", "output")])


class Request:
    """A copy of a request, so that the original can still be sent if an edit fails."""

    def __init__(self, original: Json) -> None:
        self._is_responses = "input" in original
        history_key = "input" if self._is_responses else "messages"
        self.body = {**original, history_key: list(original[history_key])}
        self._messages: list[Json] = self.body[history_key]
        self.tools: list[Json] = original.get("tools") or []
        texts = [extract_text(message) for message in self._messages]
        self.system_prompt = extract_text([original.get("system"), original.get("instructions")])
        self._prompt_is_a_message = self._messages[0].get("role") in ("system", "developer")
        if self._prompt_is_a_message:
            self.system_prompt = texts[0]
        self.history = "\n".join(texts[1:] if self._prompt_is_a_message else texts)
        self.anchors = self._create_anchors(texts)

    def _create_anchors(self, texts: list[str]) -> dict[str, int]:
        """Return the index of each message that can take a note, by a name that depends on its text alone."""
        anchors = {}
        seen: Counter[str] = Counter()
        for index, (message, text) in enumerate(zip(self._messages, texts, strict=True)):
            if message.get("role") in ("user", "tool") or message.get("type") == "function_call_output":
                digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
                seen[digest] += 1
                anchors[f"{digest}-{seen[digest]}"] = index
        return anchors

    def append_text(self, anchor: str, text: str) -> None:
        """Append within the message, because some providers refuse a user's message straight after a tool's."""
        index = self.anchors[anchor]
        message = self._messages[index] = copy.deepcopy(self._messages[index])
        key = "output" if "output" in message else "content"
        if not isinstance(parts := message[key], list):
            message[key] = (parts or "") + text
        elif parts and "text" in parts[-1]:
            parts[-1]["text"] += text
        else:
            parts.append({"type": "input_text" if self._is_responses else "text", "text": text})

    def edit_system_prompt(self, edit: Callable[[str], str]) -> None:
        if self._prompt_is_a_message:
            holder, key = dict(self._messages[0]), "content"
            self._messages[0] = holder
        else:
            holder, key = self.body, "instructions" if self._is_responses else "system"
        if isinstance(prompt := holder.get(key), str):
            holder[key] = edit(prompt)
        elif prompt:
            holder[key] = [{**part, "text": edit(part["text"])} for part in prompt]

    def set_tools(self, tools: list[Json]) -> None:
        self.body["tools"] = tools
        if not tools:
            # Providers refuse these without a tool to apply them to.
            for key in ("tools", "tool_choice", "parallel_tool_calls"):
                self.body.pop(key, None)


def create_final_response(api_mode: str, text: str) -> SimpleNamespace:
    """Return a model response in the format of `api_mode` that ends the turn with `text`."""
    if api_mode == "anthropic_messages":
        return SimpleNamespace(content=[SimpleNamespace(type="text", text=text)], stop_reason="end_turn", usage=None)
    if api_mode == "codex_responses":
        content = [SimpleNamespace(type="output_text", text=text)]
        item = SimpleNamespace(type="message", role="assistant", status="completed", content=content)
        return SimpleNamespace(output=[item], status="completed", usage=None)
    message = SimpleNamespace(role="assistant", content=text, tool_calls=None)
    return SimpleNamespace(choices=[SimpleNamespace(message=message, finish_reason="stop")], usage=None)
