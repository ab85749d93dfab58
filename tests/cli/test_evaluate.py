import json

import pytest

from tests.support.examples import EXAMPLES, LOGIN_TASK, SKILLS

CASES = [
    {"task": LOGIN_TASK, "needed": ["login-debug", "tool:bash"]},
    {"task": "fill in this PDF form", "needed": ["no-such-skill|pdf-forms"]},
    {"task": "is it going to rain in Oslo", "needed": ["release-notes"]},
    {"task": "what is the capital of France", "needed": []},
]
LINES = list(map(json.dumps, CASES))


def evaluate(daemon, tmp_path, content, *flags):
    file = tmp_path / "cases.jsonl"
    file.write_bytes(content.encode())
    return daemon.run("eval", file, "--pool", EXAMPLES / "tools.jsonl", "--skills", SKILLS, *flags)


def test_it_counts_and_names_what_was_missed_in_a_file_saved_by_windows(daemon, tmp_path):
    report = json.loads(evaluate(daemon, tmp_path, "\ufeff" + "\r\n\r\n".join(LINES), "--json").stdout)
    assert (report["cases"], report["quiet"]) == (4, 1)
    assert report["opened_or_suggested"] == pytest.approx(2 / 3)
    assert report["mistakes"] == [{"task": CASES[2]["task"], "missed": ["release-notes"], "unwanted": []}]


def test_the_table_shows_what_a_low_threshold_opens_for_nothing(daemon, tmp_path):
    output = evaluate(daemon, tmp_path, LINES[3], "--threshold", 0).stdout
    assert "Opened for nothing" in output
    assert "skill:login-debug" in output


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "empty"), (LINES[0] + "\n{oops", "line 2"), ('{"task": "x"}', '"needed"'), ("[1]", "line 1")],
)
def test_a_bad_file_is_refused_in_one_line(daemon, tmp_path, content, cause):
    result = evaluate(daemon, tmp_path, content)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert cause in result.stderr
