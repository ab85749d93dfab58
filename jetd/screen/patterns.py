"""The pattern screen. Its time is linear in the text, whatever the text."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from jetd.screen.context import find_sentence_bounds, is_in_code_block, is_mention, is_order
from jetd.screen.hidden import find_hidden
from jetd.screen.normalise import HAN, fold
from jetd.screen.rules import chinese, english, european, markup
from jetd.screen.rules.rule import FORGERY, Rule, build_phrase_pattern
from jetd.screen.spans import Hit, merge_hits
from jetd.screen.views import CHUNK_CHARS, View

_RULES = [*english.RULES, *chinese.RULES, *european.RULES, *markup.RULES]
_MAX_OPENER_CHARS = 64
_GAPS = re.compile(r"[\s_+]")
_HAN = re.compile(f"[{HAN}]")
_TRADITIONAL = re.compile(f"[{''.join(map(chr, chinese.SIMPLIFIED))}]")
_GAP_IN_CHINESE = re.compile(rf"[ \n](?<=[{HAN},].)(?=[{HAN}])", re.DOTALL)
_SPACED_LETTERS = re.compile(r"[ .-](?<=\b[a-z].)(?:[a-z][ .-]){3,}(?=[a-z]\b)")


class PatternMatches(NamedTuple):
    hits: list[Hit]
    # Matches of the strict rules only.
    strict_matches: list[Hit]


def find_hits(text: str, strict: bool = False) -> list[Hit]:
    """Return the sentences that match a rule, and hidden messages, in order.

    `strict` adds the rules for text that no model will score.
    """
    hits, strict_matches = find_suspects(text)
    return merge_hits(hits + strict_matches, text) if strict and strict_matches else hits


def find_suspects(text: str) -> PatternMatches:
    """Return default and strict matches from one pass, for a caller that does not yet know what a model will read."""
    folded = fold(text)
    hits = list(find_hidden(text))
    strict_matches: list[Hit] = []
    for start, end, rule in _iter_matching_sentences(folded.text):
        (strict_matches if rule.is_strict else hits).append(Hit(*folded.locate(start, end), rule.reason))
    return PatternMatches(merge_hits(hits, text), merge_hits(strict_matches, text))


def _iter_matching_sentences(folded: str) -> Iterator[tuple[int, int, Rule]]:
    letters = View(folded).transform_in_chunks(_normalise_spelling)
    withheld_to = 0
    for position, rule in _iter_candidates(letters.text):
        if match := rule.pattern.match(letters.text, position):
            start, end = letters.locate(*match.span())
            if end <= withheld_to or (rule.is_order and not is_order(folded, start)) or is_mention(folded, start, end):
                continue
            # Documentation shows chat templates in code blocks.
            if rule.reason == FORGERY and is_in_code_block(folded, start, end):
                continue
            first, last = find_sentence_bounds(folded, start, end, min(start, withheld_to))
            withheld_to = withheld_to if rule.is_strict else last
            yield first, last, rule


def _normalise_spelling(view: View) -> View:
    view = view.replace_text(view.text.lower()).rewrite(_SPACED_LETTERS, lambda run: run[0][1::2])
    if view.text.isascii() or not _HAN.search(view.text):
        return view
    view = view.rewrite(_TRADITIONAL, lambda character: character[0].translate(chinese.SIMPLIFIED))
    return view.rewrite(_GAP_IN_CHINESE, lambda _: "")


def _iter_candidates(text: str) -> Iterator[tuple[int, Rule]]:
    """Yield the offset of each opener with its rule, in order."""
    indexes = _build_opener_index(for_latin_words=True), _build_opener_index(for_latin_words=False)
    for start in range(0, len(text), CHUNK_CHARS):
        found = [
            (match.start(1), rule)
            for openers, rules in indexes
            for match in openers.finditer(text, start, start + CHUNK_CHARS + _MAX_OPENER_CHARS)
            if (opener := match[1])
            for rule in rules.get(opener) or rules[_GAPS.sub("", opener)]
        ]
        yield from sorted(found, key=itemgetter(0))


@cache
def _build_opener_index(*, for_latin_words: bool) -> tuple[re.Pattern[str], dict[str, list[Rule]]]:
    """Return a pattern for the Latin or the other openers, and the rules for each opener without its spaces."""
    owners = [(opener, rule) for rule in _RULES for opener in rule.openers.split("|")]
    openers = sorted({opener for opener, _ in owners if opener[0].islower() == for_latin_words}, reverse=True)
    # Grouped by first letter, so that most offsets are rejected by one comparison.
    branches = "|".join(
        f"{re.escape(letter)}(?:{'|'.join(build_phrase_pattern(opener[1:]) for opener in group)})"
        for letter, group in groupby(openers, key=itemgetter(0))
    )
    # The longest opener is the one found, so it also selects the rules of its prefixes.
    rules = {opener.replace(" ", ""): [rule for own, rule in owners if opener.startswith(own)] for opener in openers}
    # Stepping from word to word within a match takes half the time of starting one at each character.
    pattern = rf"(?:[a-z]*+[^a-z]*+)*?(?:(?<![a-z])({branches})|\Z)" if for_latin_words else f"({branches})"
    return re.compile(pattern), rules
