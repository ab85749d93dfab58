"""Find credentials whose label and value are separated by syntax: tables, name and value fields, calls and commands.

The functions read lower-case text and yield candidate values. Every repeat is bounded, so time is linear.
"""

import re
from collections.abc import Iterator

# An identifier that ends in a word for a secret: DB_PASSWORD, spring.mail.password, "Admin password", 数据库密码.
_WORD = r"""(?:pass(?:word|wd|phrase|code)|(?<![a-z])(?:pass|pwd?|pin)|secret|token|credentials?|_salt|dsn
    |(?:api|access|secret|private|signing|encryption|license|master|account|auth|app)[ _.-]?key
    |密[码碼钥鑰]|[秘私][钥鑰]|口令|令牌)"""
_LABEL = rf"[\w.:/ -]{{0,60}}?{_WORD}"
_QUOTE = r"""\\?["'`]"""
_QUOTED = rf"""[nbru]?{_QUOTE}(?P<value>[^"'`\n]{{1,200}}){_QUOTE}"""
_VALUE = rf"""(?:{_QUOTE}|<!\[cdata\[)?(?P<value>[^\s"'`<,}}]{{1,200}})"""
_NAME_FIELD = rf"(?:name|key|id|label|env|var(?:iable)?){_QUOTE}?\s{{0,3}}(?:=>|[:=>])\s{{0,3}}{_QUOTE}?"
_VALUE_FIELD = rf"(?:value|val|default|data|content){_QUOTE}?\s{{0,3}}(?:=>|[:=>])[ ]{{0,3}}(?:[|>][+-]?\s{{1,40}})?"
# Up to a few other fields of the same entry, and never the start of the next entry.
_SAME_ENTRY = r"(?:(?!\bname\b|\bkey\b|\n\s{0,40}-[ ]|\n\n|/>|\})[\s\S]){0,200}?"

_HAS_WORD = re.compile(_WORD, re.VERBOSE)
_AFTER_WORD = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        # define('DB_PASSWORD', 'x'), a tuple, a subscript's assignment, and a default after a lookup.
        rf"{_QUOTE}\]?\)?\s{{0,40}}(?:,|=|\|\||\?\?|\?:|or\b)\s{{0,40}}(?:default[ ]?=[ ]?)?{_QUOTED}(?!\s{{0,3}}:)",
        # setPassword("x"), a typed declaration, Go's := and a shell default.
        rf"(?:\(|[ ]?:[ ]?[\w&'\[\]]{{1,20}}[ ]?=|[ ]\w{{1,10}}[ ]=|\[\d{{0,4}}\][ ]?=)[ ]?{_QUOTED}",
        r":[-=](?P<value>[^\s}]{1,200})\}",
        # <property name="password">x<, a property list, and a YAML block scalar.
        rf"(?:{_QUOTE}[^<>\n]{{0,80}}>|</(?:key|name)>\s{{0,40}}<(?:string|value)>)(?P<value>[^<\s]{{1,200}})</",
        r":[ ]{0,3}[|>][+-]?[ ]{0,3}\r?\n\s{1,40}(?P<value>\S{1,200})",
    )
]
_NAME_BEFORE_WORD = re.compile(rf"(?:{_NAME_FIELD}|variable[ ]\")[\w.:/ -]{{0,60}}\Z")
_VALUE_AFTER_NAME = re.compile(rf"(?![a-z_]){_SAME_ENTRY}{_VALUE_FIELD}{_VALUE}")
_VALUE_BEFORE_NAME = re.compile(rf"{_VALUE_FIELD}{_VALUE}[\s\"'\\,]{{1,60}}\Z")
_STATEMENTS = [
    re.compile(pattern, re.VERBOSE | re.MULTILINE)
    for pattern in (
        rf"identified\s{{1,40}}(?:with\s\S{{1,40}}\s{{1,40}})?(?:by|as)\s{{1,40}}(?:password\s)?{_QUOTED}",
        r"user\s\S{1,80}\s{1,40}identified\s{1,40}by\s{1,40}(?!random\b)(?P<value>[^\s;]{1,200})",
        rf"(?:(?:user|role|login)\s[^;\n]{{0,120}}?password|set\spassword\sfor\s[^=\n]{{1,80}}=)\s{{0,3}}{_QUOTED}",
        # A Dockerfile, a shell, a header file, and the configuration of Redis, nginx and the like.
        rf"^\s{{0,20}}(?:env|arg|setenv|setx|set[ ]-\w{{1,3}}|\#define|fastcgi_param)[ ]{_LABEL}[ \t]{{1,20}}{_VALUE}",
        rf"^[ ]{{0,9}}(?:requirepass|masterauth|rootpw|bindpw|\w{{1,40}}_pass(?:word)?)[ \t]{{1,20}}{_VALUE}\S?\s?$",
        r"(?:machine|login|user)[ \t]\S{1,100}\s{1,20}password[ \t](?P<value>\S{1,200})\s?$",
        rf"(?:--[a-z-]{{0,20}}(?:password|passwd|passphrase|secret|token|api-key)|-storepass)[ ](?!-){_QUOTED}",
        rf"(?:redis-cli[^\n]{{0,100}}?[ ]-a|(?:docker[ ]login|mongo\w{{0,7}}|sqlcmd)[^\n]{{0,100}}?[ ]-p)[ ]{_VALUE}",
        rf"(?:auth[ ]?=[ ]?|basicauth|\.login|networkcredential)\({_QUOTE}[^\"'\n]{{1,80}}{_QUOTE},[ ]?{_QUOTED}",
        rf"getconnection\([^()]{{1,200}},[ ]?{_QUOTED}\)",
        rf"(?:accountkey=|client-key-data:[ ]|\"auth\":[ ]?\"|_auth[ ]?=[ ]?|psk[ ]?=[ ]?){_VALUE}",
        # .pgpass, and a hash in .htpasswd or /etc/shadow.
        r"^[\w.*-]{1,100}:(?:\d{4,5}|\*):[\w*-]{1,60}:[\w*-]{1,60}:(?P<value>\S{1,200})$",
        r"^[\w.-]{1,40}:\$(?:apr1|[1256y][aby]?)\$(?P<value>\S{8,200})",
    )
]
_KUBERNETES_SECRET = re.compile(r"^\s{0,20}kind:[ ]\"?secret\b", re.MULTILINE)
_SECRET_DATA = re.compile(rf"^\s{{0,20}}(?:string)?data:\s{{1,40}}[\w.-]{{1,80}}:[ ]{_VALUE}", re.MULTILINE)
_INSERT = re.compile(r"insert\s+into\s[^(;]{1,100}\(([^()]{1,500})\)\s{0,40}values\s{0,40}\(([^()]{1,1000})\)")

