import contextlib
import errno
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from random import Random

import psutil
import pytest

from jetd.hosts.discovery import find_skills, load_discoveries
from jetd.skills.library import SkillLibrary
from tests.support.environment import wait_until, write_skill

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="watching needs inotify")


@pytest.fixture
def changed():
    return threading.Event()


@pytest.fixture
def library(home, changed):
    library = SkillLibrary(load_discoveries, changed.set)
    yield library
    library.close()


@pytest.fixture
def directory(home):
    return home.user / ".cursor/skills"


def load_view(library, cwd=""):
    return library.load_view("cursor", str(cwd), (), True)


def wait_for_skills(library, expected):
    return wait_until(lambda: {skill.name: skill.description for skill in load_view(library).skills} == expected)


def count_watches():
    return sum(file.read_text().count("inotify wd:") for file in Path("/proc/self/fdinfo").iterdir() if file.exists())


def test_each_kind_of_change_shows_even_in_a_directory_made_later(library, directory, changed):
    assert wait_for_skills(library, {})
    file = write_skill(directory, "a", "Added")
    assert changed.wait(30)
    assert wait_for_skills(library, {"a": "Added"})
    write_skill(directory, "a", "Edits")
    assert wait_for_skills(library, {"a": "Edits"})
    (draft := file.with_name("draft")).write_text("Saved atomically")
    draft.replace(file)
    assert wait_for_skills(library, {"a": "Saved atomically"})
    file.parent.rename(directory / "b")
    assert wait_for_skills(library, {"b": "Saved atomically"})
    shutil.rmtree(directory.parent)
    assert wait_for_skills(library, {})
    write_skill(directory / "category", "c", "Recreated")
    assert wait_for_skills(library, {"c": "Recreated"})
    directory.parent.rename(directory.parent.with_name("away"))
    write_skill(directory / "category", "c", "Swapped")
    assert wait_for_skills(library, {"c": "Swapped"})
    write_skill(directory / "category", "c", "Still watched")
    assert wait_for_skills(library, {"c": "Still watched"})


def test_after_any_series_of_changes_the_view_is_what_a_fresh_read_gives(library, directory):
    random = Random(0)
    paths = [directory / name for name in ("a", "b", "group", "group/a", "group/b", "../outside", "")]
    changes = [
        lambda path: write_skill(path.parent, path.name, f"Version {random.random()}"),
        lambda path: path.rename(random.choice(paths)),
        lambda path: path.symlink_to(random.choice(paths)),
        lambda path: (path / "SKILL.md").unlink(),
        Path.unlink,
        shutil.rmtree,
    ]
    for _ in range(150):
        with contextlib.suppress(OSError):
            random.choices(changes, weights=(3, 2, 1, 1, 1, 1))[0](random.choice(paths))
        wait_until(lambda: load_view(library) == find_skills("cursor"))


def test_the_targets_of_links_are_watched(home, library, directory):
    (directory / "by-file").mkdir(parents=True)
    (directory / "by-file/SKILL.md").symlink_to(home.root / "dotfiles/one.md")
    (directory / "a").symlink_to(home.root / "current/a")
    assert wait_for_skills(library, {})
    for version in ("v1", "v2"):
        write_skill(home.root / version, "a", version)
        (home.root / "next").symlink_to(version)
        (home.root / "next").replace(home.root / "current")
        assert wait_for_skills(library, {"a": version})
    write_skill(home.root / "v2", "a", "Edited")
    assert wait_for_skills(library, {"a": "Edited"})
    (home.root / "dotfiles").mkdir()
    (home.root / "dotfiles/one.md").write_text("Linked file")
    assert wait_for_skills(library, {"a": "Edited", "by-file": "Linked file"})


def test_changes_to_settings_metadata_trust_and_nested_directories_show(home, library):
    def wait_for_bodies(host, expected):
        def get_bodies():
            return {one.name: one.body for one in library.load_view(host, str(project), (), True).skills}

        wait_until(lambda: get_bodies() == expected)

    (project := home.root / "project").mkdir()
    wait_for_bodies("claude", {})
    write_skill(project / "web/.claude/skills", "a", "Nested", body="Steps")
    wait_for_bodies("claude", {"a": ""})
    home.run("trust", project)
    wait_for_bodies("claude", {"a": "Steps"})
    (home.user / ".claude").mkdir()
    (home.user / ".claude/settings.json").write_text('{"skillOverrides": {"a": "off"}}')
    wait_for_bodies("claude", {})
    metadata = write_skill(home.user / ".codex/skills", "b", "Loose", body="Steps").parent / "agents/openai.yaml"
    metadata.parent.mkdir()
    metadata.write_text("policy: {allow_implicit_invocation: true}")
    wait_for_bodies("codex", {"b": "Steps"})
    metadata.write_text("policy: {allow_implicit_invocation: false}")
    wait_for_bodies("codex", {})


