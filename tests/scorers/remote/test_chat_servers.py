"""Chat servers that differ from one another, as their makers describe them."""

import pytest

from tests.scorers.remote.samples import OTTER, WEATHER, candidates


def get_format(body):
    return body.get("response_format", {}).get("type")


def refuse_as_lm_studio(body):
    return get_format(body) == "json_object" and "'response_format.type' must be 'json_schema' or 'text'"


def refuse_as_openai(body):
    if "thinking" in body:
        return "Unknown parameter: 'thinking'."
    return "max_tokens" in body and "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."


def refuse_without_a_name(body):
    return bool(body.keys() & {"thinking", "reasoning_effort"}) and "Extra inputs are not permitted"


@pytest.mark.parametrize(
    ("refuse", "expected_options"),
    [
        (lambda body: False, {"thinking", "reasoning_effort", "max_tokens"}),
        (refuse_as_lm_studio, {"thinking", "reasoning_effort", "max_tokens"}),
        (refuse_as_openai, {"reasoning_effort", "max_completion_tokens"}),
        (refuse_without_a_name, {"max_tokens"}),
    ],
)
def test_default_settings_suit_each_server_and_a_refusal_is_remembered(connect, server, refuse, expected_options):
    def respond(request):
        message = refuse(request.body)
        return request.send({"error": {"message": message}}, 400) if message else request.answer()

    server.behave = respond
    client = connect(provider="openai", model="small").client
    assert client.filter("Where?", candidates(OTTER)).screening == "llm+local"
    request_count = len(server.requests)
    assert client.filter("When?", candidates(OTTER)).screening == "llm+local"
    (request,) = server.requests[request_count:]
    assert request.body.keys() - {"model", "stream", "messages", "temperature", "response_format"} == expected_options


@pytest.mark.parametrize("passage_count", [22, 50])
def test_scores_of_a_silently_truncated_prompt_are_not_believed(connect, server, passage_count):
    def respond(request):
        is_truncated = sum(len(message["content"]) for message in request.body["messages"]) > 4 * 4096
        request.answer(dict.fromkeys(request.questions, 0.0) if is_truncated else None, context_tokens=4096)

    server.behave = respond
    passages = [f"{index}. {WEATHER * 20}"[:800] for index in range(passage_count)]
    response = connect(provider="openai", model="small").client.filter("Where?", candidates(OTTER, *passages))
    assert list(response.selected_ids) == ["doc0"]
