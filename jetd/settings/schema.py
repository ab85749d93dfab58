"""Define the settings and the values that they take.

A value comes typed from config.toml, or as text from a variable or an argument. Each field's description completes the
sentence "KEY should be ...".
"""

import contextlib
import difflib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from jetd.errors import BadInput
from jetd.scorers.remote.endpoint import PROVIDERS, ChatFormat, check_url


def _check_text(text: str) -> str:
    if "\0" in text:
        raise ValueError("should be text")
    if text.startswith(("“", "”", "‘", "’")):
        raise ValueError("should have straight quotes, not curly ones")
    return text


def _split_list(value: object) -> object:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return json.loads(value) if value.lstrip().startswith("[") else re.split("[,，、]", value)
    return value


# As text, `true` is no number, and " Yes " is a flag.
_AS_WORD = BeforeValidator(lambda value: str(value).strip().lower())
_Text = Annotated[str, AfterValidator(_check_text), Field(description="text")]
_Flag = Annotated[bool, _AS_WORD, Field(description="true or false")]
_List = Annotated[
    tuple[_Text, ...],
    BeforeValidator(_split_list),
    AfterValidator(lambda items: tuple(filter(None, items))),
    Field(description='a list, such as ["a", "b"] or a,b'),
]
_Timeout = Annotated[int, _AS_WORD, Field(ge=1, le=86_400_000, description="a whole number from 1 to 86400000")]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True, defer_build=True, protected_namespaces=()
    )

    provider: Annotated[Literal["onboard", "systemone", "vercel", "openai"], _AS_WORD] = "onboard"
    base_url: Annotated[_Text, AfterValidator(check_url)] = ""
    model: _Text = ""
    # The current provider's key, wherever it came from.
    api_key: str = Field(default="", pattern="^[ -~]*$", repr=False, description="one line of ASCII characters")
    threshold: Annotated[float, _AS_WORD] = Field(default=0.5, ge=0, le=1, description="a number from 0 to 1")
    strategy: Annotated[Literal["route-first", "plan-first"], _AS_WORD] = "route-first"
    # Unset: 12 under plan-first, and no limit under route-first.
    max_steps: Annotated[int | None, _AS_WORD] = Field(
        default=None, ge=0, le=1_000_000, description="a whole number from 0 to 1000000"
    )
    route_timeout_ms: _Timeout = 60_000
    filter_timeout_ms: _Timeout = 5000
    on_failure: Annotated[Literal["degrade", "stop"], _AS_WORD] = "degrade"
    always_open: _List = ()
    never_open: _List = ()
    skill_dirs: _List = ()
    log_scores: _Flag = True
    share_tool_output: _Flag = False
    trusted_sources: _List = ()
    prune_max_chars: Annotated[int, _AS_WORD] = Field(
        default=12_000, ge=0, le=100_000_000, description="a whole number from 0 to 100000000"
    )
    learn: _Flag = True
    model_dir: Annotated[Path | None, BeforeValidator(lambda value: _check_text(str(value).strip()))] = None
    chat_format: Annotated[ChatFormat, _AS_WORD] = "auto"
    chat_reasoning: _Flag = False

    def format_value(self, key: str) -> str:
        """Return the value as the user would type it. A key is only said to be there."""
        value = getattr(self, key)
        if key == "api_key":
            return "(hidden)" if value else ""
        if value is None:
            return ""
        return str(value) if isinstance(value, str | Path) else json.dumps(value, ensure_ascii=False)


KEYS = tuple(Settings.model_fields)
# Under these, each provider's key is saved apart from the others'.
SAVED_KEYS = {provider: f"{provider}_api_key" for provider in PROVIDERS}


def parse_value(key: str, value: object, label: str, base_directory: Path) -> Any:
    """Validate one value. An error gives `label` and never the value, which may be a key."""
    try:
        parsed = getattr(Settings.model_validate({key: value}), key)
        if key == "skill_dirs":
            return tuple(str(_resolve_path(path, base_directory)) for path in parsed)
        return _resolve_path(parsed, base_directory) if key == "model_dir" else parsed
    except ValidationError as error:
        details = error.errors()[0].get("ctx", {})
        expected = Settings.model_fields[key].description or details.get("expected")
        raise BadInput(f"{label} {details.get('error') or f'should be {expected}'}") from None
    except RuntimeError:
        raise BadInput(f"{label} names the home directory of an unknown user") from None


def _resolve_path(path: str | Path, base_directory: Path) -> Path:
    return (base_directory / Path(path).expanduser()).absolute()


def describe_unknown_key(name: str, known: Iterable[str] = KEYS) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"{name} is not a setting" + (f" (did you mean {close[0]}?)" if close else "")
