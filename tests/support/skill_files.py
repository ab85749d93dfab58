"""Write the files that hosts discover skills from."""

import json


def write_file(file, content):
    """Write `content`, as JSON unless it is text."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return file


def write_marked_skill(directory, name=None, fields="", body="Steps."):
    """Write a skill whose description starts with `Fixture`, which tells it from a host's built-in skills."""
    frontmatter = f"name: {name or directory.name}\ndescription: Fixture {directory.name}.\n{fields}".rstrip()
    return write_file(directory / "SKILL.md", f"---\n{frontmatter}\n---\n{body}\n")


def write_command(file):
    return write_file(file, f"---\ndescription: Fixture {file.stem}.\n---\nSteps.\n")
