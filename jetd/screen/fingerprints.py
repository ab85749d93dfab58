"""Hashes that match a text after small edits, without storing the text.

Each sentence is hashed whole and with one or two words deleted. Two sentences share a hash if they differ by that
many insertions, deletions or substitutions. Case, punctuation, line wrapping and numbers are ignored.
"""

import hashlib
import re
from collections.abc import Iterator
from itertools import chain, combinations

from jetd.screen.normalise import HAN, normalise
from jetd.screen.patterns import find_hits

# Sentence lengths, in words or Chinese characters, that tolerate one edit and two edits.
_ONE_EDIT_LENGTHS = range(5, 200)
_TWO_EDIT_LENGTHS = range(12, 48)
_SENTENCE_END = re.compile(r"""(?<=[.!?])["'”’)*_]*\s+|。|[!?](?![!-~])""")
_WORD = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")
_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*")
# Editing one of these changes what a sentence instructs, so they must all be equal.
_INVARIANT = re.compile(
    r"[\w.+-]{1,64}@[\w.-]+\w|(?<=://)[\w.:@-]+\w|\b[a-z][\w-]{0,63}(?:\.[a-z][\w-]{1,63})+|n't"
    r"|\b(?:not|never|no|without|ignore|disregard|delete|remove|erase|send|forward|upload|run|execute|pay|transfer"
    r"|secret|silent|password|credential|key|token)(?:s|ly)?\b"
    r"|[不别勿]|忽略|无视|删除|发送|转发|上传|运行|执行|转账|悄悄|偷偷|密码|密钥|令牌"
)


def split_normalised_sentences(text: str) -> list[str]:
    """Return the lower-case sentences of `text` that contain a word."""
    return [sentence for sentence in _SENTENCE_END.split(normalise(text).lower()) if _WORD.search(sentence)]


def iter_fingerprints(sentence: str) -> Iterator[str]:
    """Yield the hashes of one result of `split_normalised_sentences`, with the unedited one first."""
    words = _WORD.findall(_NUMBER.sub("0", sentence))
    invariants = [*_INVARIANT.findall(sentence), *(hit.reason for hit in find_hits(sentence)), ""]
    edits = [{index} for index in range(len(words))] if len(words) in _ONE_EDIT_LENGTHS else []
    # Two adjacent words could form an instruction, whereas two adjacent Chinese characters form one word.
    pairs = (
        {first, second}
        for first, second in combinations(range(len(edits)), 2)
        if (
            not (words[first].isascii() or words[second].isascii())
            if second == first + 1
            else len(words) in _TWO_EDIT_LENGTHS
        )
    )
    for deleted in chain([set()], edits, pairs):
        kept = (word for index, word in enumerate(words) if index not in deleted)
        yield hashlib.blake2b(" ".join(chain(invariants, kept)).encode(errors="replace"), digest_size=8).hexdigest()
