import os

import pytest

from jetd.hosts.discovery import find_skills
from jetd.limits import MAX_SKILL_FILE_BYTES
from tests.support.environment import write_skill


def scan_directories(*directories):
    view = find_skills(extra_dirs=map(str, directories), defaults=False)
    return [skill.name for skill in view.skills], dict(view.skipped)


def test_a_linked_skill_counts_once_and_bad_links_are_listed(tmp_path):
    write_skill(tmp_path / ".agents/skills", "a", "Linked")
    links = tmp_path / ".claude/skills"
    links.mkdir(parents=True)
    (links / "a").symlink_to("../../.agents/skills/a")
    (links / "dangling").symlink_to("nowhere")
    (links / "itself").symlink_to("itself")
    (links / "up").symlink_to(".")
    assert scan_directories(links)[0] == ["a"]
    names, skipped = scan_directories(links, tmp_path / ".agents/skills")
    assert names == ["a"]
    assert skipped.keys() == {str(links / "dangling"), str(links / "itself")}


def test_categories_are_entered_but_skills_and_hidden_directories_are_not(tmp_path):
    write_skill(tmp_path / "category", "outer", "Found")
    write_skill(tmp_path / "category/outer/examples", "inner", "Part of outer")
    write_skill(tmp_path / ".archive", "old", "Hidden")
    write_skill(tmp_path / "node_modules", "dependency", "Not the user's")
    assert scan_directories(tmp_path) == (["outer"], {})


def test_the_directory_of_one_skill_can_be_named_itself(tmp_path):
    write_skill(tmp_path / "only/examples", "inner", "Part of only")
    assert scan_directories(write_skill(tmp_path, "only", "Alone").parent) == (["only"], {})


def test_a_stray_file_hides_no_skills(tmp_path):
    write_skill(tmp_path, "skills", "Unpacked one level too high")
    write_skill(tmp_path / "skills", "beside", "Found")
    assert scan_directories(tmp_path / "skills") == (["skills", "beside"], {})


def test_a_flat_file_is_a_skill_only_if_it_declares_one(tmp_path):
    (tmp_path / "flat.md").write_text("---\nname: flat\ndescription: One file\n---\n")
    (tmp_path / "README.md").write_text("# My skills\n")
    assert scan_directories(tmp_path) == (["flat"], {})


def test_the_first_directory_wins_a_name_and_the_loser_is_listed(tmp_path):
    winner, loser = (write_skill(tmp_path / directory, "deploy", directory) for directory in ("project", "user"))
    names, skipped = scan_directories(tmp_path / "project", tmp_path / "user")
    assert names == ["deploy"]
    assert str(winner) in skipped[str(loser)]


def test_a_namesake_in_the_same_directory_goes_by_its_directory(tmp_path):
    write_skill(tmp_path, "deploy", "The copy").parent.rename(tmp_path / "copy")
    write_skill(tmp_path, "deploy", "The original")
    skills = find_skills(extra_dirs=[str(tmp_path)], defaults=False).skills
    assert {skill.id: skill.description for skill in skills} == {
        "skill:copy": "The copy",
        "skill:deploy": "The original",
    }


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_bom_and_other_line_ends_change_nothing(tmp_path, line_end):
    file = write_skill(tmp_path, "review", "审查代码", body="One.\n\nTwo.")
    clean = find_skills(extra_dirs=[str(tmp_path)], defaults=False)
    file.write_text(file.read_text(encoding="utf-8"), encoding="utf-8-sig", newline=line_end)
    assert find_skills(extra_dirs=[str(tmp_path)], defaults=False) == clean


@pytest.mark.parametrize(
    ("create_file", "reason"),
    [
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
        (lambda file: file.symlink_to("gone"), "No such file"),
        (lambda file: file.write_bytes(b"x" * (MAX_SKILL_FILE_BYTES + 1)), "the limit is"),
        (lambda file: file.write_text("审查代码", encoding="utf-16"), "not UTF-8"),
        (lambda file: file.write_text(""), "no description"),
    ],
)
def test_an_unusable_file_is_skipped_with_its_reason(tmp_path, create_file, reason):
    write_skill(tmp_path, "good", "Fine")
    (tmp_path / "bad").mkdir()
    create_file(tmp_path / "bad/SKILL.md")
    names, skipped = scan_directories(tmp_path)
    assert names == ["good"]
    assert reason in skipped[str(tmp_path / "bad/SKILL.md")]


def test_an_unreadable_directory_is_skipped_with_its_reason(home):
    write_skill(home.user, "good", "Fine")
    write_skill(home.user, "locked", "Secret").parent.chmod(0)
    home.root.chmod(0o755)
    user = os.geteuid()
    # Root may read anything.
    os.seteuid(user or 65534)
    try:
        names, skipped = scan_directories(home.user)
    finally:
        os.seteuid(user)
        (home.user / "locked").chmod(0o700)
    assert names == ["good"]
    assert "Permission denied" in skipped[str(home.user / "locked")]


def test_a_dangling_flat_file_is_listed_once(tmp_path):
    (tmp_path / "gone.md").symlink_to("nowhere")
    view = find_skills(extra_dirs=[str(tmp_path)], defaults=False)
    assert view.skipped == ((f"{tmp_path}/gone.md", "it is a link to nothing"),)
