import os

import pytest
import yaml

from jetd.errors import BadInput
from jetd.hosts.hermes import config_edit
from tests.support.host_environments import snapshot

CONFIGS = [
    "",
    "# Nothing set yet.",
    "\ufeff",
    "model: mock  # the usual one",
    "\ufeff# 我的设置\r\nmodel: mock\r\n\r\n",
    "\ufeffplugins:\r\n  enabled:\r\n    - other\r\n",
    "plugins:\nmodel: mock\n",
    "plugins: null  # none\n",
    "plugins: {}\n",
    "plugins:\n    # Too noisy.\n    disabled: [other]\n",
    "plugins:\n  enabled:\nmodel: mock\n",
    "plugins:\n  enabled: []\n",
    "plugins:\n  enabled: [other, 'jetd-like']  # mine\n",
    "plugins:\n  enabled:\n  # Mine.\n  - other\nmodel:   'mock'\n",
    "notes: |\n  - jetd\nplugins:\n  enabled:\n      - other\n",
    '{"model": "mock", "plugins": {"enabled": ["other"]}}',
    '{"model": "mock"}',
]


@pytest.mark.parametrize("text", CONFIGS)
def test_enabling_keeps_every_comment_and_disabling_restores_every_byte(text):
    edited, edit = config_edit.enable_plugin(text)
    assert "jetd" in yaml.safe_load(edited)["plugins"]["enabled"]
    assert edited.count("#") == text.count("#")
    assert "\r\n" not in text or edited.count("\n") == edited.count("\r\n")
    assert config_edit.disable_plugin(edited, edit) == text


@pytest.mark.parametrize(
    ("rewritten", "left"),
    [
        ("plugins:\n  enabled:\n  - jetd\n  - later  # new\n", "plugins:\n  enabled:\n  - later  # new\n"),
        ("plugins:\n  enabled:\n    - jetd\n    - later\n", "plugins:\n  enabled:\n    - later\n"),
        ("path: /jetd\nplugins: {enabled: ['jetd', later]}", "path: /jetd\nplugins: {enabled: [later]}"),
    ],
)
def test_disabling_keeps_what_was_enabled_since(rewritten, left):
    assert config_edit.disable_plugin(rewritten, config_edit.enable_plugin("")[1]) == left


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("api_key: [sk-secret\nmodel: mock", "not valid YAML at line 2"),
        ("plugins:\n  enabled: other", "cannot be read as a list"),
        ("- a list", "cannot be read as a list"),
        ("mine: &mine [other]\nplugins: {enabled: *mine}", "put it in plugins.enabled yourself"),
    ],
)
def test_a_config_that_cannot_be_edited_is_refused_with_the_cause(text, cause):
    with pytest.raises(BadInput, match=cause) as raised:
        config_edit.enable_plugin(text)
    assert "sk-secret" not in str(raised.value)


def test_a_config_of_nested_aliases_is_refused_without_expanding_them(home):
    levels = [f"a{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}" for n in range(1, 30)]
    config = home.user / ".hermes/config.yaml"
    config.parent.mkdir()
    config.write_text(text := "\n".join(["a0: &a0 {key: value}", *levels]))
    result = home.run("install", "hermes")
    assert (result.returncode, config.read_text()) == (1, text)
    assert "aliases expand to more than" in result.stderr


def test_with_only_a_home_known_an_upgrade_removes_the_old_libraries_and_uninstall_leaves_no_trace(home):
    directory = home.user / "agent"
    (directory / "profiles/work").mkdir(parents=True)
    (directory / "active_profile").write_text("work\n")
    (directory / "profiles/work/config.yaml").write_bytes(b"# Mine.\r\nmodel: mock\r\n")
    before = snapshot(home.user)
    only_home = {"HERMES_HOME": str(directory), "PATH": os.devnull}

    planned = home.run("install", "hermes", "--dry-run", environment=only_home).stdout
    assert "plugins/jetd" in planned and "now screened" not in planned
    assert snapshot(home.user) == before
    assert home.run("install", "hermes", environment=only_home).returncode == 0
    assert "nothing to change" in home.run("install", "hermes", environment=only_home).stdout

    libraries = directory / "profiles/work/jetd-plugin/libraries"
    (libraries / "cpython-311/grpc").mkdir(parents=True)
    assert home.run("install", "hermes", environment=only_home).returncode == 0
    assert not libraries.exists()

    assert home.run("uninstall", "hermes").returncode == 0
    assert snapshot(home.user) == before
