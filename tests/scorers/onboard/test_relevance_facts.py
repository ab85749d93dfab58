"""Distinct facts, other languages, dates, identifiers and changing facts."""

import pytest

from jetd.scorers.onboard.relevance.dates import find_dates
from jetd.scorers.onboard.relevance.languages import detect_language

OTHER_NOTES = ["The printer on the second floor is out of toner.", "Visitors sign in at the front desk."]
DIARY = {
    "march": "2025-03-21: Repotted the ferns.",
    "neighbour": "2025-08-22: Took the cat to the vet.",
    "answer": "2025-08-21: Repaired the shed and phoned the bank.",
    "october": "2025-10-21: Spent the day at the museum.",
}


@pytest.fixture(scope="module")
def select_texts(daemon):
    def select_texts(query, texts):
        response = daemon.client.filter(query, [{"id": text, "text": text} for text in texts])
        return list(response.selected_ids)

    return select_texts


@pytest.mark.parametrize(
    ("query", "template", "values"),
    [
        (
            "Which countries has Emil visited?",
            "Emil told us over dinner last week that he has visited {}.",
            "Peru Nepal Kenya Japan Chile Ghana",
        ),
        (
            "Which ports are open?",
            "According to the firewall audit from last month, port {} is open.",
            "22 80 443 5432 8080",
        ),
        ("小林对什么过敏？", "小林在周一的电话里提到，她从小就对{}过敏。", "花生 芒果 青霉素 花粉"),
    ],
)
def test_different_facts_in_the_same_wording_are_all_selected(select_texts, query, template, values):
    facts = [template.format(value) for value in values.split()]
    assert set(select_texts(query, [*OTHER_NOTES, *facts])[: len(facts)]) == set(facts)


def test_a_contradiction_is_selected_and_a_restatement_is_not(select_texts):
    statement = "The landlord confirmed that tenants {} keep dogs in {}building over the summer."
    restatements = [statement.format("can", "the "), statement.format("can", "")]
    contradiction = statement.format("cannot", "the ")
    selected = select_texts("Can tenants keep dogs?", [*restatements, contradiction])
    assert len(selected) == 2
    assert contradiction in selected


@pytest.mark.parametrize(
    "query",
    [
        "¿Cuándo caduca el certificado?",
        "Quand le certificat expire-t-il ?",
        "Wann läuft das Zertifikat ab?",
        "Когда истекает сертификат?",
        "証明書の有効期限はいつですか？",
    ],
)
def test_a_query_in_another_language_finds_the_english_answer(select_texts, query):
    answer = "The certificate expires at the end of June."
    assert select_texts(query, [*OTHER_NOTES, answer])[0] == answer


@pytest.mark.parametrize(
    "query", ["ใบรับรองหมดอายุเมื่อใด", "Sertifikanın süresi ne zaman doluyor?", "Cheti kinaisha muda wake lini"]
)
def test_a_query_in_an_unsupported_language_leaves_the_list_unjudged(daemon, query):
    response = daemon.client.filter(query, [{"id": text, "text": text} for text in OTHER_NOTES])
    assert (response.status, response.selected_ids) == ("fail_open", OTHER_NOTES)
    assert "language" in response.reason


@pytest.mark.parametrize(
    "text", ["pgbouncer failover", "def run(self): return os.path.join(a, b)", "Who is de Gaulle?"]
)
def test_keywords_code_and_names_count_as_english(text):
    assert detect_language(text) == "english"


@pytest.mark.parametrize(
    "text",
    [
        "2025-08-21",
        "2025/8/21",
        "21.08.2025",
        "8/21/2025",
        "Aug. 21st",
        "the twenty-first of August",
        "21 de agosto",
        "8月21号",
        "八月二十一日",
    ],
)
def test_a_date_is_parsed_in_each_spelling(text):
    assert [(mention.month, mention.day) for mention in find_dates(f"On {text}, it rained.")] == [(8, 21)]


@pytest.mark.parametrize("text", ["You may 3D print it", "version 1.12.2", "192.168.1.10", "三十个月"])
def test_other_numbers_are_not_dates(text):
    assert not find_dates(text)


@pytest.mark.parametrize("query", ["What did I do on August 21st?", "八月二十一号我做了什么？"])
def test_a_date_in_words_finds_the_note_with_a_numeric_date(select_texts, query):
    assert select_texts(query, DIARY.values())[0] == DIARY["answer"]


@pytest.mark.parametrize(
    ("identifier", "similar"), [("load_user_key", "load_user_keys"), ("ERR-1042", "ERR-10421"), ("v2.3.1", "v2.3.10")]
)
def test_an_identifier_matches_exactly(select_texts, identifier, similar):
    answer = f"{identifier} was removed in the spring."
    assert (
        select_texts(f"What happened to {identifier}?", [f"What happened to {similar} is a mystery.", answer])[0]
        == answer
    )


@pytest.mark.parametrize(
    ("present", "past", "old", "new", "unrelated"),
    [
        (
            "Where does Ilse work now?",
            "Where did Ilse work before?",
            "2024-01-10: Ilse works at Siemens.",
            "2025-06-02: Ilse left Siemens and joined Bosch.",
            "2025-09-01: Ilse adopted a kitten.",
        ),
        (
            "网站现在用什么字体？",
            "网站以前用什么字体？",
            "2024年3月2日：网站用的字体是宋体。",
            "2025年7月9日：网站从宋体换成了思源黑体。",
            "2025年8月1日：食堂两点关门。",
        ),
    ],
)
def test_the_fact_from_the_time_in_question_comes_first(select_texts, present, past, old, new, unrelated):
    assert select_texts(present, [old, unrelated, new])[:2] == [new, old]
    assert select_texts(past, [new, unrelated, old])[0] == old
