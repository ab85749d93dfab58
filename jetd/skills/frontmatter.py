"""Read a Markdown file's frontmatter as its author meant it.

Much of it is not valid YAML (`description: Flags: --all`), so each field is read separately. The YAML parser is
used only for syntax that needs it, which also keeps thousands of files quick to read.
"""

import re
import textwrap
from contextlib import suppress

from jetd.errors import BadInput

_MAX_FIELD_CHARS = 16_000
# A licence or a generator's notice may precede the frontmatter.
_PREAMBLE = r"(?>\s*+<!--(?s:.*?)-->)*+\s*+"
_FRONTMATTER = re.compile(_PREAMBLE + r"---[ \t]*+\n((?:.*+\n)*?)(?:---|\.\.\.)[ \t]*+$", re.MULTILINE)
_UNCLOSED_FRONTMATTER = re.compile(_PREAMBLE + r"---\s++[\w-]++:")
# A file that was copied out of a chat.
_FENCED = re.compile(r"\s*+(`{3,}+)\w*+\n(---.*)\n\1\s*+", re.DOTALL)
# A full-width colon after Chinese words is prose.
_KEY = re.compile(r"""\n["']?([^\W\d][\w-]*+)["']?[ \t]*+(?::(?!//)|(?<=[ -~])：)""")
# A line that starts with a flow mapping, an explicit, merge or escaped key, a tag, an anchor or an alias.
_ADVANCED_KEY = re.compile(r'\n(?:[{?<!&*]|"[^"\n\\]*+\\)')
_NODE_PROPERTIES = re.compile(r"\A\s*+(?:[!&]\S*+\s++)++")
_ADVANCED_VALUE = re.compile(r":\s++[!&*]")
_FLOW_ENTRY = re.compile(r"""[{,]\s*+["']?([\w-]++)["']?\s*+:([^,}]*+)""")
_PLAIN_WORD = re.compile(r"(?!null)[\w-]*+")
_UNINDENTED_LINE = re.compile(r"\n\S")
_COMMENT_LINE = re.compile(r"^#.*", re.MULTILINE)
_COMMENT = re.compile(r"(?<!\S)#.*")
_BLOCK_HEADER = re.compile(r"[|>][-+\d]{0,2}[ \t]*+(?:#.*)?(?:\n|$)")


def split_frontmatter(text: str) -> tuple[dict[str, str], str]:
    """Return the top-level fields, as YAML source by lower-case hyphenated key, and the body."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[2]
    if frontmatter := _FRONTMATTER.match(text):
        return _parse_fields(frontmatter[1]), text[frontmatter.end() :].strip()
    if _UNCLOSED_FRONTMATTER.match(text):
        raise BadInput("its frontmatter has no closing ---")
    return {}, text.strip()


def _parse_fields(source: str) -> dict[str, str]:
    if source[:1].isspace() or source.startswith("#"):
        source = textwrap.dedent(_COMMENT_LINE.sub("", source))
    source = f"\n{source}"
    _, *parts = _KEY.split(source)
    fields = dict(zip(parts[::2], parts[1::2], strict=True))
    if _ADVANCED_KEY.search(source) or _ADVANCED_VALUE.search(source):
        fields = _resolve_with_yaml(source, fields)
    return {key.lower().replace("_", "-"): value for key, value in fields.items()}


def _resolve_with_yaml(source: str, fields: dict[str, str]) -> dict[str, str]:
    from jetd.safe_yaml import load_yaml

    with suppress(ValueError):
        if isinstance(document := load_yaml(source), dict):
            # A plain value keeps its source, in which `#` need not start a comment.
            plain = {key: value for key, value in fields.items() if not value.lstrip().startswith(("!", "&", "*"))}
            return {str(key): _quote_value(value) for key, value in document.items()} | plain
    flow_entries = _FLOW_ENTRY.findall(source) if source.lstrip().startswith("{") else ()
    return dict(flow_entries) | {key: _NODE_PROPERTIES.sub("", value) for key, value in fields.items()}


def _quote_value(value: object) -> str:
    # Aliases can repeat a long scalar, so a collection is cut before it is joined.
    items = [str(item)[:200] for item in value[:50] if isinstance(item, str)] if isinstance(value, list) else [value]
    text = ", ".join(str(item) for item in items if isinstance(item, str | int | float))
    return "'" + " ".join(text[:_MAX_FIELD_CHARS].split()).replace("'", "''") + "'"


def parse_word(source: str) -> str:
    """Return a name or a flag, which ends at a comment or a stray line."""
    source = source.strip()
    if _PLAIN_WORD.fullmatch(source):
        return source
    return parse_text(_COMMENT.sub("", _UNINDENTED_LINE.split(source, 1)[0]))


def parse_text(source: str) -> str:
    """Return a YAML scalar of any style as one line. A `#` stays, because it is far more often `issue #12`."""
    if not source:
        return ""
    value = source.strip()[:_MAX_FIELD_CHARS]
    if "\n#" in value:
        value = _COMMENT_LINE.sub("", value).strip()
    if header := _BLOCK_HEADER.match(value):
        value = value[header.end() :]
    elif value.startswith(("'", '"')):
        value = _unquote_scalar(value)
    elif value in ("~", "null"):
        return ""
    # Splitting a long description into words is a large part of the time, and seldom changes it.
    return value.strip() if value.isprintable() and "  " not in value else " ".join(value.split())


def _unquote_scalar(source: str) -> str:
    inner = source[1:-1]
    is_enclosed = source[0] == source[-1]
    if is_enclosed and "\\" not in inner and source[0] not in inner:
        return inner
    from jetd.safe_yaml import load_yaml

    with suppress(ValueError):
        if isinstance(value := load_yaml(source), str):
            return value
    return inner if is_enclosed else source
