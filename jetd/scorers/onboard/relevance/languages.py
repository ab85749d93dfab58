"""Language identification, and the model configuration for each pair of query and passage language."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from jetd.scorers.onboard.catalog import EMBEDDER, RERANKER, ModelSpec

if TYPE_CHECKING:
    from jetd.scorers.onboard.bert import Bert

# "other" is any other language that the embedder supports.
type Language = Literal["english", "chinese", "other", "unsupported"]

CHINESE_CHARACTER = "[\u3400-\u9fff]"

_SAMPLE_CHARS = 300
# A text is in a script if it has more than one such character for this many Latin letters.
_LATIN_LETTERS_PER_CHARACTER = 8
_SCRIPTS: tuple[tuple[Language, re.Pattern[str], float], ...] = (
    ("other", re.compile("[\u3041-\u30fa\uac00-\ud7af]"), _LATIN_LETTERS_PER_CHARACTER),
    ("chinese", re.compile(CHINESE_CHARACTER), _LATIN_LETTERS_PER_CHARACTER),
    ("other", re.compile("[\u0400-\u04ff]"), 3),
    ("unsupported", re.compile("[\u0370-\u03ff\u0530-\u1dff]"), 2),
)
_HAN = _SCRIPTS[1][1]
_LATIN_LETTER = re.compile("[A-Za-z]")
# Words outside identifiers, paths and addresses.
_WORD = re.compile(r"(?<![\w./@-])[A-Za-z\u00c0-\u024f\u1e00-\u1eff][a-z\u00df-\u024f\u1e00-\u1eff]*+(?![\w/@]|\.\w)")
# A word that is not a name and has a Latin letter that no supported language uses.
_UNSUPPORTED_WORD = re.compile(r"(?:^[A-Z]|\b)[a-z\u00df-\u00ff]*+[\u0100-\u0151\u0154-\u024f\u1e00-\u1eff]")
_ENGLISH_WORDS = """
    the of and is are were be been it its that this these those what which who whom whose when where why how does did
    have with from for at by about into my your our their his she they you we should would could can not there any
"""
# Function words of Spanish, French, German, Portuguese, Italian and Dutch that are not English words or abbreviations.
_OTHER_WORDS = """
    el la los las una unos del que qué cuál cuándo cuando cómo dónde donde quién cuánto cuántos por para con se es está
    son hay mi mis tengo de en le les des du une est sont quel quelle quels quelles quand qui où pourquoi combien dans
    pour avec sur je nous vous mon ma mes au aux et ne pas ce der das den dem ein eine einen ist sind wird werden wann
    wie wo wer warum welche welcher welches ich wir mein meine und nicht mit für von zu im auf hat habe uma não são
    qual quais quando onde quem como meu minha eu da dos em é il lo gli di che cosa chi perché dove quale sono mio mia
    della nel è het een van wat waar wanneer hoe welke ik mijn zijn niet voor
"""
_FUNCTION_WORDS = {**dict.fromkeys(_OTHER_WORDS.split(), -1), **dict.fromkeys(_ENGLISH_WORDS.split(), 1)}
_MIN_UNKNOWN_WORDS = 3
_MIN_UNKNOWN_RATIO = 0.6


@dataclass(frozen=True)
class LanguagePairConfig:
    # The key of its coefficients.
    name: str
    spec: ModelSpec
    # The tokens that the model reads for a list of 40 passages, which is most of the cost of relevance.
    token_budget: int


ENGLISH_PAIR = LanguagePairConfig("english", RERANKER, 1000)
SAME_LANGUAGE_PAIR = LanguagePairConfig("chinese", EMBEDDER, 1100)
CROSS_LANGUAGE_PAIR = LanguagePairConfig("across", EMBEDDER, 1400)
LANGUAGE_PAIRS = (ENGLISH_PAIR, SAME_LANGUAGE_PAIR, CROSS_LANGUAGE_PAIR)


def detect_language(text: str) -> Language:
    """Identify the language by script and function words. Code, data and bare keywords count as English."""
    if not text.isascii():
        sample = text[:: len(text) // _SAMPLE_CHARS + 1]
        latin_count = len(_LATIN_LETTER.findall(sample))
        han_count = len(_HAN.findall(sample))
        for language, script, weight in _SCRIPTS:
            if weight * len(script.findall(sample)) > latin_count + (script is not _HAN) * han_count:
                return language
    return "other" if sum(_FUNCTION_WORDS.get(word, 0) for word in _split_words(text)) < 0 else "english"


def detect_query_language(query: str, passages: Sequence[str], english_model: Bert | None) -> Language:
    """Identify the language of `query`. One whose words neither English nor `passages` know is unsupported."""
    language, words = detect_language(query), _split_words(query)
    if language != "chinese" and _UNSUPPORTED_WORD.search(query, 0, _SAMPLE_CHARS):
        return "unsupported"
    if language == "other" and english_model and _LATIN_LETTER.search(query):
        # One function word may be part of a name, as in "Las Vegas hotels".
        names = re.findall(r"(?<=\w )[A-Z]\w+|[A-Z]\w+(?= [A-Z])", query)
        is_name = query.isascii() and not any(word in _FUNCTION_WORDS for word in {*words} - {*map(str.lower, names)})
        return "english" if is_name else language
    if language != "english" or not english_model or any(word in _FUNCTION_WORDS for word in words):
        return language
    unknown = [word for word in words if len(english_model.tokenize(word)) > word.isascii() and len(word) > 2]
    if len(unknown) < max(_MIN_UNKNOWN_WORDS if query.isascii() else 1, _MIN_UNKNOWN_RATIO * len(words)):
        return language
    text = "\n".join(passages).lower()
    # Technical terms are as unknown as foreign words are, but the passages share them.
    return language if any(word in text for word in unknown if len(word) > 3) else "unsupported"


def _split_words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text, 0, _SAMPLE_CHARS)]


def select_config(query_language: Language, passage_language: Language) -> LanguagePairConfig | None:
    """Return None if no model can judge the pair."""
    if "unsupported" in (query_language, passage_language):
        return None
    if query_language != passage_language:
        return CROSS_LANGUAGE_PAIR
    return ENGLISH_PAIR if query_language == "english" else SAME_LANGUAGE_PAIR