def test_what_did_not_change_is_the_same_object(library, directory):
    write_skill(directory, "a", "Stays")
    write_skill(directory, "b", "First")
    assert library.get_cached_view("cursor", "", (), True) is None
    first = load_view(library)
    (directory / "notes.txt").touch()
    wait_until(lambda: library.get_cached_view("cursor", "", (), True) is None)
    assert load_view(library) is first
    write_skill(directory, "b", "Second")
    assert wait_for_skills(library, {"a": "Stays", "b": "Second"})
    assert load_view(library).skills[0] is first.skills[0]


def test_a_virtualenv_inside_a_skill_is_neither_watched_nor_noticed(library, directory, changed):
    packages = write_skill(directory, "a", "Has a virtualenv").parent / ".venv"
    for number in range(10_000):
        (packages / str(number % 500)).mkdir(parents=True, exist_ok=True)
        (packages / str(number % 500) / f"{number}.py").touch()
    (packages.parent / "output.log").touch()
    before = count_watches()
    assert wait_for_skills(library, {"a": "Has a virtualenv"})
    assert count_watches() - before < 20
    (packages.parent / "output.log").write_text("Busy")
    assert not changed.wait(0.5)


def test_many_projects_cost_a_bounded_amount(home, library):
    def visit_projects(numbers):
        for number in numbers:
            write_skill(home.root / f"{number}/.cursor/skills", f"s{number}", "In one project")
            assert [skill.name for skill in load_view(library, home.root / str(number)).skills] == [f"s{number}"]
        return count_watches(), threading.active_count(), psutil.Process().num_fds()

    early, late = visit_projects(range(100)), visit_projects(range(100, 300))
    assert all(after <= before for before, after in zip(early, late, strict=True))


def test_without_watches_changes_still_show_and_status_says_why(library, directory, monkeypatch):
    def raise_watch_limit(*_):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    with monkeypatch.context() as patch:
        # The real limit is shared with everything else that this user runs.
        patch.setattr("watchdog.observers.inotify_c.inotify_add_watch", raise_watch_limit)
        assert wait_for_skills(library, {})
        write_skill(directory, "a", "Unwatched")
        assert wait_for_skills(library, {"a": "Unwatched"})
        assert "max_user_watches" in library.list_warnings()[0]
    wait_until(lambda: load_view(library) and not library.list_warnings())


def test_a_checkout_of_five_thousand_skills_ends_in_the_right_view(library, directory):
    def run_git(*arguments, commands=None):
        subprocess.run(["git", "-C", directory, *arguments], input=commands, check=True, capture_output=True, text=True)

    directory.mkdir(parents=True)
    run_git("init")
    commit = "commit refs/heads/{}\ncommitter a <a@example.com> 0 +0000\ndata 0\n"
    files = "".join(f"M 644 inline s{number}/SKILL.md\ndata 4\nText\n" for number in range(5000))
    run_git("fast-import", commands=commit.format("none") + commit.format("many") + files)
    assert wait_for_skills(library, {})
    for branch, count in (("many", 5000), ("none", 0)):
        checkout = threading.Thread(target=run_git, args=("checkout", branch))
        checkout.start()
        assert wait_for_skills(library, {f"s{number}": "Text" for number in range(count)})
        checkout.join()


def test_route_follows_the_disk(home, directory, start_daemon):
    start_daemon()

    def get_opened_skills():
        return home.client.route("/login-debug", host="cursor").skills

    assert not get_opened_skills()
    write_skill(directory, "login-debug", "Diagnose login failures", body="Reproduce it first.")
    assert wait_until(get_opened_skills)["skill:login-debug"].body == "Reproduce it first."
    shutil.rmtree(directory)
    wait_until(lambda: not get_opened_skills())
