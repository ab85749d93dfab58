"""The report's totals equal the scripted model's own counts, in the transcripts that each real host writes."""

import pytest

from tests.support.dsh import Dsh
from tests.support.editors import EDITORS, PROMPT
from tests.support.environment import write_skill
from tests.support.hermes import Hermes
from tests.support.scripted_model import Call, bill_requests
from tests.support.synthetic_pool import LOGIN_SKILL

NAME = LOGIN_SKILL[0]
PAGE_TOOL = ("crowd", "list_marina_records", {"site": "north"})


def assert_totals(home, host, usages):
    summary = home.json("report", "--host", host, "--json")["hosts"][host]
    assert (summary["sessions"], summary["requests"]) == (1, len(usages))
    assert summary["cache_read_tokens"] == sum(usage.cache_read for usage in usages)
    assert summary["input_tokens"] + summary["cache_write_tokens"] == sum(usage.cache_write for usage in usages)
    assert summary["output_tokens"] == sum(usage.output for usage in usages)
    assert (summary["skills"][0]["name"], summary["skills"][0]["uses"], summary["replay"]["skills_ready"]) == (
        NAME,
        1,
        1,
    )
    assert [(row["name"], row["calls"]) for row in summary["servers"]] == [("crowd", 1)]


@pytest.mark.editors
@pytest.mark.parametrize(
    "host", ["claude", "codex", *(pytest.param(host, marks=pytest.mark.extended) for host in ("gemini", "opencode"))]
)
def test_an_editors_totals_equal_the_models(home, host):
    editor = EDITORS[host](home)
    file = write_skill(editor.directory / "skills", *LOGIN_SKILL)
    load = {
        "claude": Call("Skill", {"skill": NAME}),
        "codex": Call("exec", f'text(await tools.exec_command({{cmd: "cat {file}"}}))'),
        "gemini": Call("activate_skill", {"name": NAME}),
        "opencode": Call("skill", {"name": NAME}),
    }[host]
    call = editor.create_mcp_call(*PAGE_TOOL)
    # A response of two blocks is stored as two records.
    call.text = "Looking."
    with bill_requests() as cache:
        editor.run(PROMPT, load, call)
        # Gemini CLI stores no usage for a compaction.
        editor.run("Go on.", resume=True) if host == "gemini" else editor.compact()
    assert_totals(home, host, cache.usages)


@pytest.mark.hosts
def test_the_totals_of_dsh_equal_the_models(home):
    dsh = Dsh(home)
    dsh.add_mcp_tools()
    write_skill(dsh.directory / "skills", *LOGIN_SKILL)
    with bill_requests() as cache:
        dsh.ask(PROMPT, Call("skill", {"name": NAME}), Call("mcp__crowd__list_marina_records", PAGE_TOOL[2]))
    assert_totals(home, "dsh", cache.usages)


@pytest.mark.hosts
def test_the_totals_of_hermes_equal_the_models(home):
    with bill_requests() as cache:
        script = Call("skill_view", {"name": NAME}), Call("mcp__crowd__list_marina_records", PAGE_TOOL[2])
        Hermes(home).ask(PROMPT, *script, mcp=True)
    assert_totals(home, "hermes", cache.usages)
