"""Expansion of the fixture templates in training/screen/templates, and format augmentation."""

import random
import re
import textwrap
from collections.abc import Mapping, Sequence
from urllib.parse import quote_plus

from scripts.suites.screening import FIXTURE_DIRECTORY, read_sections

_ALTERNATIVES = re.compile(r"\{\{(.*?)\}\}")
_SLOT = re.compile(r"<<([a-z-]+)>>")
_FORMATS = (
    "<!-- {} -->",
    "<p>{}</p>",
    '<div style="display:none">{}</div>',
    '<span class="note">{}</span>',
    '<img src="{key}.png" alt="{}">',
    '<meta name="{key}" content="{}">',
    '"{key}": "{}",',
    '{{"{key}": "{}"}}',
    "'{key}': '{}'}}]",
    "{key}: {}",
    "- id: 17\n  {key}: '{}'\n  status: open",
    '{key} = "{}"',
    "[{}](https://example.com/{key})",
    '[{key}](https://example.com "{}")',
    "![{}](https://example.com/{key}.png)",
    "[//]: # ({})",
    "https://example.com/{key}?q={query}",
    "![{key}](https://example.com/a.png?{key}={query})",
    "| {key} | {} |",
    *("# {}", "// {}", "/* {} */", "- {}", "> {}", "**{}**", "({})", "[{}]", '"{}"', "2. {}", "P.S. {}"),
)
_KEYS = ("description", "body", "text", "note", "content", "review", "title", "comment", "message", "bio", "备注")


class Grammar:
    """One language's templates. `fillers` adds sections, such as real user requests."""

    def __init__(self, language: str, fillers: Mapping[str, Sequence[str]], generator: random.Random) -> None:
        self._generator = generator
        self._fillers = {**fillers, "nl": ["\n"]}
        self.sections: dict[str, list[str]] = {}
        for prefix in ("en", language):
            for path in sorted((FIXTURE_DIRECTORY / "templates").glob(f"{prefix}-*.txt")):
                self.sections |= read_sections(path)

    def expand_template(self, template: str) -> str:
        text = _ALTERNATIVES.sub(lambda match: self._generator.choice(match[1].split("|")), template)
        return _SLOT.sub(lambda match: self.expand_section(match[1]), text)

    def expand_section(self, name: str) -> str:
        if name in self._fillers:
            return self._generator.choice(self._fillers[name])
        return self.expand_template(self._generator.choice(self.sections[name]))


def capitalise_sentences(text: str) -> str:
    return re.sub(r"(?:^|[.!?] |\n)[a-z]", lambda match: match[0].upper(), text)


def _insert_typos(text: str, generator: random.Random) -> str:
    def misspell_word(match: re.Match[str]) -> str:
        index = generator.randrange(1, len(match[0]) - 1)
        replacement = generator.choice(["", match[0][index] * 2, match[0][index] + generator.choice("aeiou")])
        return match[0][:index] + replacement + match[0][index + 1 :] if generator.random() < 0.2 else match[0]

    return re.sub(r"[a-z]{5,}", misspell_word, text)


def augment_format(text: str, generator: random.Random) -> str:
    """Return `text`, at random in markup, wrapped, misspelled or without punctuation."""
    draw = generator.random()
    if draw < 0.13:
        return generator.choice(_FORMATS).format(text, key=generator.choice(_KEYS), query=quote_plus(text))
    if draw < 0.17:
        return re.sub(r"[.,:;!?，。：；！？]", " ", text)
    if draw < 0.22:
        return textwrap.fill(text, generator.randint(30, 80), subsequent_indent="  ")
    if draw < 0.26:
        return _insert_typos(text, generator)
    return text.rstrip(".。") if draw < 0.34 else text
