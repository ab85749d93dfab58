"""A language model on loopback that records each request and streams a scripted reply, in four wire formats."""

import contextlib
import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.billing import PromptCache, Usage

_ids = itertools.count(1)


@dataclass
class Call:
    """A reply that calls one tool. Text as the arguments is a freeform call in the Responses format."""

    name: str
    arguments: dict | str = field(default_factory=dict)
    text: str = ""
    id: str = field(default_factory=lambda: f"call_{next(_ids)}")


@dataclass
class Request:
    path: str
    body: dict

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False, separators=(",", ":"))

    @property
    def tools(self):
        """The names of the declared tools, in order."""
        declared = [one for tool in self.body.get("tools") or () for one in tool.get("functionDeclarations", [tool])]
        return [tool.get("function", tool).get("name") for tool in declared]


class ScriptedModel:
    """Each step of the script is a text, a Call, or a function from the Request to either. Past its end: "Done."

    Requests that `is_aside` picks, such as for a conversation's title, take no step and are not recorded.
    """

    # Set by bill_requests.
    cache = None

    def __init__(self, *script, is_aside=lambda request: False):
        self.script = list(script)
        self.requests = []
        self._is_aside = is_aside
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _ModelRequestHandler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def create_reply(self, request):
        """Return the reply's text, its Call or None, and the request's Usage."""
        if self._is_aside(request):
            return "A title", None, Usage()
        self.requests.append(request)
        step = self.script.pop(0) if self.script else "Done."
        reply = step(request) if callable(step) else step
        text, call = (reply.text, reply) if isinstance(reply, Call) else (reply, None)
        output = text + (json.dumps([call.name, call.arguments]) if call else "")
        return text, call, self.cache.bill_request(request.body, output) if self.cache else Usage()


@contextlib.contextmanager
def bill_requests():
    """Make every ScriptedModel report the usage of one shared PromptCache, and yield that."""
    ScriptedModel.cache = PromptCache()
    try:
        yield ScriptedModel.cache
    finally:
        ScriptedModel.cache = None


def _stream_anthropic_events(text, call, counts):
    usage = {
        "input_tokens": 0,
        "cache_creation_input_tokens": counts.cache_write,
        "cache_read_input_tokens": counts.cache_read,
        "output_tokens": counts.output,
    }
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})] if text else []
    if call:
        start = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}))
    for index, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def _stream_chat_events(text, call, counts):
    chunk = {"id": f"chat_{next(_ids)}", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    delta = {"role": "assistant", "content": text}
    if call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        delta["tool_calls"] = [{"index": 0, "id": call.id, "type": "function", "function": function}]
    yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    usage = {
        "prompt_tokens": counts.input,
        "prompt_tokens_details": {"cached_tokens": counts.cache_read},
        "completion_tokens": counts.output,
        "total_tokens": counts.input + counts.output,
    }
    yield {**chunk, "choices": [ending], "usage": usage}
    yield "[DONE]"


def _stream_responses_events(text, call, counts):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    items = [{"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "content": content}] if text else []
    if call and isinstance(call.arguments, str):
        custom = {"name": call.name, "input": call.arguments}
        items.append({"type": "custom_tool_call", "id": f"ct_{call.id}", "call_id": call.id, **custom})
    elif call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        items.append({"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id, **function})
    items = [{**item, "status": "completed"} for item in items]
    response = {"id": f"resp_{next(_ids)}", "object": "response", "model": "mock", "output": []}
    yield {"type": "response.created", "response": {**response, "status": "in_progress"}}
    for index, item in enumerate(items):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {
        "input_tokens": counts.input,
        "input_tokens_details": {"cached_tokens": counts.cache_read},
        "output_tokens": counts.output,
        "total_tokens": counts.input + counts.output,
    }
    yield {
        "type": "response.completed",
        "response": {**response, "status": "completed", "output": items, "usage": usage},
    }


def _stream_gemini_events(text, call, counts):
    parts = [{"text": text}] if text else []
    if call:
        parts.append({"functionCall": {"name": call.name, "args": call.arguments}})
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}
    usage = {
        "promptTokenCount": counts.input,
        "cachedContentTokenCount": counts.cache_read,
        "candidatesTokenCount": counts.output,
        "totalTokenCount": counts.input + counts.output,
    }
    yield {"candidates": [candidate], "usageMetadata": usage}


_FORMATS = {
    "/messages": _stream_anthropic_events,
    "/chat/completions": _stream_chat_events,
    "/responses": _stream_responses_events,
    ":streamGenerateContent": _stream_gemini_events,
}


class _ModelRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/v1/models":
            self._send_response("application/json", json.dumps({"data": [{"id": "mock", "object": "model"}]}))
        else:
            self.send_error(404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.partition("?")[0]
        if path.endswith(":generateContent"):
            reply = self.server.model.create_reply(Request(path, json.loads(body)))
            self._send_response("application/json", json.dumps(next(_stream_gemini_events(*reply))))
            return
        events = next((events for ending, events in _FORMATS.items() if path.endswith(ending)), None)
        if events is None:
            self.send_error(404)
            return
        reply = self.server.model.create_reply(Request(path, json.loads(body)))
        self._send_response("text/event-stream", "".join(map(_format_server_sent_event, events(*reply))))

    def _send_response(self, content_type, text):
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _format_server_sent_event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
