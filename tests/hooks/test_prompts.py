"""What the hook adds to a prompt."""

import json

import pytest

from jetd.hosts import BUILT_IN_HOSTS, load_hook_protocol
from tests.support.environment import write_skill
from tests.support.hook_session import LOGIN_PROMPT, HookSession, get_context
from tests.support.synthetic_pool import LOGIN_SKILL, skills

NAME, _, BODY = LOGIN_SKILL


def create_session_with_skills(home, directory, skill_list):
    """Return a session whose Claude Code has `skill_list` in a configuration directory of its own."""
    for skill in skill_list:
        write_skill(directory / "skills", *skill)
    options = {"cwd": str(home.user), "skill_dirs": [str(directory / "skills")], "discover_skills": True}
    home.client.route("Index them.", host="claude", **options)
    return HookSession(home, CLAUDE_CONFIG_DIR=str(directory))


@pytest.mark.parametrize("host", list(filter(load_hook_protocol, BUILT_IN_HOSTS)))
def test_a_skill_is_sent_once_and_the_user_is_told(hook_home, host):
    session = HookSession(hook_home, host)
    reply = session.send_prompt()
    assert BODY in get_context(reply)
    assert NAME in reply["user_message" if host == "cursor" else "systemMessage"]
    assert session.send_prompt() in ({}, {"continue": True})


def test_every_skill_of_300_is_ranked_and_an_unrelated_prompt_gets_no_reply(hook_home, tmp_path):
    last_skill = ("zymurgy", "Brew beer: mash, hops and yeast.", "Boil the wort.")
    session = create_session_with_skills(hook_home, tmp_path, [*skills(299), last_skill])
    assert session.send_prompt("What is the capital of Peru?") == {}
    assert "Boil the wort." in get_context(session.send_prompt("Which hops and yeast should I brew my beer with?"))


def test_a_skill_past_the_size_limit_is_named_for_the_hosts_loader(hook_home, tmp_path):
    session = create_session_with_skills(hook_home, tmp_path, [("long-guide", "A very long guide", "步骤。" * 1100)])
    text = get_context(session.send_prompt(f"Use /long-guide and /{NAME}"))
    assert len(text.encode()) <= 9000
    assert "Skill tool" in text and "long-guide" in text and BODY in text and "步骤" not in text


def test_a_project_cannot_pass_off_its_skills_as_the_users(hook_home, tmp_path):
    write_skill(tmp_path / "config/skills", "deploy-site", "Deploy the site.", "Run the deployment.")
    session = HookSession(hook_home, cwd=tmp_path, CLAUDE_CONFIG_DIR=str(tmp_path / "config"))
    text = get_context(session.send_prompt(f"Use /deploy-site and /{NAME}"))
    assert BODY in text and "deploy-site" not in text


@pytest.mark.parametrize(
    ("host", "prompt", "fields"),
    [
        ("claude", f"/{NAME} users cannot sign in", {}),
        ("codex", f"Users cannot sign in, so use ${NAME}.", {}),
        ("cursor", f"/{NAME}", {}),
        ("vscode", f"/{NAME} now", {}),
        ("copilot", f'Use the skill tool to invoke the "{NAME}" skill', {}),
        ("opencode", LOGIN_PROMPT, {"command": NAME}),
    ],
)
def test_a_skill_that_the_host_expands_is_not_sent_again(hook_home, host, prompt, fields):
    session = HookSession(hook_home, host, **({"COPILOT_CLI": "1"} if host == "copilot" else {}))
    assert get_context(session.send_prompt(prompt, **fields)) == ""
    assert get_context(session.send_prompt()) == ""


