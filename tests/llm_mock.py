"""An OpenAI-compatible endpoint on loopback, whose replies a test chooses."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "key-for-the-mock-endpoint"


@dataclass
class Raw:
    """A reply at the level of HTTP."""

    status: int
    body: str = ""
    headers: dict = field(default_factory=lambda: {"Retry-After-Ms": "1"})


@dataclass
class Mock:
    env: dict
    """The settings that point upfix at this endpoint."""
    requests: list
    """Each request's JSON body, with its headers under "headers"."""

    def prompt(self, index=-1):
        return "\n".join(message["content"] for message in self.requests[index]["messages"])


@contextmanager
def mock_llm(*replies, monkeypatch=None):
    """Serve `replies` in turn, the last for good. Each is a dict, text, a `Raw`, or a function from request to these.

    With `monkeypatch`, the settings go into the environment too.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(request | {"headers": {name.lower(): value for name, value in self.headers.items()}})
            reply = replies[min(len(requests), len(replies)) - 1]
            reply = reply(request) if callable(reply) else reply
            if not isinstance(reply, Raw):
                message = {"role": "assistant", "content": reply if isinstance(reply, str) else json.dumps(reply)}
                reply = Raw(200, json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}))
            self.send_response(reply.status)
            for name, value in {"Content-Type": "application/json", **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body.encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        env = {"UPFIX_LLM_URL": url, "UPFIX_LLM_MODEL": "mock", "UPFIX_LLM_KEY": KEY}
        for name, value in env.items() if monkeypatch else ():
            monkeypatch.setenv(name, value)
        try:
            yield Mock(env, requests)
        finally:
            server.shutdown()
