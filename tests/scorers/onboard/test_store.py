import asyncio
import base64
import os
import re
import signal
import socket

import psutil
import pytest

from jetd.client import Client
from jetd.scorers.onboard.catalog import RERANKER
from jetd.scorers.onboard.download import FILES, download
from jetd.scorers.onboard.store import ModelStore
from tests.scorers.onboard.hub import Hub, SocksProxy
from tests.support.environment import BUILT_MODELS, wait_until

OTHER_PROXY = re.compile("(?i)(https?|no)_proxy")
QUERY = "Which port does the database use?"
CANDIDATES = [{"id": "tea", "text": "Steep the tea for a minute."}, {"id": "port", "text": "Postgres is on port 5433."}]


@pytest.fixture
def hub():
    server = Hub()
    yield server
    server.close()


@pytest.fixture
def first_run(hub, home):
    """A home that has still to download the cross-encoder."""
    models = home.jetd / "cache" / "models"
    models.unlink()
    models.mkdir()
    home.environment |= {"HF_HOME": str(home.root / "hf"), "HF_ENDPOINT": hub.url}
    return home


def load_model(store, spec=RERANKER):
    return asyncio.run(store.wait(spec))


def get_model_state(home, spec=RERANKER):
    return next(model for model in home.client.status().models if model.name == spec.name)


def test_a_damaged_cache_is_rebuilt_without_a_request_to_the_hub(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    load_model(ModelStore(BUILT_MODELS.parent))
    packed = bytearray((BUILT_MODELS / f"{RERANKER.key}.npz").read_bytes())
    packed[len(packed) // 3] ^= 1
    cached = tmp_path / "models" / f"{RERANKER.key}.npz"
    cached.parent.mkdir()
    cached.write_bytes(packed)
    assert load_model(ModelStore(tmp_path)) is not None
    assert cached.read_bytes() != packed
    assert not hub.asked


def test_a_model_loads_when_nothing_can_be_cached(tmp_path):
    (tmp_path / "file").touch()
    assert load_model(ModelStore(tmp_path / "file" / "cache")) is not None


def test_a_damaged_download_is_fetched_again(hub, tmp_path, monkeypatch):
    snapshot = tmp_path / "hub" / f"models--{RERANKER.repository.replace('/', '--')}" / "snapshots" / RERANKER.revision
    snapshot.mkdir(parents=True)
    for name in FILES:
        (snapshot / name).write_text("cut short")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    assert load_model(ModelStore(tmp_path)) is not None


def test_a_model_directory_that_lacks_a_file_names_it_and_works_once_it_is_there(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    store = ModelStore(tmp_path, model_dir=tmp_path)
    assert load_model(store) is None
    assert f"{tmp_path / RERANKER.name / 'config.json'} is missing" in store.get_unavailable_reason(RERANKER)
    (tmp_path / RERANKER.name).symlink_to(download(RERANKER, print))
    assert wait_until(lambda: store.get(RERANKER))
    assert not hub.asked


def test_filter_answers_during_a_download_and_a_killed_download_does_no_harm(hub, first_run):
    hub.flowing.clear()
    first_run.start()
    wait_until(lambda: 10 < get_model_state(first_run).downloaded_mb < get_model_state(first_run).total_mb)
    with Client(autostart=False) as client:
        early = client.filter(QUERY, CANDIDATES)
    assert (early.screening, list(early.selected_ids)) == ("local-only", ["tea", "port"])
    assert "downloading" in early.reason

    daemon = psutil.Process(first_run.pid)
    for process in (*daemon.children(), daemon):
        os.kill(process.pid, signal.SIGKILL)
    wait_until(lambda: first_run.pid is None)
    hub.flowing.set()
    assert first_run.json("filter", input={"query": QUERY, "candidates": CANDIDATES})["selected_ids"] == ["port"]


def test_with_no_network_on_the_first_run_filter_fails_open_and_says_why(first_run):
    # Bound but not listening, so it refuses every connection.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        first_run.environment["HF_ENDPOINT"] = endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        result = first_run.json("filter", input={"query": QUERY, "candidates": CANDIDATES})
    assert (result["status"], result["selected_ids"]) == ("fail_open", ["tea", "port"])
    assert f"cannot download {RERANKER.name} from {endpoint}" in result["reason"]


def test_pull_fills_a_directory_for_an_offline_machine(home):
    result = home.run("models", "pull", "--to", home.root / "模型 directory")
    assert (result.returncode, result.stderr) == (0, "")
    assert all((home.root / "模型 directory" / RERANKER.name / name).is_file() for name in FILES)


def test_a_first_run_reports_to_nobody(hub, first_run):
    (first_run.root / "hf").mkdir()
    (first_run.root / "hf/token").write_text("hf_saved")
    first_run.environment["HF_TOKEN"] = "hf_exported"
    assert first_run.json("filter", input={"query": QUERY, "candidates": CANDIDATES})["status"] == "ok"
    assert set(hub.asked) <= hub.files.keys()
    assert hub.logins == {None}
    # Where ONNX Runtime would keep its device id, and the events that it has yet to send.
    assert not list(first_run.user.iterdir())


def test_a_mirror_gets_the_password_in_its_url_and_nothing_prints_it(hub, home):
    home.environment |= {"HF_HOME": str(home.root / "hf"), "HF_ENDPOINT": hub.url.replace("//", "//ann:s3%2Fcret@")}
    hub.files = {path: file for path, file in hub.files.items() if path.endswith(".json")}
    result = home.run("models", "pull")
    assert f"from {hub.url}: " in result.stderr
    assert "cret" not in result.stdout + result.stderr
    assert hub.logins == {f"Basic {base64.b64encode(b'ann:s3/cret').decode()}"}


def test_a_download_goes_through_a_socks_proxy_and_accepts_very_long_timeouts(hub, home):
    with SocksProxy(hub.server_address) as proxy:
        home.environment |= {
            "HF_HOME": str(home.root / "hf"),
            "HF_ENDPOINT": hub.url,
            "ALL_PROXY": proxy.url,
            "HF_HUB_ETAG_TIMEOUT": "1500000000",
            "HF_HUB_DOWNLOAD_TIMEOUT": "1500000000",
        }
        home.environment = {name: value for name, value in home.environment.items() if not OTHER_PROXY.match(name)}
        result = home.run("models", "pull")
    assert (result.returncode, result.stderr) == (0, "")
    assert proxy.connection_count > 0
