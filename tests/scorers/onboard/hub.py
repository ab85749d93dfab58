"""A loopback stand-in for the Hugging Face hub, which serves the real files."""

import select
import shutil
import socket
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from jetd.scorers.onboard.catalog import MODELS
from jetd.scorers.onboard.download import FILES, download


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.asked = []
        self.logins = set()
        # While this is clear, weights stop arriving halfway.
        self.flowing = threading.Event()
        self.flowing.set()
        self.files = {
            f"/{spec.repository}/resolve/{spec.revision}/{name}": download(spec, lambda _: None) / name
            for spec in MODELS.values()
            if not spec.bundled
            for name in FILES
        }
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.flowing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        self.server.logins.add(self.headers["Authorization"])
        file = self.server.files.get(self.path)
        if file is None:
            self.send_error(404)
            return None
        self.send_response(200)
        self.send_header("X-Repo-Commit", self.path.split("/")[-2])
        self.send_header("ETag", f'"{file.resolve().name}"')
        self.send_header("Content-Length", str(file.stat().st_size))
        self.end_headers()
        return file

    def do_GET(self):
        if file := self.do_HEAD():
            with file.open("rb") as content, suppress(ConnectionError):
                self.wfile.write(content.read(file.stat().st_size // 2))
                if file.suffix == ".safetensors":
                    self.server.flowing.wait()
                shutil.copyfileobj(content, self.wfile)

    def log_message(self, *_):
        pass


class SocksProxy(socketserver.ThreadingTCPServer):
    """A loopback SOCKS5 proxy that relays every connection to `upstream`."""

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _SocksHandler)
        self.url = f"socks5://127.0.0.1:{self.server_address[1]}"
        self.upstream = upstream
        self.connection_count = 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _SocksHandler(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connection_count += 1
        # The greeting and the CONNECT request are each accepted.
        for reply in (b"\5\0", b"\5\0\0\1" + bytes(6)):
            self.request.recv(512)
            self.request.sendall(reply)
        with socket.create_connection(self.server.upstream) as upstream, suppress(ConnectionError):
            peers = {self.request: upstream, upstream: self.request}
            while chunk := (source := select.select(list(peers), [], [])[0][0]).recv(1 << 20):
                peers[source].sendall(chunk)
