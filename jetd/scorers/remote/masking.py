"""Masking personal details and random-looking strings in normalised text, in linear time."""

import re
from collections.abc import Callable

from jetd.scorers.remote.credentials import TOKEN
from jetd.screen.normalise import HAN


def _passes_luhn(digits: str) -> bool:
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0


def _mask_card(run: re.Match[str]) -> str:
    """A card may stand among other numbers, so each span of the run's groups is tried."""
    groups = re.split(r"\D", run[0])
    for first in range(len(groups)):
        digits = ""
        for group in groups[first : first + 6]:
            digits += group
            if 13 <= len(digits) <= 19 and _passes_luhn(digits):
                return "[card]"
    return run[0]


def _mask_random(run: re.Match[str]) -> str:
    text = run[0]
    if "/" in text:
        # Base64 changes between cases and digits far more often than a path does.
        is_random = len(re.findall("[a-z][A-Z0-9]|[0-9][A-Za-z]", text)) * 8 > len(text)
    else:
        is_random = any(map(str.isdigit, text)) and (text.isalnum() or not (text.islower() or text.isupper()))
    return "[secret]" if is_random and any(map(str.isalpha, text)) else text


_LETTER = "0-9A-Za-z_\u00c0-\u052f"
_PHONE = r"""(?:\+|(?<![\w.,-])00(?=[1-9]\d{0,2}[ -]))\d(?:[ ()./–-]{0,3}\d){6,}+
    | (?<!\d)(?<!\d[A-Z]{2})(?:
        (?:1[ .–-]?)?(?:\(\d{3}\)[ -]?|\d{3}[ .–-])\d{3}[ .–-]\d{4} | 1?\(?[2-9]\d\d\)?[ -]?[2-9]\d{6} | 1?[2-9]\d{9}
        | (?:86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}
        | (?:\(0\d{2,4}\)[ ]?|0\d{2,4}[ /-])\d{3,4}[ -]?\d{3,4} | 0[1-9](?:(?:[ .]\d\d){4}|(?:[ -]\d{4}){2})
    )(?!\d)"""
# After its label, a number may have any form.
_LABELLED_PHONE = r"""(?=[tpmcfw电電手传傳])
    ((?:(?<![a-z])(?:t[eé]l|(?:tele)?phone|mobile|cell|fax|whatsapp)|[电電][话話]|手[机機]|[传傳]真)
    (?:[ _]?(?:number|no)|[号號][码碼]?)?(?:[ ]is|[是为為])?[\s"'.:=]{0,4}+)
    (?!\d{4}-\d\d-\d\d\b)\(?\d(?:[ ()./–-]{0,2}\d){6,}+"""
_MASKS: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    # An address in a URL, for the next mask to find.
    (re.compile(r"%40(?=[\w-]{1,63}\.[\w.-]{0,63}[A-Za-z])"), "@"),
    (
        re.compile(
            rf"(?:(?<![{_LETTER}.%+'-])[{_LETTER}.%+'-]++|[{HAN}]{{1,4}})@(?:[{_LETTER}-]++\.)+[A-Za-z\u0400-\u052f]{{2,}}"
        ),
        "[email]",
    ),
    (TOKEN, "[secret]"),
    (re.compile(r"(?<![0-9A-Fa-f])[0-9A-Fa-f]{32,}"), "[hex]"),
    (re.compile(r"(?<![\w+/-])[\w+/-]{32,}+", re.ASCII), _mask_random),
    # A Chinese resident's number, and an American's social security number.
    (re.compile(r"(?<!\d)(?:\d{6}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]|\d{3}-\d\d-\d{4})(?!\d)"), "[id]"),
    (re.compile(r"(?<!\d)\d{3,}+(?:[ .–-]\d{3,}+)*+(?:[ -]\d\d?(?!\d))?"), _mask_card),
    (re.compile(_PHONE, re.VERBOSE), "[phone]"),
    (re.compile(_LABELLED_PHONE, re.VERBOSE | re.IGNORECASE), r"\1[phone]"),
    (re.compile(r"(?<![\w.])(/home/|/Users/|C:\\Users\\)[\w.-]++"), r"\1[user]"),
]


def mask_text(text: str) -> str:
    for pattern, replacement in _MASKS:
        text = pattern.sub(replacement, text)
    return text
