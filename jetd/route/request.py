"""What a prompt asks for, as opposed to what it pastes, quotes or rules out."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from jetd.route.pasted import find_own_text

_MAX_OWN_CHARS = 200_000

# A quoted name or short phrase is the user's own; a quotation of three words or more is someone else's.
_QUOTATION = re.compile(
    r"\"[^\"\n]{1,600}\"|“[^”\n]{1,600}”|„[^“”\n]{1,600}[“”]|«[^»\n]{1,600}»|「[^」\n]{1,600}」|『[^』\n]{1,600}』"
    r"|`[^`\n]{1,600}`|(?<!\w)['‘](?:[^'’\n]|(?<=\w)['’](?=\w)){1,600}+['’](?!\w)"
)
_QUOTED_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,3}|[^\s\u3040-\u30ff\u3400-\u9fff]+")
_MIN_QUOTATION_WORDS = 3
_URL_PATH = re.compile(r"(https?://[^\s/]+)/[!-~]*")
_PATH = re.compile(
    r"(?<![\w/\\.:~@-])(?:[A-Z]:|[\w.~@-]*+)(?P<directories>(?:[/\\][\w.@-]++(?=[/\\]))*+)[/\\](?P<base>[\w.@-]*+)",
    re.ASCII,
)
_FILE_EXTENSION = re.compile(r"\.[A-Za-z]\w{0,5}\.?$")

_CLAUSE_START = (
    r"(?:^|(?<=[\n,;:.!?(，。；：！？（—–])|(?<= - )|(?<=^[-*] )"
    r"|\b(?:but|and|just|please|so|then|mais|et|pero|y|aber|und|bitte|но|и|а|только|пожалуйста)\s)\s{0,3}"
)
_CLAUSE_TEXT = (
    r"(?:(?!\s(?:but|just|instead|mais|pero|sino|sondern|aber|но|а)\s|\s-\s)[^\n,;.!?)，。；！？）、—–]|\.(?=\w))"
)
# Negation is a closed grammatical class, so patterns can cover it. Only prohibitions count: "users cannot sign in"
# and "I don't know how to deploy" are requests.
_LEADING_MARKERS = (
    r"(?:do\s+not|don['’]?t|never)\s+(?!forget|know|understand|see\b|remember|get\b|have\b|mind|think|hesitate|really)",
    r"(?:you\s+(?:must|should|need)\s?n[o']t|avoid\s+(?=using|running)|skip\s+(?=the|\w+ing\b)|not\s+(?!sure|only))",
    r"no\s+(?=[\w/-]+(?:\s[\w-]+)?\s+(?:needed|required|necessary|please|yet|this\s+time|skill|tool)\b)",
    r"(?:ne\s+|n['’])(?!oublie|hésite|sais)\w+\s+(?:surtout\s+)?(?:pas|jamais|rien)\b|ne\s+pas\s|pas\s+(?:besoin|de)\b",
    r"(?:no|nunca)\s+(?:l[oa]s?\s+)?(?!olvides|sabes)(?:\w+(?:[^d]es|gas|bas)|use|usar|hace\s+falta)\b",
    r"(?:nicht|kein\w*)\s|(?:verwende|benutze|nutze|starte|mach|führe?)\s(?:\S+\s){0,4}?(?:nicht|kein\w*)\b",
    r"не\s+(?!забудь)(?:надо|нужно|\w+(?:й|йте|ь|ите)(?<!ось))\b",
)
_FREE_MARKERS = (
    r"\b(?:(?:I|we)\s+(?:do\s+not|don['’]?t)\s+(?:want|need)|you\s+(?:do\s+not|don['’]?t)\s+(?:need|have)\s+to"
    r"|no\s+need\s+(?:to|for)|rather\s+than|instead\s+of|(?:I['’]m|I\s+am)\s+not\s+asking"
    r"|without\s+(?=\w+ing\b(?<!thing)|(?:the\s+)?\W?\w+[-_]\w|the\s+\S+\s+(?:skill|tool))"
    r"|sans\s+(?=\w+er\b)|sin\s+(?=\w+[aei]r\b)|ohne\s+(?=(?:\S+\s){0,4}zu\s)|au\s+lieu\s+de|en\s+(?:vez|lugar)\s+de)",
    r"不要(?!忘)|(?<![能可用好])不用(?!了?[，。]|谢)|不需要|无需|不必|请勿|不许|不准(?!确)|先不|暂不|而不是"
    r"|(?:(?<=[先但请，。；,\s])|(?<=千万)|^)别(?![的人名忘处])",
)
# Japanese and Korean put the negation last, and German often does.
_TRAILING_MARKERS = (
    r"(?<!忘れ)ないで(?!す)|なくて(?:いい|よい|良い)|[はも]不要|[せわ]ずに?|(?<!잊)지\s?(?:마|말)|필요\s?없"
    r"|(?<!geht)(?<!funktioniert)\snicht\s(?:verwenden|benutzen|nutzen|ausführen|deployen)"
)
_PROHIBITION = re.compile(
    rf"(?:{_CLAUSE_START}(?:{'|'.join(_LEADING_MARKERS)})|{'|'.join(_FREE_MARKERS)}){_CLAUSE_TEXT}{{0,200}}",
    re.IGNORECASE | re.MULTILINE,
)
_TRAILING_PROHIBITION = re.compile(
    r"(?:^|(?<=[\n,.，。、！？])|(?<=[고되만] )|(?<=けど))"
    rf"(?:(?!けど|[고되만] ){_CLAUSE_TEXT}){{1,80}}?(?:{_TRAILING_MARKERS})"
)


class Request(NamedTuple):
    # The user's own sentences, without quotations, directory names and prohibitions.
    text: str
    # The clauses that forbid something.
    prohibitions: str = ""
    # `text` with the pasted and quoted material, or empty if there is none.
    context: str = ""


def abridge_text(text: str, max_chars: int) -> str:
    """Return the first three quarters and the last quarter of `max_chars` characters."""
    tail = max_chars // 4
    return text if len(text) <= max_chars else f"{text[: max_chars - tail - 1]}\n{text[-tail:]}"


def _remove_quotation(match: re.Match[str]) -> str:
    return " " if len(_QUOTED_WORD.findall(match[0][1:-1])) >= _MIN_QUOTATION_WORDS else match[0]


def _remove_directories(match: re.Match[str]) -> str:
    """Keep a path's file name. `CI/CD` and `/command` are no paths."""
    has_extension = bool(_FILE_EXTENSION.search(match["base"]))
    if has_extension and (match["directories"] or not match[0].startswith("/")):
        return match["base"]
    return " " if match["directories"] or (len(match[0]) > 1 and not match["base"]) else match[0]


