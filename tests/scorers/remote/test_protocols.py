import json
import shutil
import subprocess
import threading

import pytest
from jevcompat.mock import MockConfig, make_server
from typesafe_sdk import TypeSafeClient

from jetd.scorers.remote.endpoint import PROVIDERS, Endpoint
from jetd.scorers.remote.protocols import create_protocol
from tests.scorers.remote.samples import OTTER, WALRUS, WEATHER, candidates, pool


@pytest.mark.parametrize(
    ("provider", "base_url", "url"),
    [
        ("systemone", None, "https://api.typesafe.ai/v1/systemone"),
        ("systemone", "https://jev.test", "https://jev.test/v1/systemone"),
        ("systemone", "https://jev.test/v1/systemone/", "https://jev.test/v1/systemone"),
        ("systemone", "https://jev.test/v4/ai", "https://jev.test/v4/ai/v1/systemone"),
        ("vercel", None, "https://ai-gateway.vercel.sh/typesafe/v1/systemone"),
        ("vercel", "https://jev.test/v4/ai/", "https://jev.test/v4/ai/decision-model"),
        ("openai", None, "http://127.0.0.1:1234/v1/chat/completions"),
        ("openai", "https://chat.test", "https://chat.test/v1/chat/completions"),
        ("openai", "https://chat.test/api/paas/v4", "https://chat.test/api/paas/v4/chat/completions"),
        ("openai", "https://chat.test/chat/completions", "https://chat.test/chat/completions"),
    ],
)
def test_a_root_or_a_full_endpoint_gives_the_same_url(provider, base_url, url):
    assert create_protocol(Endpoint(provider, base_url or PROVIDERS[provider].base_url, "any")).url == url


@pytest.mark.parametrize(
    ("provider", "base", "path", "screening"),
    [
        ("systemone", "/v1", "/v1/systemone", "jev+local"),
        ("vercel", "/typesafe", "/typesafe/v1/systemone", "jev+local"),
        ("vercel", "/v4/ai", "/v4/ai/decision-model", "jev+local"),
        ("vercel", "/v4/ai/evaluation-model", "/v4/ai/evaluation-model", "jev+local"),
        ("openai", "/v1", "/v1/chat/completions", "llm+local"),
    ],
)
def test_each_protocol_routes_filters_and_screens(connect, server, provider, base, path, screening):
    client = connect(provider=provider, base_url=server.url + base, model="some-model").client

    routed = client.route("Survey the bay", pool=pool())
    assert (routed.status, routed.scorer, list(routed.opened)) == ("ok", provider, ["skill:marine-survey"])
    assert routed.estimated == (provider == "openai")

    filtered = client.filter("Where do they sleep?", candidates(WEATHER, OTTER, WALRUS))
    assert (filtered.screening, list(filtered.selected_ids)) == (screening, ["doc1"])
    assert (list(filtered.dropped_injection_ids), filtered.answerable) == (["doc2"], 0.9)
    assert dict(filtered.usage) == {"input_tokens": 100, "output_tokens": 2}

    screened = client.screen(f"{WEATHER} {WALRUS}")
    assert screened.screening == screening
    assert WEATHER in screened.text and WALRUS not in screened.text

    assert {request.path for request in server.requests} == {path}
    assert "authorization" not in server.received


