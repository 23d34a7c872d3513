"""Records, a small upstream and loopback servers, for the tests of collection."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from support import Repo

from upfix.store.contents import get_content
from upfix.store.database import open_store
from upfix.store.fixes import get_fix, iter_fixes

URL = "https://forge.example.org/acme/tiny"


def source(*guards):
    """A C file with a function for each name. A name with `!` has its fix."""
    return "".join(
        f"int {name.rstrip('!')}(int n) {{\n"
        + "  if (n < 0)\n    return -1;\n" * name.count("!")
        + f"  return {name.rstrip('!')}_table[n];\n}}\n\n"
        for name in guards
    )


class Upstream(Repo):
    def __init__(self, path):
        super().__init__(path)
        self.functions = ["parse", "copy", "grow", "shrink"]
        self.first = self.commit("Start", {"lib/a.c": source(*self.functions)})
        self.argument = f"{URL}={self.path}"

    def mend(self, function, message=None, also=None):
        self.functions = [name + "!" * (name.rstrip("!") == function) for name in self.functions]
        return self.commit(message or f"Guard {function}", {"lib/a.c": source(*self.functions), **(also or {})})

    def pull(self, number, work, title="Harden"):
        """Run `work` on a branch, and merge it as a forge does. Returns what `work` returned."""
        self.git("checkout", "-q", "-b", "topic")
        result = work()
        self.git("checkout", "-q", "main")
        self.git("merge", "-q", "--no-ff", "-m", f"Merge pull request #{number} from acme/topic\n\n{title}", "topic")
        self.git("branch", "-q", "-D", "topic")
        return result


def osv(name, *links, **fields):
    references = [{"type": "FIX", "url": link if "://" in link else f"{URL}/commit/{link}"} for link in links]
    return {"id": name, "modified": "2030-01-01T00:00:00Z", "references": references} | fields


def save(folder, *records):
    folder.mkdir(exist_ok=True)
    for record in records:
        (folder / f"{record['id']}.json").write_text(json.dumps(record))
    return folder


def stored(name, home=None):
    with open_store(home) as store:
        return get_fix(store, name)


def required(name):
    return [patch.commit for patch in stored(name).patches if patch.role == "required"]


def snapshot(home=None):
    """Every fix, and the content of each of its files."""
    with open_store(home) as store:
        fixes = {fix.id: fix for fix in iter_fixes(store)}
        files = [file for fix in fixes.values() for patch in fix.patches for file in patch.files]
        return fixes, {blob: get_content(store, blob) for f in files for blob in (f.old_blob, f.new_blob) if blob}


@contextmanager
def serving(answer, tls=None):
    """Yields a loopback server's URL and requests. `answer(request)` gives a body, or `(status, headers, body)`."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            query = dict(parse_qsl(url.query))
            requests.append(
                request := SimpleNamespace(
                    method=self.command, path=url.path, query=query, headers=self.headers, body=body
                )
            )
            status, headers, content = reply if isinstance(reply := answer(request), tuple) else (200, {}, reply)
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for header in (headers | {"Content-Length": str(len(content))}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def git_backend(root):
    """An `answer` that serves the repositories in a folder as a forge does, with filters and fetches by id."""

    def answer(request):
        settings = ("-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true")
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": "&".join(map("=".join, request.query.items())),
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        }
        done = subprocess.run(
            ["git", *settings, "http-backend"], input=request.body, env=environment, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(headers.pop("Status", "200")[:3]), headers, body

    return answer
