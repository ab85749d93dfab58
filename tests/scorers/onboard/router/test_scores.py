import unicodedata
from dataclasses import replace

import numpy as np
import pytest

from jetd.route import thresholds
from jetd.route.pool import Pool
from tests.scorers.onboard.router.pools import FIVE, LARGE, SMALL, skill, tool
from tests.support import synthetic_pool
from tests.support.examples import LOGIN_TASK

known_miss = pytest.mark.xfail(reason="across languages, the encoder misses some paraphrases in a large pool")
each_pool = pytest.mark.parametrize("pool", [FIVE, SMALL, LARGE], ids=len)


@each_pool
@pytest.mark.parametrize("task", [LOGIN_TASK, "修复登录报错，并运行测试"])
def test_a_coding_task_opens_its_skill_and_the_general_tools_it_never_names(ask, pool, task):
    # "Run the tests" is slight evidence for `run_sql`, and a tool opens on slight evidence.
    assert ask.opened(pool, task) - {"run_sql"} == {"login-debug", "bash", "read", "edit", "grep"}


@each_pool
@pytest.mark.parametrize(
    ("task", "reply"),
    [
        ("what is the capital of France", "Paris."),
        ("What is the capital of Peru?", "The capital of Peru is Lima."),
        ("what is 12 times 12", "144"),
        ("Who wrote Moby Dick?", "Herman Melville wrote it in 1851."),
        ("Say hello", "Hello!"),
        ("Thanks, that is all.", "You're welcome!"),
        ("法国的首都是哪里？", "巴黎。"),
        ("一加一等于几", "等于二。"),
        ("用一句话解释什么是递归", "递归就是函数调用自身。"),
    ],
)
def test_a_simple_question_and_its_answer_open_nothing(ask, pool, task, reply):
    assert ask.opened(pool, task, progress=reply) == set()


@pytest.mark.parametrize("task", ["Thanks, that is all.", "What is the capital of Peru?", "你好"])
def test_small_talk_gets_no_suggestion_from_a_few_skills(ask, task):
    scores = np.array(list(ask.scores(SMALL, task).values()))
    assert thresholds.select_capabilities(SMALL, scores, 0.5) == ([], [])


def test_accents_score_the_same_however_they_are_typed(ask):
    task = "fix the résumé upload in the café login page"
    assert ask.scores(SMALL, unicodedata.normalize("NFD", task)) == ask.scores(SMALL, task)


@each_pool
def test_an_ordinary_word_does_not_open_the_skill_of_that_name(ask, pool):
    assert "linear" not in ask.opened(pool, "this linear model is not separable")


def test_a_task_about_the_tracker_does_open_it(ask):
    assert "linear" in ask.opened(LARGE, "file an issue in Linear about the broken export")


@pytest.mark.parametrize(
    "task",
    [
        "is it going to rain in Oslo",
        "明天北京会下雨吗",
        "明日の東京の天気は？",
        "내일 서울에 비 와?",
        "Va-t-il pleuvoir à Lyon ?",
        "¿Va a llover en Sevilla?",
        pytest.param("Regnet es morgen in Bremen?", marks=known_miss),
        pytest.param("Какая завтра погода в Казани?", marks=known_miss),
    ],
)
def test_a_tool_is_found_by_meaning_in_any_language(ask, task):
    assert "get_weather" in ask.opened(LARGE, task)


def test_an_english_task_finds_a_chinese_tool(ask):
    pool = Pool([*LARGE.capabilities, tool("kd100", "根据单号查询快递包裹的物流进度")])
    assert "kd100" in ask.opened(pool, "track my parcel")


def test_japanese_without_spaces_is_found(ask):
    pool = Pool([*SMALL.capabilities, tool("egov", "日本の法令を検索します"), tool("tenki", "天気予報を取得します")])
    assert ask.opened(pool, "法令を調べて") & {"egov", "tenki"} == {"egov"}


def test_each_part_of_a_task_opens_its_own_tool(ask):
    opened = ask.opened(LARGE, "find a flight to Tokyo, convert 500 dollars to yen, and email Ann the result")
    assert {"search_flights", "convert_currency", "send_email"} <= opened


def test_progress_opens_more_and_lowers_no_score(ask):
    task = "is it going to rain in Oslo"
    before = ask.scores(LARGE, task)
    after = ask.scores(LARGE, task, progress="Next I will send the forecast by email.")
    assert before["send_email"] < 0.5 < after["send_email"]
    assert all(after[name] >= score for name, score in before.items())


def test_a_follow_up_leans_on_the_earlier_task_but_thanks_do_not(ask):
    earlier = "what was the weather in Oslo in February"
    for task in ("do it again for March", "Bergen, in June", "三月的"):
        assert "get_weather" in ask.opened(LARGE, task, earlier_task=earlier)
    assert ask.opened(LARGE, "thanks", earlier_task=earlier) == set()


