"""Capabilities that a task names unmistakably: `/pdf`, `login-debug` or `get_weather`, but not "read"."""

import re
from collections import defaultdict

from jetd.route.pool import Pool
from jetd.route.request import parse_request

_MAX_SEARCH_CHARS = 50_000
# ASCII alone, because Chinese sets no spaces round a name. A word keeps its slashes, so that a path is no name.
_WORD = re.compile(r"[\w/][\w/.:-]*", re.ASCII)
_COMMAND = re.compile(r"(?<![!-~])/(\w[\w.:-]*)(?![\w/.:-])")
# `$deploy`, and a plain word that is called a skill or a tool. `$HOME` is a shell variable.
_LABELLED_NAME = re.compile(
    r"(?<![!-~])\$([a-z][\w:-]*)"
    r"|(?:(?i:\b(?:use|using|run|running|load|invoke|call|apply|with|via|try)\s+(?:the\s+|my\s+|our\s+)?)|用\s?)"
    r"[`'\"“]?([\w:-]{1,64}?)[`'\"”]?\s?(?:(?i:skill|tool)\b|技能|工具)"
    r"|(?i:\b(?:use|utilise|usa|nutze|verwende|используй)\s+(?:\w{2,3}\s+)?(?:skill|навык)\s+)[`'\"]?([\w:-]+)"
    r"|([A-Za-z][A-Za-z0-9]{1,63})\s?(?:スキル|스킬)"
)
_COMPOUND = re.compile(r"[A-Za-z0-9][_.:-]+[A-Za-z0-9]")
_CAMEL_CASE = re.compile(r"[a-z][A-Z]")
_SEARCH_WORD = re.compile(r"[^\s,;，、；`'\"]+")
# GitHub and PowerPoint are words of ordinary prose, where getWeather and WebSearch are identifiers.
_BRAND = re.compile(
    "ChatGPT|DeepSeek|Git(Hub|Lab)|(Java|Type)Script|LinkedIn|MongoDB|(My|Postgre)SQL|OpenAI|PayPal"
    "|Power(Point|Shell)|TikTok|WeChat|WhatsApp|WordPress|YouTube|iPhone|macOS"
)


class NameMatcher:
    def __init__(self, pool: Pool) -> None:
        self._by_word: dict[str, list[str]] = defaultdict(list)
        self._by_command: dict[str, list[str]] = defaultdict(list)
        for capability in pool.capabilities:
            # People say `create_issue` for `mcp__github__create_issue`.
            names = {capability.name, capability.name.rpartition("__")[2], *capability.aliases}
            if capability.group and not capability.is_skill:
                names.add(f"{capability.group}__{capability.name}")
            for name in names:
                self._by_command[name.lower()].append(capability.id)
                if _COMPOUND.search(name):
                    self._by_word[name.lower()].append(capability.id)
                elif _CAMEL_CASE.search(name) and not _BRAND.fullmatch(name):
                    self._by_word[name].append(capability.id)

    def find_requested(self, task: str) -> list[str]:
        """Return the ids that the user's own sentences name, outside quotations and prohibitions."""
        return self._find_names(parse_request(task).text)

    def find_ruled_out(self, task: str) -> list[str]:
        """Return the ids that `task` names only to forbid them."""
        forbidden = self._find_names(parse_request(task).prohibitions)
        requested = self.find_requested(task) if forbidden else ()
        return [id_ for id_ in forbidden if id_ not in requested]

    def _find_names(self, text: str) -> list[str]:
        named: list[str] = []
        for word in dict.fromkeys(_WORD.findall(text)):
            bare = word.rstrip(".:-")
            named += self._by_word.get(bare) or self._by_word.get(bare.lower(), ())
            if bare.startswith("/"):
                named += self._by_command.get(bare[1:].lower(), ())
        commands = ["".join(groups) for groups in _LABELLED_NAME.findall(text)]
        for command in commands if text.isascii() else [*commands, *_COMMAND.findall(text)]:
            named += self._by_command.get(command.rstrip(".:-").lower(), ())
        return list(dict.fromkeys(named))

    def find_in_search(self, query: str) -> list[str]:
        """Return the ids that a search names. Plain words such as "pdf" count, because a wrong match costs little."""
        text = query[:_MAX_SEARCH_CHARS].strip().lower()
        words = [text, *(word.rstrip(".") for word in _SEARCH_WORD.findall(text))]
        return list(dict.fromkeys(id_ for word in dict.fromkeys(words) for id_ in self._by_command.get(word, ())))