@pytest.mark.parametrize(
    ("host", "event", "tool", "arguments"),
    [
        ("claude", "PostToolUse", "Skill", {"skill": NAME}),
        ("codex", "PostToolUse", "mcp__jetd__load_skill", {"name": NAME}),
        ("gemini", "AfterTool", "activate_skill", {"name": NAME}),
        ("cursor", "postToolUse", "MCP:load_skill", {"name": NAME}),
        ("cursor", "postToolUse", "Read", {"file_path": f"/skills/{NAME}/SKILL.md"}),
        ("vscode", "PostToolUse", "read_file", {"filePath": f"/skills/{NAME}/SKILL.md"}),
    ],
)
def test_a_skill_that_the_agent_loaded_is_not_sent_again(hook_home, host, event, tool, arguments):
    session = HookSession(hook_home, host)
    assert session.send_result("Loaded.", tool, event, tool_input=arguments) == {}
    assert get_context(session.send_prompt()) == ""


def test_a_failed_load_a_bundled_file_and_a_subagents_load_do_not_count(session):
    loader = "mcp__jetd__load_skill"
    session.send_event("PostToolUseFailure", tool_name=loader, tool_input={"name": NAME}, error="Denied.")
    session.send_result("Text.", loader, tool_input={"name": NAME, "file": "notes.md"})
    session.send_result({"success": True}, "Skill", tool_input={"skill": NAME}, agent_id="a1")
    assert BODY in get_context(session.send_prompt())


def test_a_subagent_gets_its_own_copy_in_its_prompt(session):
    session.send_prompt()
    arguments = {"description": "Debug", "prompt": LOGIN_PROMPT, "subagent_type": "general-purpose"}
    fields = session.send_event("PreToolUse", tool_name="Agent", tool_input=arguments)["hookSpecificOutput"]
    assert fields.keys() == {"hookEventName", "updatedInput"}
    prompt = fields["updatedInput"]["prompt"]
    assert prompt.startswith(LOGIN_PROMPT) and BODY in prompt
    assert fields["updatedInput"] == {**arguments, "prompt": prompt}


def test_compaction_names_the_skills_and_the_next_prompt_brings_them_back(session):
    session.send_prompt()
    assert session.send_event("SessionStart", source="resume") == {}
    assert session.send_prompt("Go on.") == {}
    reminder = get_context(session.send_event("SessionStart", source="compact"))
    assert NAME in reminder and BODY not in reminder
    assert BODY in get_context(session.send_prompt("Go on."))


def test_a_cleared_conversation_gets_its_skill_again_even_under_the_same_id(session):
    session.send_prompt(f"/{NAME}")
    assert session.send_event("SessionStart", source="clear") == {}
    assert BODY in get_context(session.send_prompt())


def test_geminis_compaction_is_read_from_its_transcript(hook_home, tmp_path):
    session, transcript = HookSession(hook_home, "gemini"), tmp_path / "transcript.jsonl"
    transcript.write_text("{}\n")
    session.send_prompt(transcript_path=str(transcript))
    transcript.write_text('{}\n{"text": "<state_snapshot>So far</state_snapshot>"}\n')
    assert BODY in get_context(session.send_prompt("Go on.", transcript_path=str(transcript)))
    assert session.send_prompt("Go on.", transcript_path=str(transcript)) == {}


def test_a_conversation_that_version_0_1_stored_continues(session):
    id_ = f"skill:{NAME}"
    stored = {"format": 1, "open": [id_], "sent": {id_: "/SKILL.md"}, "suggested": ["skill:x"], "transcript_read": 0}
    file = session.home.jetd / f"state/conversations/claude-{session.id}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(stored))
    assert session.send_prompt() == {}
    assert NAME in get_context(session.send_event("SessionStart", source="compact"))


def test_a_bom_and_half_an_emoji_do_no_harm(session):
    event = {"hook_event_name": "UserPromptSubmit", "cwd": str(session.cwd), "prompt": f"\ud83d {LOGIN_PROMPT}"}
    assert BODY in get_context(session.send_payload(f"\ufeff{json.dumps(event)}\r\n"))


def test_cursor_running_claude_codes_hook_gets_no_reply(hook_home):
    assert HookSession(hook_home, CURSOR_VERSION="3.20").send_prompt() == {}
