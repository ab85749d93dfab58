"""`jetd report`, with a real daemon for the replay."""

import shutil
import subprocess

import pytest

from tests.support import synthetic_pool
from tests.support.editors import PROMPT
from tests.support.environment import write_skill
from tests.support.scripted_model import ScriptedModel
from tests.support.skill_files import write_file
from tests.support.transcripts import create_prompt, create_response, create_tool_call, write_transcript

MARKUP = "<img src=x onerror=document.title='run'>\x1b[2J"


@pytest.fixture(scope="module")
def provider():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
def report_home(module_home, provider):
    home = module_home
    for skill in synthetic_pool.skills(30):
        write_skill(home.user / ".claude/skills", *skill)
    write_file(home.user / ".claude.json", {"mcpServers": {"idle": {"command": "true"}}})
    records = [
        create_prompt(PROMPT),
        *create_tool_call("Skill", {"skill": "login-debug"}, "Launching", cache_write=20_000),
        *create_tool_call(f"mcp__{MARKUP}__get", {}, "Rows", cache_read=20_000, cache_write=100),
        '{"type": "user", "message": "secret',
        create_prompt("Thanks.", time="2027-01-07T12:00:00Z"),
        create_response(3, 20_100, 50, 9, time="2027-01-07T12:00:01Z"),
    ]
    write_transcript(home.user, "a", records)
    return home.start(provider="openai", base_url=f"{provider.url}/v1", model="mock")


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def test_the_replay_finds_the_used_skill_and_leaves_no_trace(report_home, provider):
    files, stats = read_files(report_home.user), report_home.json("stats", "--json")
    report = report_home.json("report", "--json")
    host = report["hosts"]["claude"]
    assert (host["requests"], host["added_tokens"], "net_cost_ratio" in host) == (3, 0, False)
    assert host["replay"] | {"prompts": 2, "skill_uses": 1, "skills_ready": 1} == host["replay"]
    assert host["replay"]["cost_ratio"] < 1
    assert {row["name"]: row["never_used"] for row in host["servers"]} == {"idle": True, MARKUP: False}
    assert [record["record"] for record in report["skipped"]] == ["6"] and "secret" not in str(report)
    assert (read_files(report_home.user), report_home.json("stats", "--json")) == (files, stats)
    assert not provider.requests


def test_the_text_fits_one_screen_and_since_limits_it(report_home):
    result = report_home.run("report", environment={"COLUMNS": "80"})
    assert "would save" in result.stdout and "\x1b" not in result.stdout and "a.jsonl:6" in result.stderr
    assert len((result.stdout + result.stderr).splitlines()) < 24
    host = report_home.json("report", "--json", "--since", "2027-01-07")["hosts"]["claude"]
    assert (host["requests"], host["output_tokens"], host["skills"][0]["uses"]) == (1, 9, 0)


@pytest.mark.parametrize("arguments", [("--since", "yesterday"), ("--host", "emacs")])
def test_a_bad_option_is_one_line(report_home, arguments):
    result = report_home.run("report", *arguments)
    assert result.returncode == 1 and arguments[1] in result.stderr and result.stderr.count("\n") == 1


def test_the_page_follows_the_locale_and_shows_names_as_text(report_home):
    page = report_home.root / "report.html"
    report_home.run("report", "--html", page, environment={"LANG": "zh_CN.UTF-8"}).check_returncode()
    source = page.read_text(encoding="utf-8")
    assert "从未使用" in source and PROMPT not in source and "http" not in source.replace("http-equiv", "")
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    flags = ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    command = ["chromium", *flags, f"--user-data-dir={report_home.root}/browser", page.as_uri()]
    document = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    assert "<title>jetd 报告</title>" in document and "&lt;img src=x" in document and "<img" not in document
