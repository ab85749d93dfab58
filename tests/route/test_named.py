import pytest

from jetd.route.named import NameMatcher
from jetd.route.pool import Capability, Pool

NAMES = ["pdf", "login-debug", "get_weather", "read", "linear", "WebSearch", "GitHub", "mcp__hub__new_issue", "周报"]
POOL = Pool(Capability(name, "tool", name) for name in NAMES)


@pytest.mark.parametrize(
    ("task", "named"),
    [
        ("/pdf fill in the form", ["pdf"]),
        ("use `login-debug`.", ["login-debug"]),
        ("Try Login-Debug, then get_weather(city)", ["login-debug", "get_weather"]),
        ("用get_weather查一下，再用/pdf导出", ["get_weather", "pdf"]),
        ("/周报 这周的", ["周报"]),
        ("call WebSearch", ["WebSearch"]),
        ("new_issue for this", ["mcp__hub__new_issue"]),
        ("read the pdf on GitHub: this linear model is not separable", []),
        ("open /pdf/report.txt, docs/pdf and src/login-debug/main.py", []),
        ("get_weather_report and login-debugger", []),
    ],
)
def test_only_unmistakable_names_count(task, named):
    assert NameMatcher(POOL).find_requested(task) == named


def test_in_a_search_a_plain_word_is_a_name_too():
    assert NameMatcher(POOL).find_in_search("`PDF`, read and 周报、linear.") == ["pdf", "read", "周报", "linear"]


@pytest.mark.parametrize(
    "task", ["$pdf this form", "use the pdf skill", "用 pdf 技能处理", "pdfスキルで", "try /acrobat"]
)
def test_a_one_word_name_counts_when_it_is_marked_as_a_skill_or_is_an_alias(task):
    pool = Pool([Capability("pdf", "skill", "pdf", aliases=("acrobat",))])
    assert NameMatcher(pool).find_requested(task) == ["pdf"]


@pytest.mark.parametrize(
    "task",
    [
        "Fix the typos in README.md. Do not use the login-debug skill.",
        "fix it without login-debug",
        "no need to run /login-debug here",
        "改一下错别字，不要用 login-debug",
        "Corrige le texte, mais n'utilise pas login-debug.",
        "Corrige el texto, pero no uses login-debug.",
        "Korrigiere den Text, aber verwende login-debug nicht.",
        "誤字を直して。login-debug は使わないで",
        "오타 고쳐줘. login-debug 쓰지 마",
        "Исправь опечатки, но не используй login-debug",
    ],
)
def test_a_forbidden_name_is_ruled_out(task):
    matcher = NameMatcher(POOL)
    assert (matcher.find_requested(task), matcher.find_ruled_out(task)) == ([], ["login-debug"])


@pytest.mark.parametrize(
    "task",
    [
        "Don't forget to use login-debug",
        "I don't know why it fails, try login-debug",
        "Don't guess, use login-debug",
        "别忘了用 login-debug",
        'use "login-debug"',
        "2026-01-01 10:00:00 INFO worker started\n" * 2000 + "use login-debug\n" + "    at run (app.js:1:1)\n" * 2000,
        "x" * 70_000 + " use login-debug",
    ],
    ids=lambda task: task[:30],
)
def test_a_name_counts_beside_a_negation_and_anywhere_among_pasted_text(task):
    assert NameMatcher(POOL).find_requested(task) == ["login-debug"]


@pytest.mark.parametrize(
    "task",
    [
        'The log says "try /login-debug again later". What does exit code 137 mean?',
        "日志里写着“请稍后再试 /login-debug 命令”，这是什么意思",
        'What is wrong here?\n{\n  "scripts": {\n    "login-debug": "node debug.js"\n  }\n}',
        'is this valid {"scripts": {"login-debug": "node debug.js"}} or not',
        "why does it crash\nTypeError: x is undefined\n    at login-debug (app.js:10:3)",
        "explain this\n```\nnpm run login-debug\n```",
        "> you could use login-debug for that\nwhat did she mean?",
        r"open C:\work\login-debug\main.py",
    ],
)
def test_a_quoted_or_pasted_name_does_not_count(task):
    assert NameMatcher(POOL).find_requested(task) == []