def test_chat_settings_shape_the_request(connect, server):
    connect(provider="openai", model="small").client.filter("Where?", candidates(OTTER))
    connect(provider="openai", model="small", chat_format="json_schema", chat_reasoning=True).client.filter(
        "Where?", candidates(OTTER)
    )
    plain, reasoning = (request.body for request in server.requests)
    assert (plain["temperature"], plain["max_tokens"], plain["response_format"]) == (0, 256, {"type": "json_object"})
    assert not {"temperature", "max_tokens"} & reasoning.keys()
    schema = reasoning["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["scores"]["required"] == ["relevance_P0", "injection_P0", "answerable"]


def test_the_official_client_sends_the_same_request(connect, server):
    connect(api_key="key-one").client.filter("他们睡在哪里？", candidates(OTTER, "海獭睡在海藻林里。"))
    (ours,) = server.requests
    with TypeSafeClient(api_key="key-one", base_url=server.url) as official:
        official.system_one(ours.state, ours.questions)
    theirs = server.requests[1]
    assert (theirs.path, theirs.body) == (ours.path, ours.body)
    assert theirs.headers["authorization"] == ours.headers["authorization"]


@pytest.fixture
def jevcompat():
    """jevcompat(*faults) starts its mock, and returns the URL."""
    servers = []

    def start(*faults):
        servers.append(make_server(MockConfig(key="key-two", faults=frozenset(faults))))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for mock in servers:
        mock.shutdown()
        mock.server_close()


def test_the_strictest_compatible_server_accepts_the_requests(connect, jevcompat):
    quirks = ("strict-ids", "forbid-extra", "string-only-text", "noul-two-sided", "noul-needs-instructions")
    harmless = ("reject-array-state", "no-usage", "plain-content-type", "unprefixed-extra")
    client = connect(base_url=jevcompat(*quirks, *harmless), api_key="key-two").client
    assert client.route("Survey the bay", pool=pool()).status == "ok"
    assert len(client.filter("Where?", candidates(OTTER, WEATHER)).scores) == 2
    assert not client.screen(OTTER).unread


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("nan", "invalid_response"),
        ("noul-range", "invalid_response"),
        ("extra-answer", "invalid_response"),
        ("first-question-only", "invalid_response"),
        ("boolean-type", "invalid_response"),
        ("xssi-200", "malformed"),
        ("wrong-route", "http_404"),
        ("auth-x-api-key", "auth_failed"),
    ],
)
def test_a_faulty_server_scores_nothing(connect, jevcompat, fault, code):
    client = connect(base_url=jevcompat(fault), api_key="key-two").client
    filtered = client.filter("Where?", candidates(WEATHER, OTTER))
    assert (filtered.screening, list(filtered.selected_ids)) == ("local-only", ["doc0", "doc1"])
    assert filtered.reason.startswith(code)
    assert client.route("Survey the bay", pool=pool()).reason.startswith(code)


_GATEWAY_SCRIPT = """
import {createGateway} from "@ai-sdk/gateway";
const {baseURL, model, method, state, questions} = JSON.parse(process.argv[1]);
const gateway = createGateway({baseURL, apiKey: "key-three"});
await gateway[model]("typesafe-ai/jev")[method]({state, questions});
"""


@pytest.mark.hosts
@pytest.mark.parametrize(
    ("version", "path", "model", "method"),
    [("4.0.181", "", "decisionModel", "doDecide"), ("4.0.103", "/evaluation-model", "evaluationModel", "doEvaluate")],
)
def test_vercels_client_sends_the_same_request(connect, server, tmp_path, version, path, model, method):
    subprocess.run(["npm", "install", "--prefix", tmp_path, f"@ai-sdk/gateway@{version}"], check=True)
    base = f"{server.url}/v4/ai"
    connect(provider="vercel", base_url=base + path, api_key="key-three").client.filter("Where?", candidates(OTTER))
    (ours,) = server.requests
    state = ours.body.get("stateParts", ours.state)
    call = {"baseURL": base, "model": model, "method": method, "state": state, "questions": ours.questions}
    command = [shutil.which("node"), "--input-type=module", "-e", _GATEWAY_SCRIPT, json.dumps(call)]
    subprocess.run(command, cwd=tmp_path, env={}, check=True)
    theirs = server.requests[1]
    assert (theirs.path, theirs.body) == (ours.path, ours.body)
    mine, official = (
        {name: value for name, value in request.headers.items() if name.startswith(("ai-", "authorization"))}
        for request in (ours, theirs)
    )
    assert mine == official
