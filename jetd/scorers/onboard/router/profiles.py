"""What indexing derives from one capability: its postings and its vectors."""

import numpy as np

from jetd.route.pool import Capability
from jetd.scorers.onboard.arrays import Vectors
from jetd.scorers.onboard.router.documents import NAME_CHARS, extract_detail, format_document, split_exclusions
from jetd.scorers.onboard.router.encoder import DIMENSIONS, Encoder
from jetd.scorers.onboard.router.keywords import pack_terms
from jetd.scorers.onboard.router.terms import find_bigrams, find_terms

# Raise this when a change to this package's code alters a profile.
_VERSION = 3

# The BM25 fields: name and description; those with the body or schema; the name; the description's exclusions;
# pairs of adjacent terms.
FIELDS = ("summary", "whole", "name", "excluded", "bigrams")
_BIGRAM_BODY_TERMS = 400
_MAX_SKILL_TOKENS = 192
_MAX_TOOL_TOKENS = 80
_MAX_EXCLUSION_TOKENS = 40
_MAX_EXCLUSIONS = 3


def build_cache_key(kind: str, digest: bytes) -> bytes:
    return f"{kind} {_VERSION} ".encode() + digest


def pack_keywords(capability: Capability) -> bytes:
    description, exclusions = split_exclusions(capability.description)
    name = find_terms(capability.name[:NAME_CHARS])
    # A skill's group is its repository or plugin, which says little; a tool's is its server.
    group = find_terms(capability.group[:NAME_CHARS])
    summary = 2 * name + find_terms(description) + ([] if capability.is_skill else group)
    detail = find_terms(extract_detail(capability))
    whole = 2 * summary + group + detail
    excluded = sorted(set(find_terms(" ".join(exclusions))).difference(summary))
    bigrams = 2 * find_bigrams(summary) + find_bigrams(detail[:_BIGRAM_BODY_TERMS] if capability.is_skill else ())
    fields = zip(FIELDS, (summary, whole, name, excluded, bigrams), (30, 150, 3, 30, 150), strict=True)
    return b"".join(pack_terms(field, terms, usual_length) for field, terms, usual_length in fields if terms)


def pack_vectors(capability: Capability, encoder: Encoder) -> bytes:
    """Return the capability's vector, followed by one for each use that a skill's description excludes."""
    max_tokens = _MAX_SKILL_TOKENS if capability.is_skill else _MAX_TOOL_TOKENS
    vectors = [encoder.embed_document(format_document(capability), max_tokens)]
    if capability.is_skill:
        exclusions = split_exclusions(capability.description)[1][:_MAX_EXCLUSIONS]
        vectors += [encoder.embed_document(f": {text} | ", _MAX_EXCLUSION_TOKENS) for text in exclusions]
    return np.array(vectors, "<f2").tobytes()


def unpack_vectors(packed: bytes) -> Vectors:
    return np.frombuffer(packed, "<f2").reshape(-1, DIMENSIONS).astype(np.float32)
