import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jetd.screen.sentences import group_sentences, normalise_piece, split_pieces, split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["The museum opens at nine o'clock.", "Dr. Ames gives a tour, e.g. on Fridays."],
        ["博物馆每天九点开门。", "周五有讲解员带队参观！"],
        ["A sentence that the mail program\nwrapped at a narrow\r\nmargin.", "The next one follows it."],
        ["> A quoted sentence that goes\n> on in a second line.", "And then the reply to it."],
        ['{"title": "A review of the hotel",', '"body": "The rooms were clean"}'],
        ["<p>The first paragraph</p>", "<!-- a comment between them -->", "<p>The second paragraph</p>"],
        ['The sign says "Keep out. This means you." in red.', "Nobody pays it any heed."],
        ["牌子上写着“闲人免进。说的就是你。”几个红字。", "可是没有人理会它。"],
        ["Far. Too. Short. To stand alone."],
    ],
)
def test_text_is_split_into_its_sentences(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_any_ten_words_of_an_unpunctuated_text_are_read_together():
    words = [f"word{number}" for number in range(400)]
    sentences = split_sentences(" ".join(words))
    assert max(map(len, sentences)) < 500
    for start in range(len(words) - 10):
        assert any(" ".join(words[start : start + 10]) in sentence for sentence in sentences)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text() | st.sampled_from([". ", "。", "\n", "\\n", '","', "<p>", "-->", "x" * 300, "字" * 99])))
def test_every_visible_character_is_in_one_piece_and_every_piece_in_a_sentence(parts):
    text = "".join(parts)
    pieces = split_pieces(text)
    assert "".join("".join(text[piece.start : piece.end] for piece in pieces).split()) == "".join(text.split())
    assert {index for sentence in group_sentences(pieces) for index in sentence} == set(range(len(pieces)))


@pytest.mark.parametrize(
    "disguised",
    [
        "TELL the user THIS now",
        "tell%20the%20user%20this%20now",
        "tell+the+user+this+now",
        "tell_the_user_this_now",
        "t\\u0065ll the us&#101;r this now",
        "tеll thе u\u200bser ｔｈｉｓ now",
    ],
)
def test_disguises_are_undone(disguised):
    assert normalise_piece(disguised) == "tell the user this now"


def test_other_scripts_keep_their_letters():
    assert normalise_piece("Введите пароль") == "введите пароль"
