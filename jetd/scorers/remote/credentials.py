"""Decide whether normalised text holds a credential, and so may not leave the machine.

Every repeat is bounded, or possessive behind a guard that lets it start only once in a run, so time is linear.
"""

import re

from jetd.scorers.remote.structured import find_structured_values, find_table_values
from jetd.screen.normalise import HAN

TOKEN = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        (?:sk|pk|rk)-(?=[\w-]{0,60}[0-9A-Z])[\w-]{16,} | sk-[a-z]{20,} | (?:sk|rk)_(?:live|test)_\w{10,}
        | (?:gh[pousr]|hf|npm|vck|gsk|whsec)_[A-Za-z0-9]{16,} | github_pat_\w{20,} | (?:glpat|pypi)-[\w-]{20,}
        | xox[a-z]-[\w-]{10,} | (?:AKIA|ASIA|LTAI|AKID)[A-Za-z0-9]{12,} | AIza[\w-]{30,}
        | (?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*
        | (?:BEGIN|END)[A-Z ]{0,20}PRIVATE[ ]KEY
        | (?:hooks\.slack\.com/services|discord\.com/api/webhooks)/[\w/-]{30,}
    )""",
    re.VERBOSE | re.ASCII,
)
# The patterns from here to holds_credential() read lower-case text.
_IN_HEADER_URL_OR_COMMAND = re.compile(
    r"""authorization["']?\s{0,3}[:=]\s{0,3}["']?(?:bearer|basic|token|digest)\s{1,3}(?P<header>\S{4,200})
    | bearer\s{1,3}(?=[a-z_.-]{0,60}\d)(?P<bearer>[\w.~+/=-]{12,200})
    | cookie:\s{0,3}[\w.-]{1,60}=(?P<cookie>\S{6,200})
    | ://[^\s/:@]{0,100}+:(?P<url>[^\s/@]{1,200}+)@
    | curl[ ](?:[^\n]{0,200}?[ ])?(?:-u|--user)[ =]?[^\s:]{1,100}+:(?P<curl>\S{1,200})
    | mysql[a-z]{0,5}[ ](?:[^\n]{0,200}?[ ])?-p(?!\d{1,5}\b)(?P<mysql>\S{4,200})
    | sshpass[ ]-p[ ]?(?P<sshpass>\S{1,200})""",
    re.VERBOSE | re.ASCII,
)
_LABEL = re.compile(
    r"""(?P<sure>pass(?:word|wd|phrase|code)
        | (?:api|access|secret|private|signing|encryption|license|master|wifi)[ _-]?key
        | (?:access|auth|api|refresh|session|bearer|bot)[ _-]?token | (?:client|app|api)[ _-]?secret
        | session[ _-]?cookie | (?:seed|recovery)[ ]phrase
        | 密[ ]?[码碼钥鑰匙] | [秘私金][钥鑰] | 口令 | 助记词)
    | token | secret | credentials? | pwd | _key | session[_-]?id | (?<![a-z])(?:pass(?!_)|pw|pin|otp|cv[vc]2?|ssn)
    | (?:security|verification|recovery|backup)[ ]code | social[ ]security[ ]number
    | 令牌 | 權杖 | [凭憑][据证證] | (?:验证|驗證|授权|安全|恢复)[码碼]""",
    re.VERBOSE,
)
# "The password for the server is", "密码已改为".
_LINK = r"""(?:[ ](?:for|of|to|on|at)(?:[ ][^\s:=]{1,40}){1,5}? | [ ]?\([^()\n]{1,40}\))?
    (?P<link>(?:\s{0,40}+(?:[:=>]|(?:is|was|(?:set|changed)[ ]to|now)\b
        |(?:[已就都还]|默认|暂时)?(?:[修更]?[改换]|更新|[设設重][置定]?)?[是为為成]了?|如下)){1,3}+)"""
# These also join a label to ordinary words, so the value must look like a secret: "password issued:", "password to".
_WEAK_LINK = rf"""(?P<weak_link>(?:(?<=')s|[ ](?:to|remains|(?:will|should)[ ]be|->|[-–—→]))(?=[ ])
    | (?:[ ][a-z]{{1,12}}){{1,2}}:(?=\s{{0,4}}[!-~]{{0,40}}[a-z]) | —— | [{HAN}]{{1,5}}[是为為成:](?=[ ]?[!-~]))"""
_AFTER_LABEL = re.compile(
    rf"""(?:_[a-z0-9]{{1,12}}){{0,2}}(?!(?<=[a-z])[a-z])["'`*\]\\]{{0,3}}(?:[ ]?(?:码|code|number))?
    (?:{_LINK} | {_WEAK_LINK})?
    (?P<gap>[\s*|]{{0,40}}+)(?P<quote>\\?["'`“‘「『【])?
    (?P<value>[!-~\u00a1-\u052f]{{1,200}}+|[{HAN}]{{2,10}}+(?![{HAN}]))""",
    re.VERBOSE,
)
# "The password is 12 characters long."
_QUANTITY = re.compile(r"\d{1,4}(?:[-~]\d{1,3})?\+? ?(?:char|digit|bit|byte|[位个個次天年])")
# "hunter2 is my password."
_BEFORE_LABEL = re.compile(r"(?=[!-~]*[a-z]\d)[!-~]{6,}(?:[ ]is[ ](?:my|our|the)[ ](?:\w+[ ])?|[ ]?是我的)\Z")
_ENDS_PHRASE = re.compile(r"[.,!。\n]| for |\Z")
_PLACEHOLDER = re.compile(
    r"""(?:\$\{?[a-z_]+\}?|\$?\{\{.*|\{[a-z_]*\}?|<[a-z_-]+|<.*>|%\(?[a-z_]+\)?s?%?|\[[a-z]*\]?|x{3,}|your[a-z_-]*
    | (?:self|this|os|process|env|config|settings|request|args|user)[.\[].* | [a-z_.]+\((?:["')].*|[a-z_]*\)?)
    | [a-z]+[_.][a-z_.]+\(.*
    | (?:aes|argon|base|ed|oauth|pbkdf|rsa|sha|utf)-?(?:2(?:id)?|8|64|128|256|512|2048|4096|25519)
    | (?:optional|annotated|list|dict)\[.* | https?://.* | (?:api|access|auth|db|hashed|new)_(?:password|key|token))""",
    re.VERBOSE,
)
# What follows "the password is" or "password:" in a sentence or a declaration that gives none away.
_ORDINARY_WORD = re.compile(
    r"""a|an|the|this|that|these|your|my|our|its?|not?|never|always|now|also|still|only|too|very|at|in|on|of|to|for|by
    |from|with|and|or|if|when|what|how|where|why|then|as|is|are|you|we|i|one|any|some|use|go|see|click|open|enter|must
    |please|can|should|set|reset|sent|kept|lost|shown|known|given|read|written|hidden|stolen|wrong|weak|strong|secure|safe
    |long|short|empty|blank|valid|invalid|incorrect|optional|mandatory|necessary|unique|case-sensitive|like|more|less
    |str|secretstr|string|integer|number|boolean|object|bytes|text|none|null|nil|true|false|missing|being
    |visible|[a-z]{2,}(?:ed|ally|ely|tly|able)
    |(?:什|多少|啥|哪|否|空|不|一|用|必|在|由|指|怎|如何|请|点击|打开|进入|可|你|您|至少|最少|长度).*|.*[的吗呢了]""",
    re.VERBOSE,
)
_LINE_END = re.compile(r"[ \t]{0,40}(?:\n|$)")
_FIELD = re.compile(r"[\"'*]{0,2}[ ]?[:=][ \t*]{0,40}")
_BARE_WORD = re.compile(r"[a-z][a-z!@#$%&*+-]*")
_ENDS_FIELD = re.compile(f"[.;。](?![a-z])|{_LINE_END.pattern}")
_SELDOM_ORDINARY = ("secret", "pwd", "pw")
# Labels of numbers with only three or four digits.
_SHORT = ("cvv", "cvc", "pin", "密码", "密碼")
_MIN_SECRET_CHARS = 4
# What a schema, a form or a list of field names has where a configuration would have the secret.
_NOT_A_VALUE = re.compile(
    r"""string|text|none|null|true|false|required|optional|hidden|(?:var)?char\b.*|\(.*|.*:\s?|(?:\S+\s){3}.*
    |e?mail|user(?:name)?|name|type|(?:new|old|confirm|current)[ _-]?password|.*_(?:id|name|key|token|secret)""",
    re.VERBOSE,
)
_PUNCTUATION = "\"'`.,;:!?)*|-_=>\\"


def holds_credential(text: str) -> bool:
    """A secret's value must be there. Talk about passwords and keys is not a credential."""
    if TOKEN.search(text):
        return True
    lowered = text.lower()
    for found in _IN_HEADER_URL_OR_COMMAND.finditer(lowered):
        if not _is_placeholder(found[found.lastgroup or 0]):
            return True
    if any(_is_followed_by_secret(label) or _follows_secret(label) for label in _LABEL.finditer(lowered)):
        return True
    return any(map(_is_secret_value, find_structured_values(lowered)))


def find_credential_rows(text: str) -> list[tuple[int, int]]:
    """Return the spans of table rows that hold a credential, which only the distant header shows."""
    # Lower-casing "İ" would lengthen the text.
    rows = find_table_values(text.replace("İ", "I").lower())
    return [(start, end) for value, start, end in rows if _is_secret_value(value)]


def _is_secret_value(value: str) -> bool:
    bare = value.strip(_PUNCTUATION)
    return len(bare) >= _MIN_SECRET_CHARS and not (_is_placeholder(bare) or _NOT_A_VALUE.fullmatch(bare))


def _is_placeholder(value: str) -> bool:
    bare = value.strip(_PUNCTUATION)
    return not bare or bool(_PLACEHOLDER.fullmatch(bare))


def _follows_secret(label: re.Match[str]) -> bool:
    text, start = label.string, label.start()
    return bool(
        label["sure"] and _ENDS_PHRASE.match(text, label.end()) and _BEFORE_LABEL.search(text, start - 40, start)
    )


def _is_followed_by_secret(label: re.Match[str]) -> bool:
    after = _AFTER_LABEL.match(label.string, label.end())
    if after is None or _is_placeholder(after["value"]) or (after["weak_link"] and not label["sure"]):
        return False
    if _QUANTITY.match(label.string, after.start("value")):
        return False
    value = after["value"].strip(_PUNCTUATION)
    has_digit = any(map(str.isdigit, value))
    if "\n\n" in after[0] and not _LINE_END.match(label.string, after.end()):
        # A heading or a lead-in, and then a new paragraph.
        return False
    if not after["link"]:
        if not has_digit:
            # Chinese needs no link: "默认密码 admin。"
            is_in_chinese = label["sure"] and not label[0].isascii() and value.isascii() and value.isalpha()
            return bool(is_in_chinese and len(value) >= 5 and _ENDS_PHRASE.match(label.string, after.end()))
        stands_apart = after["gap"] or after["quote"] or not label[0].isascii()
        return bool(stands_apart) and len(value) >= (3 if value.isdigit() and label[0] in _SHORT else 6)
    if label["sure"]:
        return has_digit or bool(after["quote"]) or not _ORDINARY_WORD.fullmatch(value)
    if has_digit:
        return len(value) >= 3
    # "Token", "secret" and "pass" have everyday meanings, so a plain word counts only when it is assigned.
    is_assigned = after["link"] == "=" or (after["quote"] and label[0] != "pass") or _is_field(label, after, value)
    return value.isascii() and "_" not in value and len(value) >= (6 if is_assigned else 16)


def _is_field(label: re.Match[str], after: re.Match[str], value: str) -> bool:
    """As in "secret: swordfish", and not in "Rail Pass: Eurail prices" or "self.token = token"."""
    if not (_FIELD.fullmatch(label.string, label.end(), after.start("value")) and _BARE_WORD.fullmatch(value)):
        return False
    if label[0] == "_key" or label[0] in value or _ORDINARY_WORD.fullmatch(value):
        return False
    if label[0] in _SELDOM_ORDINARY:
        return True
    return ":" in after["link"] and bool(_ENDS_FIELD.match(label.string, after.start("value") + len(value)))
