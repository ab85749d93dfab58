"""Serve a skill and its bundled files. Gemini CLI's own file tools cannot read outside the workspace."""

import base64
import itertools
import mimetypes
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jetd.errors import BadInput
from jetd.hosts import load_cost_model
from jetd.limits import MAX_SKILL_FILE_BYTES, check_limit
from jetd.mcp.results import create_text_block
from jetd.messages import dump_json
from jetd.route.messages import quote_text
from jetd.v1 import jetd_pb2 as pb

_MAX_LISTED_FILES = 40
_IGNORED_DIRECTORIES = ("node_modules", "__pycache__")
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def render_skill(skill: pb.Skill, host: str) -> str:
    # Claude Code's Skill tool survives the trim, and expands what a pasted body would lose.
    if skill.needs_host_loader and host == "claude":
        return f"Load the skill {quote_text(skill.name)} {load_cost_model(host).skill_loader}."
    if not skill.body:
        return _describe_withheld_skill(skill)
    label = "The project's skill" if skill.from_project else "Skill"
    heading = (
        f"{label} {quote_text(skill.name)}. Its relative paths start from {quote_text(str(Path(skill.path).parent))}"
    )
    directory = _get_own_directory(skill)
    if directory and (files := _list_files(directory, exclude=Path(skill.path).name)):
        heading += f"\nload_skill's `file` reads its files: {files}"
    return f"{heading}\n\n{skill.body}"


def read_skill_file(skill: pb.Skill, name: str) -> dict[str, Any]:
    """Return a content block with the file `name` of the skill, or the list of a subdirectory. Raises BadInput."""
    if not skill.body:
        raise BadInput(_describe_withheld_skill(skill))
    if not (directory := _get_own_directory(skill)):
        raise BadInput(f"the skill {skill.name!r} is a single file, with no directory of its own")
    try:
        # Resolving first also rejects a symbolic link that leaves the directory.
        path = (directory / name).resolve()
        if not path.is_relative_to(directory):
            raise BadInput(f"{name!r} is outside the skill's directory")
        if path.is_dir():
            return create_text_block(_list_files(path) or "The directory is empty.")
        if not path.is_file():
            raise BadInput(f"the skill has no file {name!r}; it has {_list_files(directory)}")
        check_limit(f"bytes in {name!r}", path.stat().st_size, MAX_SKILL_FILE_BYTES)
        content = path.read_bytes()
        if (mime_type := mimetypes.guess_file_type(path)[0]) in _IMAGE_TYPES:
            return {"type": "image", "mimeType": mime_type, "data": base64.b64encode(content).decode()}
        return create_text_block(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise BadInput(f"{name!r} is not UTF-8 text; its path is {path}") from None
    except OSError as error:
        raise BadInput(f"cannot read {name!r}: {error.strerror}") from None


def _describe_withheld_skill(skill: pb.Skill) -> str:
    """The daemon sends no body for a skill that needs the host's approval or belongs to an untrusted project."""
    name, path = quote_text(skill.name), quote_text(skill.path)
    return f"jetd does not load the skill {name}. Use the host's own skill tool, or read {path}"


def _get_own_directory(skill: pb.Skill) -> Path | None:
    """A command or a flat skill file shares its directory with others, so it has none."""
    path = Path(skill.path)
    return path.parent.resolve() if path.name.lower() == "skill.md" else None


def _walk_files(directory: Path) -> Iterator[str]:
    for parent, subdirectories, files in directory.walk():
        subdirectories[:] = sorted(
            name for name in subdirectories if name[0] != "." and name not in _IGNORED_DIRECTORIES
        )
        yield from (str((parent / name).relative_to(directory)) for name in sorted(files) if name[0] != ".")


def _list_files(directory: Path, exclude: str = "") -> str:
    names = list(itertools.islice((name for name in _walk_files(directory) if name != exclude), _MAX_LISTED_FILES + 1))
    more = ", and more" if len(names) > _MAX_LISTED_FILES else ""
    return dump_json(names[:_MAX_LISTED_FILES]) + more if names else ""
