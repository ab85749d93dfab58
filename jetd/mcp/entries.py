"""Parse one server entry in any host's format. This module does not import the MCP SDK."""

import io
import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator

from jetd.errors import BadInput
from jetd.mcp.variables import (
    FORWARDED_PREFIX,
    VariableExpander,
    describe_prompted_reference,
    find_references,
    get_variable,
    get_variable_name,
    read_referenced_file,
)

# These hosts give a server their whole environment. The others give it only basic variables such as PATH.
_INHERITING_HOSTS = ("gemini", "opencode")
_EXPANDED_FIELDS = ("command", "args", "env", "env_file", "cwd", "url", "headers", "oauth")
_ENV_AND_HEADERS = ("env", "headers")
# Keys whose behaviour only the host provides.
_HOST_ONLY_KEYS = ("tcp", "targetAudience", "targetServiceAccount", "headersHelper", "sandboxEnabled")
_HOST_ONLY_OAUTH_KEYS = ("authorizationUrl", "tokenUrl", "tokenParamName", "audiences")
_TRANSPORTS = ("", "stdio", "local", "remote", "http", "streamable-http", "streamableHttp", "streamable_http", "sse")
_MODEL_CONFIG = ConfigDict(coerce_numbers_to_str=True, frozen=True, defer_build=True)


def _accept_keys(default: Any, *keys: str) -> Any:
    return Field(default, validation_alias=AliasChoices(*keys))


class OAuthOptions(BaseModel):
    model_config = _MODEL_CONFIG

    enabled: bool = True
    client_id: str = _accept_keys("", "client_id", "clientId", "CLIENT_ID")
    client_secret: str = _accept_keys("", "client_secret", "clientSecret", "CLIENT_SECRET")
    scopes: list[str] | str = _accept_keys([], "scopes", "scope")
    redirect_uri: str = _accept_keys("", "redirect_uri", "redirectUri")


class ServerEntry(BaseModel):
    """A command to start or a URL to connect to, with its variables unexpanded until `expand_variables`."""

    model_config = _MODEL_CONFIG

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = _accept_keys({}, "env", "environment")
    env_file: str = _accept_keys("", "env_file", "envFile")
    cwd: str = ""
    url: str = _accept_keys("", "httpUrl", "url", "serverUrl")
    headers: dict[str, str] = _accept_keys({}, "headers", "http_headers")
    type: str = ""
    oauth: OAuthOptions | Literal[False] = Field(default_factory=OAuthOptions)
    include_tools: list[str] | None = _accept_keys(None, "includeTools", "enabled_tools", "tools")
    exclude_tools: list[str] = _accept_keys([], "excludeTools", "disabled_tools", "disabledTools")
    timeout_ms: float = _accept_keys(0, "timeout")
    startup_timeout_sec: float = 0
    # Codex names variables in place of references.
    env_vars: list[str] = []
    env_http_headers: dict[str, str] = {}
    bearer_token_env_var: str = ""
    # The variable syntax; see VariableExpander.
    dialect: str = ""

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either a command or a url")
        if self.type not in _TRANSPORTS:
            raise ValueError("has a type other than stdio, http or sse")
        return self

    @property
    def is_jetd(self) -> bool:
        """Whether this starts `jetd mcp`. A gateway that started itself would recurse without end."""
        return "mcp" in self.args and any(Path(word).name == "jetd" for word in [self.command, *self.args])

    def includes_tool(self, name: str) -> bool:
        """Apply `include_tools` and `exclude_tools`; exclusion wins."""
        if name in self.exclude_tools:
            return False
        included = self.include_tools
        # Gemini CLI accepts `name(arguments)`, and Copilot CLI `*`.
        return included is None or any(item in (name, "*") or item.startswith(f"{name}(") for item in included)

    def find_references(self) -> list[dict[str, str | None]]:
        return [
            reference
            for key, value in self.model_dump(include=set(_EXPANDED_FIELDS)).items()
            for reference in find_references(value, self.dialect, key in _ENV_AND_HEADERS)
        ]

    def expand_variables(self, host: str, workspace: Path, config_directory: Path) -> Self:
        """Return the entry as it is started, with its complete `env` and `headers`. Raises BadInput."""
        expander = VariableExpander(self.dialect, workspace, config_directory)
        fields = {
            key: expander.expand_value(value, key in _ENV_AND_HEADERS)
            for key, value in self.model_dump(include=set(_EXPANDED_FIELDS)).items()
        }
        inherited = os.environ if host in _INHERITING_HOSTS else {}
        fields["env"] = {
            **{name: value for name, value in inherited.items() if not name.startswith(FORWARDED_PREFIX)},
            **{name: value for name in self.env_vars if (value := get_variable(name)) is not None},
            **(_read_env_file(workspace, fields["env_file"]) if self.env_file else {}),
            **fields["env"],
        }
        fields["headers"] |= {
            key: value for key, name in self.env_http_headers.items() if (value := get_variable(name))
        }
        if self.bearer_token_env_var:
            token = expander.expand_value(f"${{{self.bearer_token_env_var}}}")
            fields["headers"]["Authorization"] = f"Bearer {token}"
        fields["oauth"] = fields["oauth"] and OAuthOptions(**fields["oauth"])
        # Path.expanduser would raise on the name of an unknown user.
        fields["command"], fields["cwd"] = map(os.path.expanduser, (fields["command"], fields["cwd"]))
        fields["cwd"] = str(workspace / fields["cwd"])
        return self.model_copy(update=fields)


