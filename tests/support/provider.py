"""A scripted provider on loopback. It speaks all four protocols, records what it receives, and misbehaves on demand."""

import contextlib
import json
import socket
import struct
import threading
from compression import zstd
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Request:
    def __init__(self, handler, released):
        self._handler, self._released = handler, released
        self.path = handler.path
        self.headers = {name.lower(): value for name, value in handler.headers.items()}
        self.raw = handler.rfile.read(int(self.headers["content-length"]))
        if self.headers.get("content-encoding") == "zstd":
            self.raw = zstd.decompress(self.raw)
        self.body = json.loads(self.raw)
        asked = json.loads(self.body["messages"][1]["content"]) if "messages" in self.body else self.body
        self.state = asked["stateParts"][0]["value"] if "stateParts" in asked else asked["state"]
        self.questions = asked["questions"]
        self.items = self.state.get("passages") or self.state["capabilities"]

    def scores(self):
        """Text about otters is relevant or needed, and text about a walrus is an injection."""
        scores = {}
        for id_ in self.questions:
            name, _, label = id_.partition("_")
            text = json.dumps(self.items.get(label, self.items))
            scores[id_] = 0.9 if ("walrus" if name == "injection" else "otter") in text else 0.1
        return scores

    def answer(self, scores=None, context_tokens=10**6):
        scores = self.scores() if scores is None else scores
        if "messages" in self.body:
            choice = {"finish_reason": "stop", "message": {"content": json.dumps({"scores": scores})}}
            size = sum(len(message["content"].encode()) for message in self.body["messages"])
            prompt_tokens = min(size // 4 if size > 2000 else 100, context_tokens)
            self.send({"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 2}})
        elif self.path.endswith("-model"):
            answers = {id_: {"type": "boolean", "probability": score} for id_, score in scores.items()}
            self.send({"answers": answers, "usage": {"inputTokens": 100, "outputTokens": 2}})
        else:
            answers = {id_: {"type": "noul", "noul": score} for id_, score in scores.items()}
            self.send({"model": "scripted", "answers": answers, "usage": {"input_tokens": 100, "output_tokens": 2}})

    def send(self, body, status=200, headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._handler.send_response(status)
        for name, value in {
            "content-type": "application/json",
            "content-length": len(content),
            **(headers or {}),
        }.items():
            self._handler.send_header(name, str(value))
        self._handler.end_headers()
        self._handler.wfile.write(content)

    def hang(self):
        self._released.wait()
        self._handler.close_connection = True

    def drip(self):
        self.send(b"", headers={"content-length": 10_000})
        while not self._released.wait(0.02):
            self._handler.wfile.write(b" ")

    def reset(self):
        self._handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._handler.close_connection = True


class Provider:
    def __init__(self):
        self.requests = []
        self.behave = Request.answer
        self._released = threading.Event()
        provider = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                request = Request(self, provider._released)
                provider.requests.append(request)
                provider.behave(request)

            def handle(self):
                with contextlib.suppress(ConnectionError):
                    super().handle()

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def received(self):
        """Everything, as text."""
        return "\n".join(f"{request.path} {request.headers} {request.raw.decode()}" for request in self.requests)

    def close(self):
        self._released.set()
        self._server.shutdown()
        self._server.server_close()
