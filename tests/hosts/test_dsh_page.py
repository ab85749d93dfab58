"""The settings form on dsh's Plugins page, in Chromium. It needs `npm ci`, and chromium on PATH."""

import json
import shutil
import subprocess
import tomllib

import httpx
import pytest

from tests.support.dsh import Dsh
from tests.support.environment import REPOSITORY
from tests.support.host_environments import snapshot

CHROMIUM = shutil.which("chromium")
KEY = "sk-test-0123456789"

pytestmark = [pytest.mark.hosts, pytest.mark.extended, pytest.mark.skipif(not CHROMIUM, reason="needs chromium")]


def test_the_form_shows_the_values_in_force_and_saves_all_fields_or_none(home, tmp_path, failing_scorer):
    dsh = Dsh(home)
    assert home.start(threshold=0.55).run("install", "dsh").returncode == 0
    edits = [
        {
            "provider": "openai",
            "base_url": failing_scorer["base_url"],
            "model": "local",
            "api_key": KEY,
            "threshold": "60",
        },
        {"threshold": "0.4", "max_steps": "7"},
    ]
    with dsh.serve_web_page() as url:
        script = REPOSITORY / "tests/support/dsh_page.js"
        command = ["node", script, CHROMIUM, url, json.dumps(edits), tmp_path / "form.png"]
        initial, refused, saved = json.loads(subprocess.check_output(command, timeout=400))
        anonymous = httpx.post(httpx.URL(url).join("/api/jetd.settings"), json={"model": "other"}, trust_env=False)

    assert initial["fields"].items() >= {"provider": "onboard", "threshold": "0.55", "log_scores": "true"}.items()
    assert refused["message"].startswith("Nothing was saved.") and "threshold" in refused["message"]
    assert refused["fields"].items() >= edits[0].items(), "the user's edits stay in the form"
    assert saved["message"].startswith("Saved.")
    expected = {"provider": "openai", "model": "local", "threshold": "0.4", "max_steps": "7", "api_key": ""}
    assert saved["fields"].items() >= expected.items()
    assert KEY not in saved["response"]
    assert anonymous.status_code == 401
    stored = tomllib.loads((home.jetd / "config.toml").read_text())
    assert stored.items() >= {"provider": "openai", "model": "local", "threshold": 0.4, "max_steps": 7}.items()
    assert KEY in stored.values()
    assert not any(content and KEY.encode() in content for content in snapshot(dsh.directory).values())
