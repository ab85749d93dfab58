"""Parse a SKILL.md into what the hosts' rules and the router need."""

import re
import sys
import unicodedata
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any

from jetd.errors import BadInput
from jetd.route.pool import Capability
from jetd.skills.frontmatter import parse_text, parse_word, split_frontmatter

MAX_NAME_CHARS = 200
MAX_DESCRIPTION_CHARS = 4000

_LABELLED_DESCRIPTION = re.compile(r"^\**(?:description|描述)\**[:：]\**(.+)", re.IGNORECASE | re.MULTILINE)
_NOT_PROSE = re.compile(r"^```.*?(?:^```|\Z)|<!--.*?(?:-->|\Z)|^(?:#|---|\[?!\[)[^\n]*", re.DOTALL | re.MULTILINE)
_PLATFORM = re.compile("linux|macos|darwin|windows")
_PLATFORM_NAMES = {"macos": "darwin", "windows": "win32"}
_MARKUP = re.compile(r'[<>"`\\]|&#|&[lg]t;')
_FALSE_WORDS = ("", "false", "no", "n", "off", "0")
_ALL_PATHS = re.compile(r"""[-\s\[\]"',]*+(?:\*\*[-\s\[\]"',]*+)*+""")
_CONFIG_KEY = re.compile(r"""\bconfig["']?:""")
_ARGUMENT = re.compile(r"\$(?:ARGUMENTS|\{CLAUDE_|\{HERMES_|\{user_config\.)")
_POSITIONAL_ARGUMENT = re.compile(r"\$\d")
_INLINE_COMMAND = re.compile(r"!(?:(?<!\S!)`[^`\n]++`|(?<=```!))")


class Restriction(Enum):
    """A limit that a skill's author sets. Each host enforces some of them."""

    NO_MODEL_INVOCATION = "disable-model-invocation"
    NO_IMPLICIT_INVOCATION = "allow_implicit_invocation"
    OTHER_PLATFORM = "platforms"
    MATCHING_PATHS = "paths"


@dataclass(frozen=True)
class ParsedSkill:
    path: str
    # The name in the frontmatter; empty if it is missing or unsafe.
    declared_name: str
    description: str
    body: str
    # The keys of the frontmatter's non-empty fields, and `metadata.config` for that key at any depth.
    fields: frozenset[str]
    # Each with the reason that the user is given.
    restrictions: dict[Restriction, str]
    # Set by the walk: the name under the root's convention, and the other entries of the skill's directory.
    name: str = ""
    bundled_names: tuple[str, ...] = ()
    _capabilities: dict[tuple[object, ...], Capability] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def uses_substitution(self) -> bool:
        """Whether the body has arguments or variables that a host's loader fills in."""
        takes_arguments = "argument-hint" in self.fields or not self.path.endswith("/SKILL.md")
        return bool(_ARGUMENT.search(self.body) or (takes_arguments and _POSITIONAL_ARGUMENT.search(self.body)))

    @cached_property
    def uses_inline_commands(self) -> bool:
        return _INLINE_COMMAND.search(self.body) is not None

    @cached_property
    def uses_bundled_files(self) -> bool:
        # Some skills write FORMS.md for forms.md.
        body = self.body.lower() if self.bundled_names else ""
        return any(name.lower() in body for name in self.bundled_names)

    @cached_property
    def aliases(self) -> tuple[str, ...]:
        """The other names by which users and their settings refer to the skill."""
        namespace, separator, short_name = self.name.rpartition(":")
        names = (short_name, self.declared_name, self.declared_name and namespace + separator + self.declared_name)
        return tuple(name for name in dict.fromkeys(names) if name and name != self.name)

    def get_capability(self, *, with_body: bool, **flags: Any) -> Capability:
        """Return the same object for the same arguments, so that its cached digest survives a rescan."""
        key = (with_body, *flags.values())
        if key not in self._capabilities:
            fields = {"body": self.body if with_body else "", "path": self.path, "aliases": self.aliases, **flags}
            self._capabilities[key] = Capability(f"skill:{self.name}", "skill", self.name, self.description, **fields)
        return self._capabilities[key]


def parse_skill_file(text: str, path: str) -> ParsedSkill:
    """Raise BadInput with the reason if `text` is not a usable skill."""
    if "\0" in text:
        raise BadInput("it is not text")
    fields, body = split_frontmatter(text)
    name = parse_word(fields.get("name", "")).replace("\\_", "_")
    if len(name) > MAX_NAME_CHARS:
        raise BadInput(f"its name is longer than {MAX_NAME_CHARS} characters")
    description = parse_text(fields.get("description", "")) or _extract_summary(body)
    if when_to_use := parse_text(fields.get("when-to-use") or fields.get("whentouse", "")):
        description = f"{description} {when_to_use}".strip()
    if not description:
        raise BadInput("it has no description and no text")
    keys = [key for key, value in fields.items() if value.strip()]
    if _CONFIG_KEY.search(fields.get("metadata", "")):
        keys.append("metadata.config")
    return ParsedSkill(
        path,
        name if is_safe_name(name) else "",
        description[:MAX_DESCRIPTION_CHARS],
        body,
        frozenset(keys),
        _find_restrictions(fields),
    )


def parse_skill(text: str, default_name: str, path: str) -> Capability:
    """Return the skill as a request with no host gets it. Raise BadInput with the reason if it is not offered."""
    skill = parse_skill_file(text, path)
    for restriction, reason in skill.restrictions.items():
        if restriction is not Restriction.MATCHING_PATHS:
            raise BadInput(reason)
    name = skill.declared_name or default_name
    return Capability(f"skill:{name}", "skill", name, skill.description, body=skill.body, path=path)


def is_safe_name(name: str) -> bool:
    """Return whether `name` is free of control characters and markup, and so stays text in a prompt or a terminal."""
    return name.isprintable() and not _MARKUP.search(unicodedata.normalize("NFKC", name))


def _find_restrictions(fields: dict[str, str]) -> dict[Restriction, str]:
    restrictions = {}
    # A value that cannot be resolved, such as an alias in invalid YAML, counts as true.
    flag = fields.get("disable-model-invocation") or fields.get("disablemodelinvocation")
    if flag and parse_word(flag).lower() not in _FALSE_WORDS:
        restrictions[Restriction.NO_MODEL_INVOCATION] = "it sets disable-model-invocation"
    platforms = _PLATFORM.findall(fields["platforms"].lower()) if "platforms" in fields else ()
    if platforms and sys.platform not in (_PLATFORM_NAMES.get(name, name) for name in platforms):
        restrictions[Restriction.OTHER_PLATFORM] = f"it is only for {', '.join(platforms)}"
    if "paths" in fields and not _ALL_PATHS.fullmatch(parse_text(fields["paths"])):
        restrictions[Restriction.MATCHING_PATHS] = "the host lists it only after a file that matches its paths is read"
    return restrictions


def _extract_summary(body: str) -> str:
    """Return the substitute for a missing description: the first paragraph of prose, else the title."""
    start = body[:MAX_DESCRIPTION_CHARS]
    if labelled := _LABELLED_DESCRIPTION.search(start):
        return " ".join(labelled[1].split())
    prose = _NOT_PROSE.sub("", start).strip() or start.lstrip("# ")
    return " ".join(prose.partition("\n\n")[0].split())
