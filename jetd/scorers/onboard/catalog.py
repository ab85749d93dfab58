"""The pretrained models, at pinned revisions."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# Raise this when a change to graph.py, packing.py or prepare.py alters what a model computes.
PACKING_VERSION = 2

# With kana, which the same model reads.
CHINESE_CHARACTER = "[\u3040-\u30ff\u3400-\u9fff]"
_CHINESE = re.compile(CHINESE_CHARACTER)
_LATIN = re.compile("[A-Za-z]")
_LETTERS_PER_CHINESE = 8
_SAMPLED_CHARS = 200


type Pooling = Literal["mean", "first_token"]


@dataclass(frozen=True)
class VocabularyLimits:
    """How many pieces of each script a pruned SentencePiece vocabulary keeps, most frequent first."""

    # Pairs of a regular expression that is searched in each piece and a count. The first match applies.
    piece_counts: tuple[tuple[str, int], ...]
    # The embedding table is quantized to integers within this limit.
    word_limit: int


@dataclass(frozen=True)
class ModelSpec:
    repository: str
    revision: str
    download_mb: float
    # A cross-encoder reads the first token, and its graph computes no other state in the last layer.
    pooling: Pooling = "mean"
    is_cross_encoder: bool = False
    # Applied by scripts/train/embedder.py, when it builds the bundled files.
    vocabulary_limits: VocabularyLimits | None = None
    # The .npz file of a model that ships in the wheel, and so is never downloaded.
    bundled: Path | None = None
    # The .npz file of a low-rank update that is added to the published weights. A new update needs a new file name.
    weight_update: Path | None = None

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    @property
    def key(self) -> str:
        """Return the model's name in caches, which changes whenever its output would."""
        update = f"-{self.weight_update.stem}" if self.weight_update else ""
        return f"{self.name}-{self.revision[:8]}{update}-v{PACKING_VERSION}"


RERANKER = ModelSpec(
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    91.6,
    pooling="first_token",
    is_cross_encoder=True,
    weight_update=Path(__file__).with_name("relevance") / "dialogue1.npz",
)
EMBEDDER = ModelSpec(
    "ibm-granite/granite-embedding-107m-multilingual",
    "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    231.1,
    pooling="first_token",
    vocabulary_limits=VocabularyLimits(
        (
            ("[\u3040-\u30ff\u3400-\u9fff]", 19_000),
            ("[\uac00-\ud7af]", 4_800),
            ("[\u0400-\u04ff]", 9_000),
            ("^[▁!-\u017f]+$", 42_000),
            # Other scripts are spelled out.
            ("^▁?.$", 3_000),
        ),
        word_limit=15,
    ),
    bundled=Path(__file__).with_name("embedder.npz"),
)
MODELS = {spec.name: spec for spec in (EMBEDDER, RERANKER)}


def is_chinese(text: str) -> bool:
    """Return whether `text` has more Chinese than a name or two, so that an English model would misread it."""
    if text.isascii():
        return False
    sample = text[:: len(text) // _SAMPLED_CHARS + 1]
    return _LETTERS_PER_CHINESE * len(_CHINESE.findall(sample)) > len(_LATIN.findall(sample))
