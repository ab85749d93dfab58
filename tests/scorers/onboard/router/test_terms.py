import pytest

from jetd.scorers.onboard.router.terms import find_terms


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("getWeatherReport", "weather"),
        ("list_pull_requests", "request"),
        ("HTTPServer", "servers"),
        ("GitHub", "github"),
        ("ＰＤＦ", "pdf"),
        ("日本の法令を検索", "法令"),
        ("用pytest写单元测试", "testing"),
        ("用pytest写单元测试", "pytest"),
    ],
)
def test_a_word_is_found_however_it_is_joined_or_inflected(text, word):
    assert find_terms(word)[0] in find_terms(text)


def test_function_words_and_numbers_are_no_terms():
    assert find_terms("What is the 2024?") == []