def _split_prohibitions(text: str) -> tuple[str, str]:
    found: list[str] = []

    def collect_clause(match: re.Match[str]) -> str:
        found.append(match[0])
        return " "

    text = _PROHIBITION.sub(collect_clause, text)
    if not text.isascii() or "nicht" in text:
        text = _TRAILING_PROHIBITION.sub(collect_clause, text)
    return text, "\n".join(found)


# The scorer and the policy both parse each task.
@lru_cache(maxsize=4)
def parse_request(prompt: str) -> Request:
    # An accent typed as a combining character would split its word in two.
    own = unicodedata.normalize("NFC", abridge_text(find_own_text(prompt), _MAX_OWN_CHARS))
    text = _QUOTATION.sub(_remove_quotation, own)
    if not any(map(str.isalpha, text)):
        text = own
    if "/" in text or "\\" in text:
        text = _PATH.sub(_remove_directories, _URL_PATH.sub(r"\1", text))
    has_context = len(prompt) > _MAX_OWN_CHARS or len("".join(prompt.split())) - len("".join(text.split())) > 8
    text, prohibitions = _split_prohibitions(text)
    context = _split_prohibitions(abridge_text(prompt, 6_000))[0] if has_context else ""
    if has_context and len(prompt) > 600 + len(text):
        context = f"{abridge_text(text, 300)}\n{context}"
    return Request(text.strip(), prohibitions, context.strip())
