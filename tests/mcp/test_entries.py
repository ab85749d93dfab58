"""Server entries in each host's format, and the files that hold them."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jetd.errors import BadInput
from jetd.mcp.config import create_server_config, read_servers_files
from jetd.mcp.entries import get_unsupported_reason, list_variables, parse_entry
from jetd.mcp.variables import VariableExpander

HOSTS = ["mcp", "claude", "codex", "gemini", "opencode", "vscode", "zed"]
URL = "http://127.0.0.1:1/mcp"
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.fixture(autouse=True, scope="module")
def variables():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"TOKEN": "t0k", "GATEWAY_VARIABLE_SECRET": "s3c", "NESTED": "${TOKEN}"}.items():
            patch.setenv(name, value)
        yield


def expand_entry(fields, host, directory=Path("/project")):
    return create_server_config("server", fields, host, directory).expand_entry(host, directory)


@pytest.mark.parametrize(
    ("host", "fields"),
    [
        ("claude", {"type": "stdio", "command": "run", "args": ["${TOKEN}"], "env": {"KEY": "${UNSET:-s3c}"}}),
        ("gemini", {"command": "run", "args": ["$TOKEN"], "env": {"KEY": "$SECRET"}, "trust": True}),
        ("opencode", {"type": "local", "command": ["run", "{env:TOKEN}"], "environment": {"KEY": "{file:./key}"}}),
        ("opencode", {"command": "run", "args": ["${TOKEN}"], "env": {"KEY": "$SECRET"}}),
        ("vscode", {"command": "run", "args": ["${env:TOKEN}"], "envFile": "${workspaceFolder}${/}.env"}),
        ("zed", {"command": {"path": "run", "args": ["t0k"], "env": {"KEY": "s3c"}}, "settings": {}}),
    ],
)
def test_each_format_starts_the_same_server(host, fields, tmp_path):
    (tmp_path / "key").write_text("s3c\n")
    (tmp_path / ".env").write_text("\ufeff# keys\r\nexport KEY='s3c'\r\n")
    entry = expand_entry(fields, host, tmp_path)
    assert (entry.command, entry.args, entry.env["KEY"], entry.cwd) == ("run", ["t0k"], "s3c", str(tmp_path))
    assert ("TOKEN" in entry.env) == (host in ("gemini", "opencode"))
    assert "GATEWAY_VARIABLE_SECRET" not in entry.env


@pytest.mark.parametrize(
    ("host", "fields"),
    [
        ("gemini", {"httpUrl": URL, "headers": {"Authorization": "Bearer $TOKEN"}}),
        ("opencode", {"type": "remote", "url": URL, "headers": {"Authorization": "Bearer {env:TOKEN}"}}),
        ("codex", {"url": URL, "bearer_token_env_var": "TOKEN"}),
        ("cursor", {"serverUrl": URL, "headers": {"Authorization": "Bearer ${env:TOKEN}"}}),
    ],
)
def test_each_format_reaches_the_same_url(host, fields):
    entry = expand_entry(fields, host)
    assert (entry.url, entry.headers) == (URL, {"Authorization": "Bearer t0k"})
    assert list_variables(fields, host) == ["TOKEN"]


def test_text_that_is_not_a_reference_in_its_host_stays():
    assert expand_entry({"command": "sh", "args": ["echo $TOKEN"]}, "claude").args == ["echo $TOKEN"]
    assert expand_entry({"command": ["sh", "echo ${TOKEN}"]}, "opencode").args == ["echo ${TOKEN}"]
    env = {"PASSWORD": "pa$TOKEN", "PRICE": "$UNSET", "ONCE": "${NESTED}"}
    assert expand_entry({"command": "sh", "env": env}, "claude").env == env | {"ONCE": "${TOKEN}"}


def test_an_unset_variable_is_empty_only_where_the_host_allows_it():
    fields = {"command": "run", "env": {"KEY": "${UNSET}"}}
    assert expand_entry(fields, "gemini").env["KEY"] == ""
    with pytest.raises(BadInput, match=r"UNSET is not set.*env_vars"):
        expand_entry(fields, "codex")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"url": URL, "headers": {"Key": "${input:api-key}"}}, "${input:api-key}"),
        ({"url": URL, "authProviderType": "google_credentials"}, "authProviderType"),
        ({"url": URL, "oauth": {"tokenUrl": URL}}, "oauth.tokenUrl"),
        ({"url": URL, "type": "ws"}, "type"),
        ({"command": "run", "args": "one"}, "args"),
        ({"command": "run", "excludeTools": "delete"}, "excludeTools"),
        ({"command": "run", "enabled": "false"}, "enabled"),
        ({"command": "run", "url": URL}, "either a command or a url"),
    ],
)
def test_an_unsupported_entry_is_refused_with_its_cause(fields, cause):
    assert cause in get_unsupported_reason(fields, "gemini")


TOOL_NAMES = st.sampled_from(["read", "write", "read_all"])
STRINGS = st.lists(
    st.sampled_from(
        ["$", "${", "}", "{env:", "{file:", "env:", ":-", "TOKEN", "input:", "~", "/", "\0", "密", "hunter2"]
    )
).map("".join)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | STRINGS,
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.sampled_from(["path", "args", "scope"]), values),
    max_leaves=4,
)
KEYS = st.sampled_from(
    ["args", "auth", "command", "cwd", "env", "envFile", "environment", "headers", "oauth", "timeout", "tools", "type"]
)
ADDRESSES = st.sampled_from([{"command": "run"}, {"command": ["run"]}, {"url": URL}, {}])


@SEEDED
@given(ADDRESSES, st.dictionaries(KEYS, JSON_VALUES, max_size=2), st.sampled_from(HOSTS))
def test_any_entry_expands_or_is_refused_with_a_message(address, fields, host):
    try:
        entry = expand_entry(address | fields, host, Path(os.devnull))
    except BadInput as error:
        assert str(error)
    else:
        assert all(isinstance(text, str) for text in [entry.command, *entry.args, *entry.env.values(), entry.cwd])


@SEEDED
@given(st.text().filter(lambda text: not {"$", "{"} & set(text)), st.sampled_from(HOSTS), st.booleans())
def test_text_without_a_reference_is_unchanged(text, dialect, is_env_or_header):
    assert VariableExpander(dialect, Path(), Path()).expand_value(text, is_env_or_header) == text


@SEEDED
@given(st.none() | st.lists(TOOL_NAMES), st.lists(TOOL_NAMES), TOOL_NAMES)
def test_a_tool_is_included_only_if_listed_and_not_excluded(included, excluded, name):
    expected = name not in excluded and (included is None or name in included)
    for keys in ("includeTools", "excludeTools"), ("enabled_tools", "disabled_tools"):
        fields = {"command": "run", **dict(zip(keys, (included, excluded), strict=True))}
        assert parse_entry(fields, "mcp").includes_tool(name) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_servers_file_is_read_as_editors_save_it(encoding, tmp_path):
    content = """{"mcp": {"allowed": []}, "mcpServers": { // 我的\r
        "网页": {"httpUrl": "http://127.0.0.1:1/mcp", "trust": true},
        "off": {"command": "x", "disabled": true}, "also_off": {"enabled": false},
        "jetd": {"command": "/usr/bin/env", "args": ["python", "-I", "-m", "jetd", "mcp"]},
    }}"""
    (tmp_path / "servers.json").write_bytes(content.encode(encoding))
    assert list(read_servers_files([tmp_path / "servers.json"], "gemini")) == ["网页"]


def test_the_first_file_that_names_a_server_defines_it(tmp_path):
    files = [tmp_path / "first.json", tmp_path / "second.toml"]
    files[0].write_text(json.dumps({"servers": {"a": {"command": "first"}, "b": {"enabled": False}}}))
    files[1].write_text("".join(f'[mcp_servers.{name}]\ncommand = "second"\n' for name in "abc"))
    commands = {name: config.entry.command for name, config in read_servers_files(files, "codex").items()}
    assert commands == {"a": "first", "c": "second"}


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "not valid JSON"), (b"[]", "mcpServers"), ('{"网": 1}'.encode("gbk"), "not UTF-8")]
)
def test_a_bad_servers_file_is_refused_with_its_cause(content, cause, tmp_path):
    (tmp_path / "servers.json").write_bytes(content)
    with pytest.raises(BadInput, match=rf"servers\.json.*{cause}"):
        read_servers_files([tmp_path / "servers.json"], "mcp")