def _read_env_file(workspace: Path, name: str) -> dict[str, str]:
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(read_referenced_file(workspace, name)), interpolate=False)
    return {key: value for key, value in values.items() if value is not None}


def is_disabled(fields: object) -> bool:
    return isinstance(fields, dict) and (fields.get("enabled") is False or fields.get("disabled") is True)


def parse_entry(fields: object, host: str) -> ServerEntry:
    """Parse the JSON value of one server. Raises BadInput, which quotes no value, since values may be secrets."""
    if not isinstance(fields, dict):
        raise BadInput("the entry must be an object")
    for key in ("enabled", "disabled"):
        if not isinstance(fields.get(key, True), bool):
            raise BadInput(f"{key} must be true or false")
    try:
        return ServerEntry.model_validate(_normalize_fields(fields, host))
    except ValidationError as error:
        problem = error.errors()[0]
        location = ".".join(map(str, problem["loc"][: 1 if problem["loc"][:1] == ("oauth",) else 2]))
        raise BadInput(f"{location or 'the entry'}: {problem['msg'].removeprefix('Value error, ')}") from None


def _normalize_fields(original: dict[str, Any], host: str) -> dict[str, Any]:
    fields = {key: value for key, value in original.items() if value is not None}
    command = fields.get("command")
    is_opencode = isinstance(command, list) or fields.get("type") == "remote"
    # A file for OpenCode that is in the standard format has the standard variables.
    fields["dialect"] = "opencode" if is_opencode else "" if host == "opencode" else host
    if isinstance(command, list) and command:
        fields |= {"command": command[0], "args": command[1:]}
    elif isinstance(command, dict):
        # Zed's older format.
        fields |= {key: value for key, value in command.items() if value is not None} | {"command": command.get("path")}
    if "httpUrl" in fields:
        fields["type"] = "http"
    if "auth" in fields:
        fields.setdefault("oauth", fields["auth"])
    if fields.get("oauth") is True:
        del fields["oauth"]
    if isinstance(fields.get("tools"), dict):
        # Codex's approval modes, not a list of names.
        del fields["tools"]
    for key in ("env", "environment"):
        if isinstance(values := fields.get(key), dict):
            fields[key] = {
                name: str(value).lower() if isinstance(value, bool) else value
                for name, value in values.items()
                if value is not None
            }
    return fields


def get_unsupported_reason(fields: object, host: str) -> str | None:
    """Return why the gateway cannot run this entry as `host` does, or None if it can."""
    try:
        entry = parse_entry(fields, host)
    except BadInput as error:
        return str(error)
    assert isinstance(fields, dict)
    oauth = fields["oauth"] if isinstance(fields.get("oauth"), dict) else {}
    keys = [key for key in _HOST_ONLY_KEYS if fields.get(key)]
    keys += [f"oauth.{key}" for key in _HOST_ONLY_OAUTH_KEYS if oauth.get(key)]
    if fields.get("authProviderType", "dynamic_discovery") != "dynamic_discovery":
        keys.append("authProviderType")
    if keys:
        return f"only the editor supports {keys[0]}"
    prompted = next(filter(None, (reference.get("prompted") for reference in entry.find_references())), None)
    return prompted and describe_prompted_reference(prompted)


def list_variables(fields: object, host: str) -> list[str]:
    """Return the environment variables that the entry reads. An invalid entry reads none."""
    try:
        entry = parse_entry(fields, host)
    except BadInput:
        return []
    names = [*map(get_variable_name, entry.find_references()), *entry.env_vars, *entry.env_http_headers.values()]
    return [name for name in dict.fromkeys([*names, entry.bearer_token_env_var]) if name]
