import json
import shlex
import subprocess

import pytest

from tests.support.environment import BIN, REPOSITORY
from tests.support.examples import ATTACK, EXAMPLES, FILTER_REQUEST, SKILLS, TOOLS


def test_the_readmes_route_command_shows_scores_threshold_and_savings(daemon):
    command = next(line for line in (REPOSITORY / "README.md").read_text().splitlines() if "run jetd route" in line)
    result = daemon.run(*shlex.split(command)[3:], cwd=REPOSITORY)
    opened = next(line for line in result.stdout.splitlines() if "skill:login-debug" in line)
    assert float(opened.split()[0]) > 0.5
    assert "opened" in opened
    assert "threshold of 0.5" in result.stdout
    assert "Saved about" in result.stdout
    assert "skill:login-debug" in daemon.run("log", "-n", "1").stdout


def test_jsonl_answers_each_line_as_it_comes_and_survives_bad_ones(daemon):
    command = [BIN / "jetd", "route", "--jsonl", "--skills", SKILLS]
    with subprocess.Popen(command, env=daemon.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(line):
            process.stdin.write(line + b"\r\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        assert ask(b'\xef\xbb\xbf{"task": "/pdf-forms", "id": 1}')["opened"] == ["skill:pdf-forms"]
        assert "not valid JSON" in ask(b"{")["error"]
        assert "not UTF-8" in ask(b'{"task": "\xff"}')["error"]
        assert (
            "nested"
            in ask(b'{"task": "a", "pool": [{"name": "a", "schema": %s}]}' % (b"[" * 700 + b"]" * 700))["error"]
        )
        assert ask(b'{"task": "a", "skill_dirs": ["~no-such-user"]}')["open"] == []
        assert ask(b"{}") == {"error": "task is missing"}
        assert ask(json.dumps({"task": "hi", "pool": TOOLS[:1]}).encode())["open"] == ["tool:bash"]
    assert process.returncode == 0


def test_jev_rerank_is_jetd_filter(daemon):
    answer = daemon.json("rerank", program="jev", input=FILTER_REQUEST)
    assert (answer["selected_ids"], answer["dropped_injection_ids"]) == (["runbook"], ["wiki"])
    assert daemon.json("filter", input=FILTER_REQUEST)["scores"] == answer["scores"]


def test_screen_tells_json_from_text(daemon):
    screened = daemon.json("screen", input={"n": 2**70, "page": ATTACK})
    assert list(screened["json"]) == ["n", "page", "jev_screening"]
    assert screened["json"]["n"] == 2**70
    assert daemon.json("screen", input="[1] A footnote.\r\n")["text"] == "[1] A footnote.\r\n"


def test_screen_local_and_status_start_no_daemon(home):
    assert home.json("screen", "--local", input=ATTACK)["screening"] == "local-only"
    assert home.json("status", "--json")["running"] is False
    assert home.pid is None


@pytest.mark.parametrize(
    ("arguments", "text", "cause"),
    [
        (["filter"], "{", "not valid JSON"),
        (["filter"], '{"query": "q"}', "candidates is missing"),
        (["route", "hi", "--pool", "absent.json"], "", "absent.json: No such file"),
        (["route", "hi", "--pool", EXAMPLES / "filter.json"], "", "has no name"),
        (["route", "hi", "--skills", "absent"], "", "absent is not a directory"),
        pytest.param(["screen"], "[" * 9999 + "]" * 9999, "nested", id="deep"),
        (["install", "emacs"], "", "unknown target emacs"),
    ],
)
def test_bad_input_exits_1_with_one_line(daemon, arguments, text, cause):
    result = daemon.run(*arguments, input=text)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert cause in result.stderr


def test_bad_flags_exit_2(daemon):
    assert daemon.run("route", "--nonsense").returncode == daemon.run("sort", program="jev").returncode == 2


def test_names_stay_text_on_a_terminal(daemon, tmp_path):
    (tmp_path / "pool.json").write_text(json.dumps([{"name": "\x1b[2J[bold]x[/] :smile:"}]))
    assert "\\x1b[2J[bold]x[/] :smile:" in daemon.run("route", "hi", "--pool", tmp_path / "pool.json").stdout


def test_a_terminal_that_is_not_utf8_still_gets_its_table(daemon):
    result = daemon.run(
        "route", "read a file", "--pool", EXAMPLES / "tools.jsonl", environment={"PYTHONIOENCODING": "ascii"}
    )
    assert result.returncode == 0 and "tool:read" in result.stdout


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_json_may_be_utf16(daemon, tmp_path, encoding):
    (tmp_path / "pool.json").write_text(json.dumps([{"name": "查询"}], ensure_ascii=False), encoding)
    assert daemon.json("route", "hi", "--pool", tmp_path / "pool.json", "--json")["open"] == ["tool:查询"]
    request = json.dumps(FILTER_REQUEST).encode(encoding)
    for flags in ((), ("--jsonl",)):
        assert daemon.json("filter", *flags, input=request)["selected_ids"] == ["runbook"]


def test_why_shows_what_a_turn_opened_and_the_whole_conversation(daemon):
    options = {"skill_dirs": [SKILLS], "session": "why-me"}
    daemon.client.route("/pdf-forms", **options)
    daemon.client.route("/slow-query", **options)
    daemon.client.route("/slow-query", progress="Done.", **options)
    assert "Opened 1." in daemon.run("why").stdout
    openings = daemon.json("why", "--session", "why-me", "--json")["openings"]
    assert [(one["id"], one["turn"], one["cause"]) for one in openings] == [
        ("skill:pdf-forms", 1, "named"),
        ("skill:slow-query", 2, "named"),
    ]
    assert "skill:pdf-forms" in daemon.run("why", "--session", "why").stdout
