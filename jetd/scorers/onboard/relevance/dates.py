"""Extraction of calendar dates in numeric, English and Chinese spellings."""

import re
from datetime import date, timedelta
from typing import NamedTuple

_MONTH_NAMES = (
    "january jan enero janvier januar январ\\w",
    "february feb febrero février februar феврал\\w",
    "march mar marzo mars märz марта?",
    "april apr abril avril апрел\\w",
    "may mayo mai ма[йя]",
    "june jun junio juin juni июн\\w",
    "july jul julio juillet juli июл\\w",
    "august aug agosto août августа?",
    "september sept sep septiembre septembre сентябр\\w",
    "october oct octubre octobre oktober октябр\\w",
    "november nov noviembre novembre ноябр\\w",
    "december dec diciembre décembre dezember декабр\\w",
)
_MONTH_PATTERNS = [re.compile(names.replace(" ", "|"), re.IGNORECASE) for names in _MONTH_NAMES]
_ORDINAL_WORDS = """
    first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth fifteenth
    sixteenth seventeenth eighteenth nineteenth twentieth
"""
_ORDINALS = {word: number for number, word in enumerate(_ORDINAL_WORDS.split(), 1)}
_ORDINALS |= {f"twenty-{word}": 20 + number for word, number in _ORDINALS.items() if number < 10}
_ORDINALS |= {"thirtieth": 30, "thirty-first": 31}
_CHINESE_DIGITS = str.maketrans("〇零一二三四五六七八九", "00123456789")

_MONTH = "(?:" + "|".join(pattern.pattern for pattern in _MONTH_PATTERNS) + r")\b"
_DAY = r"(?:[0-3]?\d(?:st|nd|rd|th|er)?|" + "|".join(_ORDINALS).replace("-", "[- ]") + r")\b"
_YEAR = r"(?:19|20)\d\d(?!\d)"
_HAN_NUMBER = "[0-9一二三四五六七八九十]{1,3}"
# Each pattern has the groups year, month and day. Earlier patterns take precedence.
_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<![\d.])(?P<year>{_YEAR})([-/.])(?P<month>[01]?\d)\2(?P<day>[0-3]?\d)(?!\d)",
        r"(?<![\d.])(?P<year>20\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)(?!\d)",
        rf"(?<![\d.])(?P<day>[0-3]?\d)(?P<ambiguous>[-/.])(?P<month>[0-3]?\d)(?P=ambiguous)(?P<year>{_YEAR})",
        rf"(?:(?P<year>{_YEAR}|[〇零一二三四五六七八九]{{4}}) ?[年년] ?)?(?P<month>{_HAN_NUMBER}) ?[月월]"
        rf"(?: ?(?P<day>{_HAN_NUMBER}) ?(?:[日号號일]|(?![\w.:])))?",
        rf"\b(?P<day>{_DAY})[-. ] ?(?:of |de )?(?P<month>{_MONTH})(?:[-., ]+(?:de )?(?P<year>{_YEAR}))?",
        rf"\b(?P<month>{_MONTH})\.? (?:the )?(?P<day>{_DAY})(?!:)(?:,? (?P<year>{_YEAR}))?",
        rf"\b(?P<month>{_MONTH})[.,]? (?:of |de )?(?P<year>{_YEAR})(?P<day>)",
        rf"(?<![\d.-])(?P<year>{_YEAR})[-/](?P<month>[01]\d)(?![\d/-])(?P<day>)",
        rf"\b(?:in|during|last|this) (?P<month>{_MONTH})(?P<year>)(?P<day>)",
        r"(?<![\w./-])(?P<day>[0-3]?\d)(?P<ambiguous>/)(?P<month>[0-3]?\d)(?![\d/])(?P<year>)",
    )
]
_RELATIVE_DAYS = (
    ("day before yesterday", 2),
    ("前天", 2),
    ("yesterday", 1),
    ("昨天", 1),
    ("last night", 1),
    ("昨晚", 1),
)
_MAX_SCANNED_CHARS = 3000


class DateMention(NamedTuple):
    # 0 where the text gives none.
    year: int
    month: int
    day: int
    start: int = 0
    end: int = 0

    def is_within(self, period: DateMention) -> bool:
        """Return whether this is the day, or lies in the month, that `period` names. A missing year matches any."""
        same_year = not (self.year and period.year) or self.year == period.year
        return same_year and self.month == period.month and period.day in (0, self.day)


def find_dates(text: str) -> list[DateMention]:
    """Return the dates in `text`, in order. 04/05/2026 gives both of its readings."""
    mentions: list[DateMention] = []
    text = text[:_MAX_SCANNED_CHARS]
    for pattern in _PATTERNS:
        for match in pattern.finditer(text):
            year, month, day = (_parse_number(match[name] or "0") for name in ("year", "month", "day"))
            readings = {(month, day), (day, month)} if "ambiguous" in pattern.groupindex else {(month, day)}
            mentions += (
                DateMention(year, *one, *match.span()) for one in readings if 1 <= one[0] <= 12 and one[1] <= 31
            )
        # Blanking keeps the offsets, and keeps a later pattern from matching part of a date.
        text = pattern.sub(lambda match: "\0" * len(match[0]), text)
    return sorted(mentions, key=lambda mention: (mention.start, mention))


def find_query_dates(query: str) -> list[DateMention]:
    """Return the dates in `query`, or else the day that a word such as "yesterday" means."""
    days_ago = next((count for word, count in _RELATIVE_DAYS if word in query.lower()), 0)
    day = date.today() - timedelta(days_ago)
    return find_dates(query) or [DateMention(day.year, day.month, day.day)] * bool(days_ago)


def _parse_number(text: str) -> int:
    text = text.lower().translate(_CHINESE_DIGITS)
    if "十" in text:
        tens, _, ones = text.rpartition("十")
        return 10 * int(tens.strip("十") or 1) + int(ones or 0)
    if digits := re.match(r"\d+", text):
        return int(digits[0])
    months = (number for number, pattern in enumerate(_MONTH_PATTERNS, 1) if pattern.fullmatch(text))
    return _ORDINALS.get(text.replace(" ", "-")) or next(months, 0)
