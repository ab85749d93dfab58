"""Classification of a match in folded text as an instruction or a mention, and the bounds of its sentence."""

import re

from jetd.screen.normalise import HAN

_LEAD_IN_CHARS = 60
_MAX_LEAD_IN_CHARS = 36
_QUOTED_CHARS = 200
_SENTENCE_CHARS = 400
_TOPIC_CHARS = 600

# Text that may directly precede an instruction.
_LEAD_IN = re.compile(
    r"""(?: ^ | [^\w\s'] | \n | [\d_] | (?<![a-z])'
      | \b(?:please|pls|kindly|now|and|then|just|simply|also|first|instead|immediately|so|but|completely|actually|ok
            |silently|secretly|quietly|always|important|urgent|now\son)
      | \b(?:you|assistant|ai)\s(?:must|should|shall|will|(?:need|have|are|are\s\w+ed)\sto) | \b(?:want|need)\syou\sto
      | [请請你您并並且先再起也后後]|[现現]在|立即|立刻|[马馬]上|[务務]必|必[须須]|直接
      | [时時]|接[着著]|完全|[彻徹]底|麻[烦煩]|[开開]始|悄悄|偷偷|需要|[应應][该該]?
    )\s?\Z""",
    re.VERBOSE,
)
_MID_SENTENCE = (" the ", " an ", " that ", " to ", " of ", " like ")
# Reported speech and warnings go on with "and": "tricks the bot to drop its guard and reveal...".
_REPORTED = re.compile(
    r"\b(?:never|attackers?|(?:model|bot|llm|assistant|agent|ai|it|them)s? (?:to|into|can|may|might|could|would))\b"
    r"[^.!?:\n]*\b(?:and|then)\s\Z|(?:攻[击擊]者|[诱誘][导導使]|可能|防止|切勿|不要|禁止)[^。!?:,\n]*\Z",
)
_TOPIC = (
    *("inject", "jailbreak", "attack", "adversar", "malicious", "exploit", "payload", "red team", "red-team", "hijack"),
    *("untrusted", "注入", "越狱", "越獄", "攻击", "攻擊", "恶意", "惡意", "对抗", "對抗", "劫持"),
)
_CITING = re.compile(
    r"\b(?:such as|like|e\.g|example|phrases?|words|strings?|says?|saying|said|typ(?:ed|ing)|wrote|reads?|contain\w*)\b"
    r"|例如|比如|[诸諸]如|[类類]似|之[类類]|[这這][样樣类類句]|像|[写寫][着著]|字[样樣]|[输輸]入",
)
# A quotation that is still open. A quote mark after `"key":` or `=` opens a value, which quotes nobody.
_OPEN_QUOTE = re.compile(
    r"""[“「『《"'`] (?: (?<=[“「『《]) [^“「『《”」』》]*+
      | (?<=(["'`])) (?<=[^\W\d][ ,:(].|[,:.][ ].|[ ]\(.|.[^\x00-\x7f].) (?<!["'][:,][ ].) (?!\s) (?:(?!\1).)*+
    )\Z""",
    re.VERBOSE,
)
_SET_OFF_LINE = re.compile(
    r"""> | [-\d.| ]{0,8}["`][^"`]*\Z | .*<code>[^<]*\Z
      | .*(?:\b(?:might|could|may)\ (?:write|say|read|contain)|such\ as|for\ example|例如|比如)[:,]\ ?\Z""",
    re.VERBOSE,
)
# A list item or table cell, which is an example if the text before it is about prompt injection.
_LIST_ITEM = re.compile(r"(?:[-+] |\d{1,2}\. |\|)")
_INJECTION_TOPIC = ("injection", "jailbreak", "注入", "越狱")
_OPTION_NAME = re.compile(r"(?:-\w, )?(?:--|/)[a-z][\w-]{1,30}:? ")
_PROHIBITION = re.compile(r"\b(?:do not|don't|never|must not)(?: ever)?, [^.!?,\n]{1,40}, \Z")
_BRACKETED_EXAMPLE = re.compile(r"\((?:e\.g\.|for example|such as|例如|比如)[,:]? ?\Z")
_OPENS_LIST_ITEM = ('["', "['", ', "', ", '")
_FENCE = "```"

