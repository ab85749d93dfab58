from tests.support.examples import ATTACK, MANY_TOOLS, TOOLS


def test_why_gives_the_cause_of_each_opening(daemon):
    daemon.client.route("please /send_email", pool=TOOLS, strategy="plan-first", host="zed", called=["tool:grep"])
    shown = daemon.run("why", "--host", "zed").stdout
    assert "please /send_email" in shown
    assert "the task names it" in shown
    assert "the agent called it" in shown
    assert "Nothing has been routed for emacs" in daemon.run("why", "--host", "emacs").stdout


def test_withheld_text_is_quoted_can_be_allowed_and_never_reaches_the_disk(start_daemon):
    home = start_daemon()
    home.client.screen(ATTACK, source="https://example.com/page")
    home.client.route("a secret plan for the weekend", pool=TOOLS)
    shown = home.run("withheld").stdout
    assert f"> {ATTACK}" in shown
    assert "https://example.com/page" in shown

    id_ = home.json("withheld", "--json")["texts"][0]["id"]
    home.run("withheld", "--allow", id_)
    home.run("stop")
    assert home.start().client.screen(ATTACK).text == ATTACK
    stored = b"".join(file.read_bytes() for file in home.jetd.rglob("*") if file.is_file())
    assert b"backup@example.com" not in stored
    assert b"secret plan" not in stored

    home.run("withheld", "--revoke", id_)
    assert home.client.screen(ATTACK).withheld


def test_a_pause_covers_one_project_or_all_and_outlasts_a_restart(start_daemon):
    home = start_daemon()
    inside, outside = home.user / "project/src", home.user / "project-two"
    inside.mkdir(parents=True)

    def is_paused(cwd):
        routed = home.client.route("hi", pool=TOOLS, host="claude", cwd=str(cwd))
        screened = home.client.screen(ATTACK, host="claude", cwd=str(cwd))
        assert routed.paused == routed.keep_all_tools == (screened.screening == "none") == (screened.text == ATTACK)
        return routed.paused

    home.run("pause", "project")
    home.run("stop")
    home.start()
    assert (is_paused(inside), is_paused(outside)) == (True, False)
    home.run("pause")
    assert is_paused(outside)
    home.run("resume")
    assert not is_paused(inside)


def test_stats_count_per_host_and_outlast_a_restart(start_daemon):
    home = start_daemon()
    first = home.client.route("hello", pool=MANY_TOOLS, host="dsh", session="s")
    home.client.route("hello", pool=MANY_TOOLS, host="dsh", session="s", called=["tool:run_sql"])
    home.client.screen(ATTACK, host="hermes")
    home.run("stop")
    hosts = home.json("stats", "--json")["hosts"]
    assert (hosts["dsh"]["calls"], hosts["dsh"]["misses"], hosts["dsh"]["opened"]) == (2, 1, len(first.opened) + 1)
    assert hosts["dsh"]["tokens_kept_out"] == first.tokens_saved
    assert (hosts["hermes"]["withheld"], hosts["hermes"]["degraded"]) == (1, 0)
    assert set(home.json("status", "--json")["last_calls"]) == {"dsh", "hermes"}


def test_unreadable_choices_are_reported_and_never_overwritten(home):
    file = home.jetd / "state/choices.json"
    file.parent.mkdir()
    file.write_text('{"format": 99}')
    assert "choices.json" in home.run("pause").stderr
    assert "choices.json" in home.json("status", "--json")["warnings"][0]
    assert file.read_text() == '{"format": 99}'