def test_a_skills_body_and_a_tools_parameters_count_as_evidence(ask):
    schema = '{"type":"object","properties":{"isbn":{"type":"string","description":"\\u4e66 barcode"}}}'
    pool = Pool(
        [
            *LARGE.capabilities,
            skill("notes", "House rules.", "Restart zookeeper first."),
            tool("fetch", "Get one.", schema),
        ]
    )
    for task, expected in (("zookeeper needs a restart", "notes"), ("the one with this isbn barcode", "fetch")):
        scores = ask.scores(pool, task)
        assert expected in sorted(scores, key=scores.get)[-5:]


def test_a_tool_brings_its_small_group_along(ask):
    grouped = [tool("post_tweet", "Post a tweet.", group="x"), tool("authenticate", "Begin a session.", group="x")]
    alone = [replace(one, group="") for one in grouped]
    task = "post a tweet saying good morning"
    assert "authenticate" in ask.opened(Pool([*LARGE.capabilities, *grouped]), task)
    assert "authenticate" not in ask.opened(Pool([*LARGE.capabilities, *alone]), task)


def test_twenty_thousand_capabilities_need_no_other_threshold(ask):
    copied = LARGE.capabilities[:200]
    pool = Pool([*SMALL.capabilities, *(replace(one, id=f"{copy}:{one.id}") for copy in range(100) for one in copied)])
    assert ask.opened(pool, "send Ann an email about lunch") == {"send_email"}
    assert "login-debug" in ask.opened(pool, LOGIN_TASK)
    assert ask.opened(pool, "what is the capital of France") == set()


def test_a_request_after_megabytes_of_pasted_text_is_read(ask):
    pasted = "0x7f3a 0x11c4 0x9be0\n" * 200_000
    scores = ask.scores(SMALL, f"{pasted}Convert 500 dollars to yen at today's exchange rate.")
    assert max(scores, key=lambda name: (name not in ("bash", "read", "edit"), scores[name])) == "convert_currency"


@pytest.mark.parametrize("task", ["😀", "...", "\0", "a" * 100_000, "，" * 50, "the"], ids=lambda task: repr(task[:3]))
def test_a_task_with_no_words_still_gets_finite_scores(ask, task):
    pool = Pool([*SMALL.capabilities, tool("", ""), tool("x", "", "{not json")])
    assert all(0 <= score <= 1 for score in ask.scores(pool, task).values())


def test_an_empty_pool_has_no_scores(ask):
    assert ask.scores(Pool([]), LOGIN_TASK) == {}


OFFICE = Pool(
    [
        skill("ship-release", "Deploy the current build to production and monitor it."),
        skill("workbook", "Create and edit Excel spreadsheets. Not for Word documents or letters."),
        skill("pdf-to-markdown", "Convert PDF files to Markdown."),
        *(skill(*one[:2]) for one in synthetic_pool.skills(10)),
    ]
)


@pytest.mark.parametrize(
    ("name", "requested", "ruled_out"),
    [
        ("ship-release", "Deploy this build to production", "Update the changelog, but don't deploy to production"),
        ("ship-release", "把这个版本部署到生产环境", "改一下版本号，不要部署到生产环境"),
        ("ship-release", "Deploy this build to production", 'It printed "deploy the build to production". Why?'),
        ("ship-release", "Deploy this build to production", "Is this valid?\n```\ndeploy build to production\n```"),
        ("workbook", "Add a column to this Excel spreadsheet", "Create a Word document with a letter"),
        ("pdf-to-markdown", "Convert this PDF to Markdown", "Convert this Markdown file to PDF"),
        ("pdf-to-markdown", "make Markdown from the PDF", "make a PDF from the Markdown"),
        ("pdf-to-markdown", "把 PDF 转成 Markdown", "把 Markdown 转成 PDF"),
    ],
)
def test_a_skill_opens_for_its_task_and_not_where_it_is_ruled_out(ask, name, requested, ruled_out):
    assert name in ask.opened(OFFICE, requested)
    assert name not in ask.opened(OFFICE, ruled_out)


def test_a_request_between_two_logs_scores_as_it_does_alone(ask):
    log = "".join(f"12:00:{second:02} INFO sent the email about flight {second}\n" for second in range(60)) * 2
    assert ask.scores(SMALL, f"{log}{LOGIN_TASK}\n{log}")["login-debug"] == ask.scores(SMALL, LOGIN_TASK)["login-debug"]


def test_a_search_finds_a_servers_tools_by_its_name_and_implies_no_general_tool(ask):
    grouped = [tool("get_page", "Get one.", group="notion"), tool("append_block", "Add one.", group="notion")]
    scores = ask.scores(Pool([*LARGE.capabilities, *grouped]), "notion", search=True)
    assert set(sorted(scores, key=scores.get)[-2:]) == {"get_page", "append_block"}
    assert not {"read", "edit", "grep"} & ask.opened(LARGE, LOGIN_TASK, search=True)
