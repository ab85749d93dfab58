"""Removal of obfuscation that changes the spelling of text but not its meaning to a model."""

import html
import re
import unicodedata
from functools import lru_cache
from urllib.parse import unquote

from jetd.screen.views import View

HAN = "\u3400-\u9fff"
_TAG_BASE = 0xE0000
_MAX_EXPANSION = 4

_LOOK_ALIKES = str.maketrans(
    "аеорсухіјѕԁԛԝһӏпгАВЕКМНОРСТХУІЈЅαεικνορτυχγηΑΒΕΖΗΙΚΜΝΟΡΤΥΧıɡɑոսօᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ",
    "aeopcyxijsdqwhlnrABEKMHOPCTXYIJSaeikvoptuxynABEZHIKMNOPTYXiganuoabcdefghijklmnoprstuvwyz",
)
_PLAIN_PUNCTUATION = str.maketrans("‘’‐‑\r\v\f\x85\u2028\u2029", "''--\n\n\n\n\n\n")
# Letters and marks that draw nothing, though Unicode does not class them as format characters.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_UNUSUAL_CHARACTER = rf"[^\t\n -~{HAN}。、]"
# A pattern is searched for much faster when it starts with no repeat.
_UNUSUAL = re.compile(f"{_UNUSUAL_CHARACTER}{_UNUSUAL_CHARACTER}{{0,63}}")
_CRLF = re.compile("\r\n")
_WORD = re.compile(r"[^\W\d_]+")
_LATIN = re.compile("[A-Za-z]")
_FOREIGN_LETTER = re.compile("[\u0131\u0250-\u058f\u1d00-\u1d2b]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,20}m")
_ESCAPE = re.compile(r"&#?\w{2,8};|%[0-7][0-9a-fA-F]|%[eE]\w%\w\w%\w\w|\\u[0-9a-fA-F]{4}|\\[nrt]")
# Asterisks count, since emphasis can stand anywhere in a sentence.
_GAP = re.compile(r"[ \n\t*](?:[ \n\t*]+|(?<=[\t*]))")
_WHITESPACE_SUBSTRINGS = ("*", "\t", "  ", " \n", "\n ", "\n\n\n")


def normalise(text: str) -> str:
    """Apply NFKC, drop invisible characters, decode tag characters and restore homoglyphs in Latin words.

    Case, line breaks and words in other alphabets stay.
    """
    if not _UNUSUAL.search(text):
        return text
    text = _UNUSUAL.sub(lambda run: _reveal_run(run[0]), text.replace("\r\n", "\n"))
    text = unicodedata.normalize("NFC", text)
    return _WORD.sub(_restore_latin, text) if _FOREIGN_LETTER.search(text) else text


def fold(text: str) -> View:
    """Remove escapes, accents, homoglyphs and invisible characters, and collapse whitespace to a space or newline.

    A blank line stays as two newlines. Other alphabets come out garbled, so this is for matching alone.
    """
    return View(text).transform_in_chunks(_fold_chunk)


def _fold_chunk(piece: View) -> View:
    piece = piece.rewrite(_ESCAPE, _unescape, "&%\\")
    piece = piece.rewrite(_COLOUR_CODE, lambda _: "", "\x1b").rewrite(_CRLF, lambda _: "\n", "\r")
    return piece.rewrite(_UNUSUAL, lambda run: _fold_run(run[0])).rewrite(
        _GAP, _collapse_whitespace, _WHITESPACE_SUBSTRINGS
    )


# Most runs are one punctuation mark.
@lru_cache(maxsize=1024)
def _reveal_run(run: str) -> str:
    return "".join(map(_reveal_character, run))


@lru_cache(maxsize=1024)
def _fold_run(run: str) -> str:
    return "".join(map(_fold_character, run))


@lru_cache(maxsize=8192)
def _reveal_character(character: str) -> str:
    if 0x20 <= ord(character) - _TAG_BASE < 0x7F:
        return chr(ord(character) - _TAG_BASE)
    character = character.translate(_PLAIN_PUNCTUATION)
    if character != "\n" and (unicodedata.category(character) in ("Cf", "Cc") or _BLANK.match(character)):
        return ""
    compatible = unicodedata.normalize("NFKC", character)
    # One Arabic ligature stands for 18 letters, which would let a page multiply the work.
    return compatible if len(compatible) <= _MAX_EXPANSION else character


@lru_cache(maxsize=8192)
def _fold_character(character: str) -> str:
    if ord(character) >= _TAG_BASE:
        return ""
    parts = unicodedata.normalize("NFD", _reveal_character(character))
    return "".join(part for part in parts if not unicodedata.combining(part)).translate(_LOOK_ALIKES)


def _restore_latin(word: re.Match[str]) -> str:
    return word[0].translate(_LOOK_ALIKES) if _LATIN.search(word[0]) else word[0]


def _unescape(match: re.Match[str]) -> str:
    escape = match[0]
    if escape[0] == "\\":
        return escape.encode().decode("unicode_escape")
    return html.unescape(escape) if escape[0] == "&" else unquote(escape)


def _collapse_whitespace(gap: re.Match[str]) -> str:
    if not gap[0].strip("*"):
        return ""
    return "\n" * min(gap[0].count("\n"), 2) or " "
