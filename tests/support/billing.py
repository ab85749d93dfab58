"""Bill a model's requests as a provider with a prefix cache does. A token is four bytes of compact JSON."""

import json
from os.path import commonprefix
from typing import NamedTuple

from jetd.route.costs import CACHE_READ_PRICE, CACHE_WRITE_PRICE

# The parts of a prompt in the order in which providers cache them, in each wire format.
_PROMPT_FIELDS = ("tools", "system", "instructions", "systemInstruction", "messages", "input", "contents")
# Transport details that are not part of the prompt.
_IGNORED_KEYS = ("cache_control", "thoughtSignature", "id", "status")
_BILLING_HEADER = "x-anthropic-billing-header"


class Usage(NamedTuple):
    cache_read: int = 0
    cache_write: int = 10
    output: int = 1

    @property
    def input(self):
        return self.cache_read + self.cache_write

    @property
    def input_cost(self):
        return CACHE_READ_PRICE * self.cache_read + CACHE_WRITE_PRICE * self.cache_write


def _normalize(value):
    """Give a message the same form whether or not it is the last, which hosts mark for caching."""
    match value:
        case {"content": str(text)} if "role" in value:
            return _normalize(value | {"content": [{"type": "text", "text": text}]})
        case {"role": "tool", "name": _}:
            return _normalize({key: item for key, item in value.items() if key != "name"})
        case dict():
            return {key: _normalize(item) for key, item in value.items() if key not in _IGNORED_KEYS}
        case list():
            return [_normalize(item) for item in value if _BILLING_HEADER not in str(item)[:80]]
    return value


def serialize_prompt(body):
    tools = [tool for tool in body.get("tools") or () if not tool.get("defer_loading")]
    fields = [tools, *(_normalize(body.get(name)) for name in _PROMPT_FIELDS[1:])]
    texts = [json.dumps(field, ensure_ascii=False, separators=(",", ":")) for field in fields if field]
    if "contents" in body:
        # Each Gemini CLI process lists skills in another order, which one running conversation would not pay for.
        texts[:-1] = ["".join(sorted(text)) for text in texts[:-1]]
    return "".join(texts).encode()


class PromptCache:
    """Holds the last few prompts. The longest prefix that a request shares with one of them is a cache read."""

    def __init__(self):
        self.prompts = []
        self.usages = []

    def bill_request(self, body, output_text=""):
        prompt = serialize_prompt(body)
        prefixes = (commonprefix([prompt, earlier]) for earlier in self.prompts[-4:])  # noqa: RUF071 (not paths)
        shared = max(map(len, prefixes), default=0)
        self.prompts.append(prompt)
        self.usages.append(Usage(shared // 4, len(prompt) // 4 - shared // 4, len(output_text.encode()) // 4 + 1))
        return self.usages[-1]