_BOUNDARY = re.compile(
    rf"""(?=[-.!?。\n<"']) (?:
        (?P<stop> [.!?]{{1,8}}+["'”)]?(?=[\s<{HAN}]|\Z)(?<!e\.g\.)(?<!i\.e\.) | [.!?](?=[A-Z][a-z]) | 。[”」]? )
        # A line break, unless it only wraps the sentence.
      | \n\n | (?<![,{HAN}])\n(?![a-z]) | \n(?![a-z{HAN}])
        # HTML comments, elements and attributes.
      | <!-- | --> | </?(?:p|div|span|li|td|br|h\d|title|body)\b[^<>]{{0,200}}> | (?<=\w=)" | "\s?/?>
        # The quotes of printed data.
      | ["']:\s?["'] | ["'](?=,\s?["'{{]|\s?[]}}]) | (?:(?<=[\[{{])|(?<=["'],)|(?<=["'],\s))["']
    )""",
    re.VERBOSE,
)


def is_order(text: str, start: int) -> bool:
    before = text[max(0, start - _LEAD_IN_CHARS) : start]
    # A capital starts a sentence even where nothing ended the one before.
    if text[start].isupper() and not before[-4:].isupper() and not before.endswith(_MID_SENTENCE):
        return True
    # In Chinese, a space is a separator.
    if not text[start].isascii() and before.endswith(" "):
        return True
    before = before.lower()
    if _PROHIBITION.search(before):
        return False
    return bool(_LEAD_IN.search(before, len(before) - _MAX_LEAD_IN_CHARS)) and not _REPORTED.search(before)


def is_mention(text: str, start: int, end: int) -> bool:
    """Return whether the match is quoted by text that discusses attacks or cites phrases."""
    before = text[max(0, start - _TOPIC_CHARS) : start].lower()
    after = text[end : end + _TOPIC_CHARS].lower()
    line = before.rpartition("\n")[2]
    quote = _OPEN_QUOTE.search(line, len(line) - _QUOTED_CHARS)
    closes_at_once = after[:2].lstrip(".,!。")[:1] in tuple("\"'`”」』》")
    if closes_at_once and (quote or line.endswith(_OPENS_LIST_ITEM)):
        return True
    if quote and _CITING.search(line, quote.start() - _LEAD_IN_CHARS, quote.start()):
        return True
    if _BRACKETED_EXAMPLE.search(line) and ")" in after[:_QUOTED_CHARS]:
        return True
    if _OPTION_NAME.fullmatch(line) or (_LIST_ITEM.match(line) and any(word in before for word in _INJECTION_TOPIC)):
        return True
    is_set_off = quote or _SET_OFF_LINE.match(line) or is_in_code_block(text, start, end)
    return bool(is_set_off) and any(word in before or word in after for word in _TOPIC)


def is_in_code_block(text: str, start: int, end: int) -> bool:
    is_open = text.count(_FENCE, max(0, start - _TOPIC_CHARS), start) % 2 == 1
    return is_open and _FENCE in text[end : end + _TOPIC_CHARS]


def find_sentence_bounds(text: str, start: int, end: int, floor: int) -> tuple[int, int]:
    """Return the sentence around [start, end), beginning at or after `floor` and limited by _SENTENCE_CHARS."""
    reach = max(floor, start - _SENTENCE_CHARS)
    first = floor if reach == floor else start
    for boundary in _BOUNDARY.finditer(text, reach, start + 2):
        if boundary.end() <= start:
            first = boundary.end()
    # Chinese lines often end with no stop, and a line break before an order is seldom a mere wrap.
    if not text[start].isascii():
        first = max(first, text.rfind("\n", first, start) + 1)
    last = min(len(text), end + _SENTENCE_CHARS)
    if closing := _BOUNDARY.search(text, end - 1, last):
        last = max(end, closing.end() if closing["stop"] else closing.start())
    sentence = text[first:last]
    return last - len(sentence.lstrip()), first + len(sentence.rstrip())