_LABEL_CELL = re.compile(rf"[\s\"'`*_]{{0,20}}{_LABEL}[\s\"'`*_:]{{0,20}}(?:\([^()]{{1,30}}\)\s?)?", re.VERBOSE)
_HTML_CELL_END = re.compile(r"</t[dh]>")
_HTML_TAG = re.compile(r"<[^<>]{1,200}>")
_SEPARATORS = [re.compile(pattern) for pattern in (r"[|│]", r"\t", ",", ";", r"[ ]{2,}")]
_RULE = re.compile(r"[\s|:+=─┼├┤-]*")
_MAX_HEADER_CHARS = 500
_MAX_HEADER_CELL_WORDS = 4
# The headers of a column that holds values, in a table that has a row for each setting.
_VALUE_HEADER = re.compile(r"value|default|值|内容")


def find_structured_values(text: str) -> Iterator[str]:
    """Yield each value that stands where a credential would."""
    for word in _HAS_WORD.finditer(text):
        matches = [pattern.match(text, word.end()) for pattern in _AFTER_WORD]
        if name := _NAME_BEFORE_WORD.search(text, max(word.start() - 90, 0), word.start()):
            matches.append(_VALUE_AFTER_NAME.match(text, word.end()))
            matches.append(_VALUE_BEFORE_NAME.search(text, max(name.start() - 280, 0), name.start()))
        yield from (match["value"] for match in matches if match)
    for pattern in _STATEMENTS:
        yield from (match["value"] for match in pattern.finditer(text))
    if _KUBERNETES_SECRET.search(text):
        yield from (match["value"] for match in _SECRET_DATA.finditer(text))
    for columns, values in _INSERT.findall(text):
        pairs = zip(columns.split(","), values.split(","), strict=False)
        yield from (value.strip() for column, value in pairs if _LABEL_CELL.fullmatch(column))
    if "</tr>" in text:
        text = _HTML_TAG.sub("", _HTML_CELL_END.sub("|", text.replace("\n", " ")).replace("</tr>", "\n"))
    yield from (value for value, _, _ in find_table_values(text))


def find_table_values(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield each one-word cell under or beside a credential's label, with the start and end of its row."""
    separator, header, end = None, [""], 0
    secret_columns: list[int] = []
    for line in text.splitlines(keepends=True):
        start, end = end, end + len(line)
        if line.strip() and _RULE.fullmatch(line):
            continue
        cells: list[str] = separator.split(line.strip()) if separator else []
        if len(cells) < max(len(header) - 1, 2):
            separator, header = _split_header(line)
            secret_columns = [index for index, cell in enumerate(header) if _LABEL_CELL.fullmatch(cell)]
            cells, values = header, []
        else:
            values = [cells[index] for index in secret_columns if index < len(cells)]
        filled = [index for index, cell in enumerate(cells) if cell.strip()]
        if len(filled) > 1 and _LABEL_CELL.fullmatch(cells[filled[0]]):
            named = [index for index in filled[1:] if index < len(header) and _VALUE_HEADER.search(header[index])]
            values += [cells[index] for index in named or filled[1:] if named or (len(filled) == 2 and "|" in line)]
        yield from ((value.strip(), start, end) for value in values if len(value.split()) == 1)


def _split_header(line: str) -> tuple[re.Pattern[str] | None, list[str]]:
    """Return the separator and cells of a line that may start a table. Prose has longer cells than a header."""
    if len(line) <= _MAX_HEADER_CHARS:
        for separator in _SEPARATORS:
            cells = separator.split(line.strip())
            if len(cells) > 1 and all(len(cell.split()) <= _MAX_HEADER_CELL_WORDS for cell in cells):
                return separator, cells
    return None, [""]
