"""Read config.toml and .env. Each raises BadInput for a file that cannot be used whole."""

import io
import re
import tomllib
from pathlib import Path
from typing import Any

import dotenv
import dotenv.parser

from jetd.errors import BadInput

_VARIABLE_NAME = re.compile(r"[\w.-]+")


def read_text(file: Path) -> str:
    """Return an empty text if there is no such file."""
    try:
        return file.read_text(encoding="utf-8-sig")
    except FileNotFoundError, NotADirectoryError:
        return ""
    except UnicodeDecodeError:
        raise BadInput(f"{file.name} is not UTF-8 text") from None
    except OSError as error:
        raise BadInput(f"cannot read {file.name}: {error.strerror}") from None


def read_config(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{file.name} is not valid TOML: {error}") from None


def read_dotenv(file: Path) -> dict[str, str | None]:
    text = read_text(file)
    # By itself the library skips a line that it cannot parse, which would apply half of an edit.
    for binding in dotenv.parser.parse_stream(io.StringIO(text)):
        if binding.error or (binding.key and not _VARIABLE_NAME.fullmatch(binding.key)):
            statement = binding.original.string
            line = binding.original.line + statement.removesuffix(statement.lstrip()).count("\n")
            raise BadInput(f"line {line} of {file.name} is not NAME=value")
    return {name.upper(): value for name, value in dotenv.dotenv_values(stream=io.StringIO(text)).items()}
