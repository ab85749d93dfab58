"""Tokenization of normalised text, shared by inference and training."""

from typing import NamedTuple

from jetd.scorers.onboard.vocabulary import Vocabulary
from jetd.screen.sentences import Piece, group_sentences, normalise_piece, split_pieces

# Normalisation can expand a character many times over, and the encoder's cost is quadratic in the length.
_MAX_PIECE_TOKENS = 160


class TokenizedText(NamedTuple):
    pieces: list[Piece]
    tokens: list[int]
    # Piece `i` has the tokens from `offsets[i]` to `offsets[i + 1]`.
    offsets: list[int]


class SentenceTokenizer:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        # A lone word-start token has no meaning, and would make wrapped Chinese differ from unwrapped.
        self._word_start = vocabulary.tokenize("。")[0]

    def tokenize_span(self, text: str, start: int = 0, end: int | None = None) -> TokenizedText:
        """Tokenize `text[start:end]` piece by piece, omitting pieces that have no token."""
        result = TokenizedText([], [], [0])
        for piece in split_pieces(text, start, end):
            tokens = self._vocabulary.tokenize(normalise_piece(text[piece.start : piece.end]), _MAX_PIECE_TOKENS)
            result.tokens.extend([token for token in tokens if token != self._word_start])
            if len(result.tokens) > result.offsets[-1]:
                result.pieces.append(piece)
                result.offsets.append(len(result.tokens))
        return result

    def tokenize_sentences(self, text: str) -> list[list[int]]:
        """Return the tokens of each sentence, without the overlap between the windows of a long one."""
        pieces, tokens, offsets = self.tokenize_span(text)
        ends = [offsets[sentence.stop] for sentence in group_sentences(pieces)]
        return [tokens[start:end] for start, end in zip([0, *ends], ends, strict=False)]
