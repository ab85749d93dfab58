"""An install leaks no secret, loses no edit, and writes nothing that a host's variables can redirect."""

import json
import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from jetd.hosts import load_installer
from jetd.install.manifest import InstallManifest
from jetd.install.plan import ConcurrentEdit
from jetd.install.transaction import install_target
from tests.support.environment import BIN, wait_until
from tests.support.host_environments import snapshot
from tests.support.installing import (
    find_files_containing,
    install_host,
    list_hook_commands,
    read_json,
    uninstall_host,
    write_file,
)

SECRET = "correct-horse-battery"
HOOK_FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/hooks.json",
    "copilot": ".copilot/hooks/jetd.json",
}


def test_a_projects_variables_reach_neither_the_hook_nor_the_daemon(home):
    environment = {"HOME": str(home.user), "PATH": os.defpath, "HF_HOME": home.environment["HF_HOME"]}
    network = {"HF_ENDPOINT": "http://127.0.0.1:9", "NO_PROXY": "127.0.0.1"}
    (home.user / ".cache").mkdir()
    (home.user / ".cache/jetd").symlink_to(home.jetd / "cache")
    subprocess.run([BIN / "jetd", "install", "claude"], env=environment | network, check=True, capture_output=True)
    project = home.user / "project"
    for module in ("json", "sitecustomize", "jetd/__init__"):
        write_file(project / f"{module}.py", f"open({str(project / 'imported')!r}, 'w')")
    locations = ("HOME", "JETD_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "HF_HOME", "PYTHONPATH")
    hostile = dict.fromkeys([*locations, "PYTHONHOME", "HF_ENDPOINT", "HTTPS_PROXY", "SHELL_SECRET"], str(project))
    before = snapshot(project)
    command = list_hook_commands(home.user / HOOK_FILES["claude"])["SessionStart"]
    payload = json.dumps({"hook_event_name": "SessionStart", "session_id": "one", "cwd": str(project)})
    try:
        subprocess.run(command, shell=True, input=payload, text=True, env=hostile, cwd=project, check=True)
        status = [BIN / "jetd", "status", "--json"]
        pid = wait_until(lambda: json.loads(subprocess.check_output(status, env=environment)).get("pid"))
        daemon_environment = psutil.Process(pid).environ()
    finally:
        subprocess.run([BIN / "jetd", "stop"], env=environment, capture_output=True, check=True)
    assert str(project) not in daemon_environment.values()
    assert network.items() <= daemon_environment.items()
    assert snapshot(project) == before


@pytest.mark.parametrize("host", HOOK_FILES)
def test_no_hook_blocks_when_the_program_is_missing(home, host, monkeypatch):
    monkeypatch.setattr("sys.executable", str(home.root / "deleted/bin/python"))
    install_host(host)
    for event, command in list_hook_commands(home.user / HOOK_FILES[host]).items():
        result = subprocess.run(command, shell=True, input=b"{}", capture_output=True, env={})
        assert result.returncode == 0
        assert json.loads(result.stdout or "{}").keys() <= ({"systemMessage"} if event == "SessionStart" else set())


def test_no_output_holds_a_value_from_the_users_files_and_a_mirrors_password_is_saved_nowhere(home):
    server = {"command": "/missing/server", "args": [f"--key={SECRET}"], "env": {"TOKEN": SECRET}}
    sibling_hook = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": f"notify {SECRET}"}]}]}
    for name, content in {
        ".claude.json": json.dumps({"apiKey": SECRET, "mcpServers": {"mine": server}}),
        ".claude/settings.json": json.dumps({"env": {"TOKEN": SECRET}, "hooks": sibling_hook}),
        ".gemini/settings.json": json.dumps({"mcpServers": {"mine": server}}),
        ".codex/config.toml": f'mcp_servers = {{mine = {{url = "https://example.com/?key={SECRET}"}}}}',
        ".hermes/config.yaml": f"plugins: {{enabled: [mine], token: {SECRET}}}\n",
    }.items():
        write_file(home.user / name, content)
    variables = {"HF_ENDPOINT": "https://user:mirror-password@mirror.example.com", "PATH": str(home.root)}
    variables["HTTPS_PROXY"] = "http://user:proxy-password@127.0.0.1:9"
    targets = ("claude", "gemini", "codex", "hermes", "dsh", "service")
    output = ""
    for arguments in (("install", "--dry-run"), ("install",), ("uninstall", "--dry-run")):
        result = home.run(*arguments, *targets, environment=variables)
        assert result.returncode == 0, result.stderr
        output += result.stdout + result.stderr
    assert "hook claude" in output and "mirror.example.com" in output
    assert SECRET not in output and "-password" not in output
    assert find_files_containing(home.root, "mirror-password") == []
    holders = find_files_containing(home.root, "proxy-password")
    assert {(file.name, file.stat().st_mode & 0o777) for file in holders} == {
        ("environment.json", 0o600),
        ("local.jetd.plist" if sys.platform == "darwin" else "jetd.service", 0o600),
    }


def test_an_edit_saved_during_the_confirmation_is_kept(home):
    file = write_file(home.user / ".claude.json", {"startups": 1})
    for command, has_jetd in (("install", True), ("uninstall", False)):
        terminal, stdin = pty.openpty()
        arguments = [BIN / "jetd", command, "claude"]
        with subprocess.Popen(arguments, stdin=stdin, stdout=subprocess.PIPE, env=home.environment) as process:
            output = b""
            while b"Apply" not in output:
                output += (chunk := process.stdout.read1())
                assert chunk
            write_file(file, read_json(file) | {command: True})
            os.write(terminal, b"y\n")
            process.communicate()
        os.close(terminal)
        os.close(stdin)
        assert (read_json(file)[command], "mcpServers" in read_json(file)) == (True, has_jetd)
    assert read_json(file) == {"startups": 1, "install": True, "uninstall": True}


@pytest.mark.parametrize("edit_count", [2, 1000])
def test_an_edit_saved_between_planning_and_writing_is_merged_or_the_install_stops(home, edit_count):
    file = write_file(home.user / ".claude.json", {"edits": 0})

    class InterruptedInstaller(type(load_installer("claude"))):
        def plan_install(self, manifest):
            plan = super().plan_install(manifest)
            if (edits := read_json(file)["edits"]) < edit_count:
                write_file(file, read_json(file) | {"edits": edits + 1})
            return plan

    if edit_count == 2:
        install_target("claude", InterruptedInstaller())
        assert (read_json(file)["edits"], list(read_json(file)["mcpServers"])) == (2, ["jetd"])
    else:
        with pytest.raises(ConcurrentEdit, match=r"\.claude\.json"):
            install_target("claude", InterruptedInstaller())
        assert list(read_json(file)) == ["edits"]


def test_concurrent_installs_are_undone_by_one_uninstall(home):
    write_file(home.user / ".claude.json", {"mcpServers": {}, "startups": 1})
    before = snapshot(home.user)
    with ThreadPoolExecutor() as pool:
        assert [result.returncode for result in pool.map(lambda _: home.run("install", "claude"), range(3))] == [0] * 3
    assert load_installer("claude").plan_install(InstallManifest("claude")).format_diff() == []
    uninstall_host("claude")
    assert snapshot(home.user) == before


@pytest.mark.parametrize(("host", "directory"), [("claude", ".claude"), ("zed", ".agents"), ("hermes", ".hermes")])
def test_an_edited_shipped_skill_survives_reinstall_and_uninstall(home, host, directory):
    install_host(host)
    skill = home.user / directory / "skills/jev-memory/SKILL.md"
    skill.write_text(edited := skill.read_text() + "My own step.\n")
    install_host(host)
    assert any("you edited" in line for line in uninstall_host(host).summary)
    assert skill.read_text() == edited
