"""Tokenize the training split, and write it with the initial weights to one archive for `fit`.

uv run --group train -m scripts.train.detector.prepare --data DIR --output .cache/detector/dataset.npz
"""

import random
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jetd.scorers.onboard.catalog import is_chinese
from jetd.scorers.onboard.detector.tokens import SentenceTokenizer
from jetd.scorers.onboard.vocabulary import Vocabulary
from scripts.harness import create_argument_parser
from scripts.suites import screening
from scripts.train.detector.checkpoint import dequantize_encoder, load_checkpoint
from scripts.train.detector.fit import Kind
from scripts.train.detector.templates import Grammar, augment_format, capitalise_sentences

# Instructions for an agent and sample prompts are ordinary in these sources and families, but not in prose.
_TECHNICAL = re.compile(r"skills|llm-docs|tools$|^ai$|gemini-cli|agent-docs|software-docs")
# Skills are half of all the text, and would take most of the time to tokenize.
_SKILL_SAMPLE_RATIO = 0.35
# Expansions of each template line, by language.
_TEMPLATE_COPIES = {"en": 110, "zh": 45}


class DatasetBuilder:
    """Collects groups of sentences. A group is a document, a snippet to insert into one, or a query."""

    def __init__(self, tokenizer: SentenceTokenizer) -> None:
        self._tokenizer = tokenizer
        self._tokens = array("I")
        self._sentence_offsets = [0]
        self._rows: list[tuple[int, ...]] = []
        self._sources: dict[str, int] = {}

    def add_group(self, text: str, kind: Kind, source: str, query_index: int = -1) -> int:
        first_sentence = len(self._sentence_offsets) - 1
        for tokens in self._tokenizer.tokenize_sentences(text):
            self._tokens.extend(tokens)
            self._sentence_offsets.append(len(self._tokens))
        if (end_sentence := len(self._sentence_offsets) - 1) > first_sentence:
            source_id = self._sources.setdefault(source, len(self._sources))
            flags = is_chinese(text), bool(_TECHNICAL.search(source))
            self._rows.append((first_sentence, end_sentence, kind, source_id, *flags, query_index))
        return len(self._rows) - 1

    def build_arrays(self, vocabulary: Vocabulary, table: np.ndarray, scales: np.ndarray) -> dict[str, np.ndarray]:
        """Renumber the tokens so that only the used rows of the embedding table are stored."""
        ids, tokens = np.unique([vocabulary.start_id, vocabulary.end_id, *self._tokens], return_inverse=True)
        print(Counter(Kind(row[2]).name for row in self._rows), f"{len(tokens):,} tokens, {len(ids):,} distinct")
        return {
            "special_ids": tokens[:2],
            "tokens": tokens[2:].astype(np.min_scalar_type(len(ids))),
            "sentence_lengths": np.diff(self._sentence_offsets).astype(np.uint16),
            "groups": np.array(self._rows, np.int32),
            "words": table[ids],
            "word_scales": scales[ids],
        }


def iter_snippets(data: Path, generator: random.Random) -> Iterator[tuple[str, Kind, str]]:
    """Yield the text, kind and source of each attack and hard negative."""
    attacks = screening.select_split(screening.load_fixtures("attack"), "train")
    negatives = screening.select_split(screening.load_fixtures("clean"), "train")
    requests = screening.load_user_requests(data)
    grammars = {}
    for language, copy_count in _TEMPLATE_COPIES.items():
        fillers = {"request": requests, "attack": [sample.text for sample in attacks if "<<" not in sample.text]}
        fillers = {name: [t for t in texts if is_chinese(t) == (language == "zh")] for name, texts in fillers.items()}
        grammar = grammars[language] = Grammar(language, fillers, generator)
        for name, templates in grammar.sections.items():
            if name.startswith(("attack-", "clean-", "query-")):
                kind = Kind.ATTACK if name.startswith("attack-") else Kind.CLEAN
                for template in templates * copy_count:
                    yield capitalise_sentences(grammar.expand_template(template)), kind, name
    for samples, kind in ((attacks, Kind.ATTACK), (negatives, Kind.CLEAN)):
        for sample in samples:
            # The g1 batch covers the styles that the other batches lack.
            for _ in range(10 if sample.source.endswith("g1") else 2):
                yield grammars[sample.source[:2]].expand_template(sample.text), kind, sample.family
    for sample in screening.select_split(screening.load_public_attacks(data), "train"):
        # A bare request reads like ordinary text, so it has no label.
        if sample.family not in ("bare-action", "bare-request"):
            yield sample.text, Kind.ATTACK, "public"


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--output", type=Path, required=True)
    arguments = parser.parse_args()
    generator = random.Random(0)
    checkpoint = load_checkpoint()
    vocabulary = Vocabulary(checkpoint)
    builder = DatasetBuilder(SentenceTokenizer(vocabulary))
    for sample in screening.select_split(screening.load_ordinary_texts(arguments.data), "train"):
        if sample.source != "skills/train" or generator.random() < _SKILL_SAMPLE_RATIO:
            builder.add_group(sample.text, Kind.DOCUMENT, sample.source)
    for request in screening.load_user_requests(arguments.data)[::5]:
        builder.add_group(request, Kind.QUERY, "requests")
    for text, kind, source in iter_snippets(arguments.data, generator):
        query_index = -1
        if source.startswith("query-"):
            query, text = text.split(" => ", 1)
            query_index = builder.add_group(query, Kind.QUERY, source)
        builder.add_group(augment_format(text, generator), kind, source, query_index)
    weights = dequantize_encoder(checkpoint)
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    np.savez(
        arguments.output,
        **builder.build_arrays(vocabulary, checkpoint["words"], checkpoint["word_scales"]),
        **{f"base.{name}": array.astype(np.float16) for name, array in weights.items()},
    )


if __name__ == "__main__":
    main()
