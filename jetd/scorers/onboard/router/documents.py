"""A capability as the text that the encoder reads, and the uses that its description excludes."""

import json
import re
from collections.abc import Iterator

from jetd.route.pool import Capability
from jetd.scorers.onboard.router.terms import split_identifiers

NAME_CHARS = 200
DESCRIPTION_CHARS = 2_000
_DETAIL_CHARS = 12_000
# The description must leave room in the encoder's input for the start of the body.
_ENCODED_DESCRIPTION_CHARS = 600
_ENCODED_DETAIL_CHARS = 600

_SCHEMA_WORDS = re.compile(
    r'"(?:description|title)":\s*("(?:[^"\\]|\\.)*")|("[^"\\]+")(?<!"properties")(?<!"items"):\s*\{|"enum":\s*\[([^][]*)\]'
)
_CODE_AND_MARKUP = re.compile(r"(?s)```.*?(?:```|\Z)|\(https?://\S*\)|[#*|`>]+|-{2,}")
# An exclusion runs from its marker to the end of the sentence.
_EXCLUSION = re.compile(
    r"(?:\b(?:(?:do\s+not|don['’]t|never|(?:should|must)\s+not(?:\s+be)?)\s+(?:use|trigger|invoke|activate|load|apply)d?"
    r"(?:ed)?\b(?:\s+(?:it|this(?:\s+skill|\s+tool)?))?(?:\s+(?:for|when|if|on|to)\b)?"
    r"|not\s+(?:(?:intended|meant|suitable|designed|to\s+be\s+used)\s+)?for\b|skip\s+(?:for|when|if)\b"
    r"|(?:does\s+not|doesn['’]t)\s+(?:cover|handle|support|apply\s+to|trigger\s+(?:on|for))|out\s+of\s+scope:"
    r"|ne\s+pas\s+(?:l')?utiliser|no\s+(?:lo\s+)?(?:usar|uses?|utilizar)\s+(?:para|con|en)|nicht\s+für"
    r"|не\s+(?:использ\w+|для|подходит))"
    r"|不(?:适用|适合|要?用)[于在]?|不(?:处理|负责|支持|触发)|勿用于?)"
    r"(?P<after>(?:[^.。;；!\n]|\.(?=\w))*)[.。;；]?"
    # Japanese and Korean put the negation last.
    r"|(?<![^.。;；\n])(?P<before>[^.。;；\n]{2,200}?)(?:には?使(?:用し|わ)ない|は対象外|에는?\s*사용하지)[^.。\n]*[.。]?",
    re.IGNORECASE,
)


def split_exclusions(description: str) -> tuple[str, list[str]]:
    """Return `description` without sentences such as "Not for Word files", and what each of those excludes."""
    description = " ".join(description[:DESCRIPTION_CHARS].split())
    excluded = [(match["after"] or match["before"] or "").strip(" :：,") for match in _EXCLUSION.finditer(description)]
    return _EXCLUSION.sub("", description).strip(), [text for text in excluded if text]


def _find_parameter_words(schema: str) -> Iterator[str]:
    """Yield names, descriptions and enum values, without JSON Schema's own keywords."""
    for match in _SCHEMA_WORDS.finditer(schema):
        literal = match[match.lastindex or 0]
        try:
            yield " ".join(map(str, json.loads(f"[{literal}]")))
        except ValueError, RecursionError:
            yield literal


def extract_detail(capability: Capability) -> str:
    """Return the start of a skill's body, or the words of a tool's schema."""
    return capability.body[:_DETAIL_CHARS] or " ".join(_find_parameter_words(capability.schema[:_DETAIL_CHARS]))


def strip_markup(text: str) -> str:
    return _CODE_AND_MARKUP.sub(" ", text)


def format_title(capability: Capability) -> str:
    """Return the name as words. A tool's name is preceded by its server's."""
    group = "" if capability.is_skill or capability.group in capability.name else capability.group[:NAME_CHARS]
    return " ".join(split_identifiers(f"{group} {capability.name[:NAME_CHARS].removeprefix('mcp__')}").split())


def format_document(capability: Capability) -> str:
    """Return the text that the embedder reads."""
    description, _ = split_exclusions(capability.description)
    detail = " ".join(strip_markup(extract_detail(capability)[: 4 * _ENCODED_DETAIL_CHARS]).split())
    return f"{format_title(capability)}: {description[:_ENCODED_DESCRIPTION_CHARS]} | {detail[:_ENCODED_DETAIL_CHARS]}"
