from tests.support.environment import wait_until, write_skill
from tests.support.installing import write_file
from tests.support.provider import Provider


def test_a_healthy_daemon_passes_every_check(daemon):
    findings = daemon.json("doctor", "--json")["findings"]
    passed = {finding["check"] for finding in findings if finding["level"] == "ok"}
    assert passed == {"daemon", "models", "skills", "settings", "provider"}


def test_each_problem_comes_with_its_fix(home):
    server = Provider()
    server.behave = lambda request: request.send({}, 401)
    (home.user / "skills" / "bare").mkdir(parents=True)
    (home.user / "skills" / "bare" / "SKILL.md").write_text("")
    home.start(provider="systemone", base_url=server.url, skill_dirs=["~/skills"], filter_timeout_ms=60_000)
    (home.jetd / ".env").write_text("JETD_THRESHOLD=high")
    wait_until(lambda: home.client.status().settings_error)
    result = home.run("doctor")
    server.close()
    assert result.returncode == 1
    for words in ("bare/SKILL.md", "JETD_THRESHOLD in .env", "no_key", "Fix: run `jetd config set api_key -`"):
        assert words in result.stdout


def test_installing_for_several_hosts_leaves_nothing_to_fix(home):
    assert home.run("install", "claude", "cursor").returncode == 0
    findings = home.json("doctor", "--json", environment={"PATH": str(home.root)})["findings"]
    assert [(one["level"], one["detail"]) for one in findings if one["check"] in ("skills", "install")] == [
        ("ok", "1 found, 1 skipped"),
        ("ok", "claude: every entry can be run"),
        ("ok", "cursor: every entry can be run"),
    ]


def test_a_skill_that_only_a_trimmed_host_lists_is_a_problem(home):
    program = write_file(home.root / "bin/gemini", "#!/bin/sh\necho 'hidden [Enabled]'; echo 'added [Enabled]'\n")
    program.chmod(0o755)
    write_skill(home.user / "more", "added", "A skill in skill_dirs.")
    home.configure(skill_dirs=["~/more"])
    environment = {"PATH": str(program.parent)}
    assert home.run("install", "gemini", environment=environment).returncode == 0
    result = home.run("doctor", environment=environment)
    assert result.returncode == 1 and "gemini lists skills that jetd does not find: hidden\n" in result.stdout
