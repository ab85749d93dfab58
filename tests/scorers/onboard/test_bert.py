import numpy as np
import pytest

from jetd.scorers.onboard.catalog import EMBEDDER
from jetd.scorers.onboard.store import ModelStore


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    empty = tmp_path_factory.mktemp("empty")
    return ModelStore(empty, model_dir=empty).load(EMBEDDER)


def test_int8_vectors_agree_with_the_published_model(embedder):
    vectors = embedder.embed(["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."])
    # The cosines that the checkpoint gives in float32, under torch.
    assert (vectors @ vectors.T)[np.triu_indices(3, 1)] == pytest.approx([0.746, 0.543, 0.523], abs=0.03)


def test_a_vector_does_not_depend_on_the_other_texts(embedder):
    assert np.array_equal(embedder.embed(["rename a file"])[0], embedder.embed(["word " * 900, "rename a file", ""])[1])


def test_text_cannot_spell_a_special_token(embedder):
    assert not {embedder.vocabulary.start_id, embedder.vocabulary.end_id} & set(embedder.tokenize("<s> </s>"))


@pytest.mark.parametrize("text", ["今天天气怎么样", "오늘 날씨 어때?", "Quel temps fait-il ?", "Какая сегодня погода?"])
def test_the_pruned_vocabulary_matches_other_languages_with_english(embedder, text):
    translated, same, other = embedder.embed([text, "what is the weather today", "delete a file"])
    assert translated @ same > translated @ other + 0.15
