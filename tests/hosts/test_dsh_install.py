import json

import pytest

MANIFEST = {"name": "caf\u00e9", "dsh": {"profile": {"bundles": ["base"]}}}


@pytest.fixture
def manifest(home):
    file = home.user / ".dsh/profiles/web/package.json"
    file.parent.mkdir(parents=True)
    return file


@pytest.mark.parametrize(
    "text", [json.dumps(MANIFEST), json.dumps(MANIFEST | {"dependencies": {}}, indent=4).replace("\n", "\r\n")]
)
def test_a_manifest_keeps_its_layout(home, manifest, text):
    manifest.write_bytes(text.encode())
    assert home.run("install", "dsh").returncode == 0
    installed = json.loads(manifest.read_bytes())
    assert installed["dsh"]["profile"]["bundles"] == ["base", "dsh-jetd"]
    assert installed["dependencies"] == {"dsh-jetd": "file:jetd-plugin"}
    assert home.run("uninstall", "dsh").returncode == 0
    assert manifest.read_bytes() == text.encode()
    assert not (home.user / ".dsh/profiles/headless").exists()


@pytest.mark.parametrize("fields", [{"dependencies": None}, {"dsh": {"profile": {"bundles": "base"}}}, {"dsh": []}])
def test_a_manifest_of_another_shape_is_named_and_left_alone(home, manifest, fields):
    manifest.write_text(text := json.dumps(MANIFEST | fields))
    result = home.run("install", "dsh")
    assert (result.returncode, manifest.read_text()) == (1, text)
    assert f"{manifest} is not a profile's manifest" in result.stderr
