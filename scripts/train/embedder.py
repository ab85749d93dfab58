"""Build the bundled embedder: the published weights in int8, with a vocabulary pruned to eight languages."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

from jetd.scorers.onboard.catalog import EMBEDDER, ModelSpec, VocabularyLimits
from jetd.scorers.onboard.download import bound_hub_timeouts
from jetd.scorers.onboard.packing import WORD_TABLE, save_model
from scripts.harness import create_argument_parser
from scripts.suites.jsonl import read_jsonl
from scripts.train.translations import read_parallel_text

TRANSLATIONS_HELP = "Debian 12's Translation-LANGUAGE files, beside unpacked libreoffice-l10n-*, git and python3-django"
HEAD_COUNT = 12
POSITION_TABLE = "embeddings.position_embeddings.weight"
# The checkpoint's rows for SentencePiece's <unk>, <s> and </s>. Every other piece's row is its id plus one.
_SPECIAL_ROWS = (3, 0, 2)
# How much a piece's frequency in the original training text counts, beside that in the sample.
_ORIGINAL_FREQUENCY_WEIGHT = 2


def download_file(spec: ModelSpec, name: str) -> Path:
    bound_hub_timeouts()
    return Path(hf_hub_download(spec.repository, name, revision=spec.revision))


def load_roberta_weights(spec: ModelSpec) -> dict[str, np.ndarray]:
    """Return a RoBERTa checkpoint as BERT weights, whose positions start at 0 instead of 2."""
    tensors = load_file(download_file(spec, "model.safetensors"))
    weights = {name: tensor.float().numpy() for name, tensor in tensors.items() if not name.startswith("pooler.")}
    return weights | {POSITION_TABLE: weights[POSITION_TABLE][2:]}


def prune_pieces(source: bytes, samples: Iterable[list[str]], limits: VocabularyLimits) -> tuple[bytes, list[int]]:
    """Return the pruned SentencePiece model and its pieces' rows. Each list of texts in `samples` weighs the same."""
    model = sentencepiece_model_pb2.ModelProto.FromString(source)
    processor = SentencePieceProcessor(model_proto=source)
    frequencies = _ORIGINAL_FREQUENCY_WEIGHT * np.exp([piece.score for piece in model.pieces])
    for texts in samples:
        counts = Counter(id_ for text in texts for id_ in set(processor.encode(text)))
        frequencies[list(counts)] += np.array(list(counts.values())) / counts.total()
    kept = set(range(len(_SPECIAL_ROWS)))
    remaining = dict(limits.piece_counts)
    for id_ in np.argsort(-frequencies, kind="stable").tolist():
        text = model.pieces[id_].piece
        pattern = next((pattern for pattern in remaining if re.search(pattern, text)), None)
        # Without its single characters a script would have unknown tokens.
        if pattern and (remaining[pattern] > 0 or (len(text) == 1 and pattern != limits.piece_counts[-1][0])):
            remaining[pattern] -= 1
            kept.add(id_)
    ids = sorted(kept)
    pieces = [model.pieces[id_] for id_ in ids]
    del model.pieces[:]
    model.pieces.extend(pieces)
    return model.SerializeToString(), [*_SPECIAL_ROWS, *(id_ + 1 for id_ in ids[len(_SPECIAL_ROWS) :])]


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--translations", type=Path, required=True, metavar="DIR", help=TRANSLATIONS_HELP)
    arguments = parser.parse_args()
    skills = read_jsonl(arguments.data / "skill-corpus" / "pool.jsonl")
    english = [f"{skill['description']} {skill['body'][:500]}" for skill in skills]
    translated = [[text for _, text in pairs[::2]] for pairs in read_parallel_text(arguments.translations).values()]
    source = download_file(EMBEDDER, "sentencepiece.bpe.model").read_bytes()
    tokenizer, rows = prune_pieces(source, [english[0::2], english[1::2], *translated], EMBEDDER.vocabulary_limits)
    weights = load_roberta_weights(EMBEDDER)
    weights[WORD_TABLE] = weights[WORD_TABLE][rows]
    save_model(EMBEDDER.bundled, weights, HEAD_COUNT, tokenizer, word_limit=EMBEDDER.vocabulary_limits.word_limit)
    print(f"kept {len(rows)} pieces")


if __name__ == "__main__":
    main()
