import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jetd.install.json_file import JsonFile
from jetd.install.toml_file import TomlFile
from jetd.jsonc import to_strict_json

GAPS = st.lists(st.sampled_from([" ", "\t", "\n", "\n  ", '// a, "b"\n', "/* }, */", "/* a\n// b */"]), max_size=3).map(
    "".join
)
SCALARS = st.sampled_from(["1", "null", '"http://a/*,]"', '"中文 \\" //"'])


@st.composite
def containers(draw, brackets, members):
    members = draw(members)
    inside = ",".join(draw(GAPS) + member + draw(GAPS) for member in members)
    last_comma = draw(st.sampled_from(["", ","])) if members else ""
    return brackets[0] + inside + last_comma + draw(GAPS) + brackets[1]


def objects(**values):
    members = st.fixed_dictionaries({}, optional=values)
    return containers("{}", members.map(lambda found: [f'"{key}": {value}' for key, value in found.items()]))


DOCUMENTS = objects(
    a=SCALARS, hooks=objects(b=SCALARS, event=containers("[]", st.lists(SCALARS, max_size=2))), c=SCALARS
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    DOCUMENTS | st.sampled_from(["", "\n", " ", "// nothing"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_json_gains_only_the_additions_and_gets_its_bytes_back(text, newline, bom):
    text = bom + text.replace("\n", newline)
    expected = json.loads(to_strict_json(text).strip() or "{}")
    items = expected.setdefault("hooks", {}).setdefault("event", [])
    items.append({"command": "jetd"})
    expected["hooks"]["first"] = expected["last"] = True
    empty_containers = {}
    file = JsonFile(text, empty_containers)
    file.add(("hooks", "event", -1), {"command": "jetd"})
    file.add(("hooks", "first"), True)
    file.add(("last",), True, last=("last",))
    assert file.data == expected
    assert "\r\n" not in text or "\n" not in file.text.replace("\r\n", "")

    file = JsonFile(file.text, empty_containers)
    for keys in [("last",), ("hooks", "first"), ("hooks", "event", len(items) - 1)]:
        file.remove(keys)
    assert file.text == text


def test_removing_a_member_never_lets_a_comment_swallow_what_follows():
    file = JsonFile('{"a": 1, // Mine\n "jetd": 2}', {})
    file.remove(("jetd",))
    assert file.text == '{"a": 1 // Mine\n }'


def test_json_additions_follow_the_files_indentation():
    file = JsonFile('{ // Mine\n\t"list": [\n\t\t1 // One\n\t]\n}\n', {})
    file.add(("list", -1), 2)
    file.add(("a", "b"), True)
    assert file.text == '{ // Mine\n\t"a": {\n\t\t"b": true\n\t},\n\t"list": [\n\t\t1, // One\n\t\t2\n\t]\n}\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "a = 1",
        "\ufeff# Mine\na = 1\n\n\n",
        '[mcp_servers.other]\ncommand = "x"\n\n# End\n[skills] # Mine\nb = 1\n\n[z]\n',
        "[skills]\n",
        '[[skills.config]]\nname = "a"\n[mcp_servers.a]\n[z]\n[mcp_servers.c]\nd = 1\n',
        "mcp_servers = {a = {b = 1}}\n",
    ],
)
def test_toml_gains_only_the_additions_and_gets_its_bytes_back(text, newline):
    text = text.replace("\n", newline)
    additions = {("mcp_servers", "jetd"): {"command": 'a "b"', "env": {"A": "中"}}, ("skills", "listed"): False}
    expected = tomllib.loads(text.lstrip("\ufeff"))
    file = TomlFile(text)
    for (table, name), value in additions.items():
        file.add((table, name), value)
        expected.setdefault(table, {})[name] = value
    assert file.data == expected
    assert "\r\n" not in text or "\n" not in file.text.replace("\r\n", "")

    file = TomlFile(file.text)
    for keys in reversed(additions):
        file.remove(keys)
    assert file.text == text


def test_a_toml_entry_that_the_editor_rewrote_is_still_removed():
    file = TomlFile('a = 1 # Mine\n[mcp_servers.jetd]\ncommand = "x"\n[mcp_servers.jetd.env]\nA = "b"\n[z]\nb = 2\n')
    file.remove(("mcp_servers", "jetd"))
    assert file.text == "a = 1 # Mine\n[z]\nb = 2\n"
