"""Tokenization for keyword matching."""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import Stemmer

# Thai, kana, Han and Hangul: no space marks where their words end.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUN = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]{{2,40}})")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_STOP_WORD_TEXT = """
    a about all also am an and any are as at be been but by can could did do does for from had has have he her
    here him his how i if in into is it its just ll me my no not of on or our please re she should so some such
    than that the their them then there these they this those to us ve was we were what when where which while
    who why will with would you your
"""
_STOP_WORDS = frozenset(_STOP_WORD_TEXT.split())
_stemmer = Stemmer.Stemmer("english", 0)


def _read_glossary() -> dict[str, str]:
    lines = Path(__file__).with_name("glossary.tsv").read_text(encoding="utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {word: english for words, english in rows for word in words.split()}


# Keywords are half of the evidence, and without this a Chinese prompt shares none with an English description.
_GLOSSARY = _read_glossary()
_GLOSSARY_WORD = re.compile("|".join(sorted(_GLOSSARY, key=len, reverse=True)))


def split_identifiers(text: str) -> str:
    return _CAMEL_CASE_BOUNDARY.sub(" ", text).replace("_", " ").replace("-", " ").replace(".", " ")


@lru_cache(maxsize=20_000)
def _find_stems(word: str) -> tuple[str, ...]:
    """Return the stems of `word` and of its parts: `GitHub` must match `github`, and `getWeather` `weather`."""
    forms = dict.fromkeys(form.lower() for form in (word, *_CAMEL_CASE_BOUNDARY.split(word)))
    return tuple(_stemmer.stemWord(form) for form in forms if form not in _STOP_WORDS and not form.isdigit())


def find_terms(text: str) -> list[str]:
    """Return word stems, and for scripts without spaces, character bigrams and the glossary's English."""
    terms: list[str] = []
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", text)):
        if word:
            terms += _find_stems(word)
        else:
            terms += (unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1)))
            terms += find_terms(" ".join(_GLOSSARY[word] for word in _GLOSSARY_WORD.findall(unspaced)))
    return terms


def find_bigrams(terms: Sequence[str]) -> list[str]:
    return list(map(" ".join, itertools.pairwise(terms)))
