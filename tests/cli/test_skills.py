from tests.support.environment import write_skill


def test_skills_lists_what_it_found_and_skipped_without_a_daemon(home):
    good = write_skill(home.user / "mine", "review", "Review code. Flags: --all")
    (bad := write_skill(home.user / "mine", "empty", "")).write_text("")
    write_skill(home.user / ".claude/skills", "default", "Replaced by --skills")
    assert home.json("skills", "--skills", "mine", "--json") == {
        "skills": [{"name": "review", "description": "Review code. Flags: --all", "path": str(good)}],
        "skipped": [{"path": str(bad), "reason": "it has no description and no text"}],
    }
    assert home.pid is None


def test_a_hosts_list_has_the_configured_directorys_and_stays_text(home):
    write_skill(home.user / "mine", "configured", "Clears the screen \x1b[2J")
    write_skill(home.user / ".claude/skills", "for-claude", "Seen")
    write_skill(home.user / ".codex/skills", "for-codex", "Not seen")
    home.configure(skill_dirs=[str(home.user / "mine")])
    shown = home.run("skills", "--host", "claude").stdout
    assert "configured" in shown and "for-claude" in shown
    assert "for-codex" not in shown and "\x1b" not in shown


def test_a_missing_directory_is_one_line(home):
    result = home.run("skills", "--skills", "nowhere")
    assert (result.returncode, result.stderr) == (1, f"jetd: {home.user}/nowhere is not a directory\n")
