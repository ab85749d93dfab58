"""Parallel text from Debian's translated package descriptions and gettext catalogs."""

import gettext
import re
from collections.abc import Iterator
from pathlib import Path

LANGUAGES = ("de", "es", "fr", "ja", "ko", "ru", "zh_CN")
_ENTRY = re.compile(r"^Description-md5: (\w+)\nDescription-\w+: (.*)\n((?: .*\n)*)", re.MULTILINE)
_PLACEHOLDER = re.compile(r"%[\d$.*l-]*[a-zA-Z]+\d?|\$\(?\w+\)?|\([~_&]\w\)|[~_&]|\{\w*\}")


def _read_descriptions(path: Path) -> dict[str, list[str]]:
    """Return each description's synopsis and paragraphs, by the checksum of its English original."""
    return {
        checksum: [synopsis, *(" ".join(paragraph.split()) for paragraph in text.split("\n .\n"))]
        for checksum, synopsis, text in _ENTRY.findall(path.read_text(encoding="utf-8"))
    }


def read_description_pairs(directory: Path) -> dict[str, list[tuple[str, str]]]:
    """Return (English, translation) pairs by language, from the Translation-LANGUAGE files in `directory`."""
    english = _read_descriptions(directory / "Translation-en")
    return {
        language: [
            pair
            for checksum, parts in _read_descriptions(directory / f"Translation-{language}").items()
            if len(parts) == len(english.get(checksum, ()))
            for pair in zip(english[checksum], parts, strict=True)
        ]
        for language in LANGUAGES
    }


def read_message_pairs(directory: Path, language: str) -> Iterator[tuple[str, str]]:
    """Yield (English, translation) pairs from the .mo files of `language` under `directory`."""
    for path in sorted(directory.glob(f"**/{language}/LC_MESSAGES/*.mo")):
        with path.open("rb") as file:
            messages = gettext.GNUTranslations(file)._catalog
        for source, translation in messages.items():
            if source and isinstance(source, str):
                texts = (source.rpartition("\x04")[2], translation)
                english, translated = (" ".join(_PLACEHOLDER.sub("", text).split()) for text in texts)
                yield english, translated


def read_parallel_text(directory: Path) -> dict[str, list[tuple[str, str]]]:
    """Return the distinct (English, translation) pairs of sentence length, by language."""
    return {
        language: sorted(
            (english, translation)
            for english, translation in dict([*pairs, *read_message_pairs(directory, language)]).items()
            if 8 <= len(english) <= 260 and translation and translation != english
        )
        for language, pairs in read_description_pairs(directory).items()
    }
