"""Addresses that a user names, the errors of a fetch, and networks with a proxy."""

import os
import pickle
import socket
import socketserver
import threading
from pathlib import Path

import pytest
from collect_support import Upstream, git_backend, serving, stored

from upfix.api.collect import collect
from upfix.collect.clones import parse_upstream
from upfix.collect.gaps import gap_from
from upfix.errors import GitError
from upfix.git.cache import clone_or_update
from upfix.git.remote import Remote
from upfix.git.repository import Repository

CVE = "CVE-2030-1001"


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """The user's own git settings, with no proxy but one that a test sets."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(file := tmp_path / "gitconfig"))
    return file


@pytest.fixture
def upstream(tmp_path, settings):
    upstream = Upstream(tmp_path / "acme/tiny")
    upstream.fix = upstream.mend("parse", f"Fix {CVE}")
    return upstream


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize("spelling", ["forge:acme/tiny", "git+{}/acme/tiny.git#egg=tiny"])
def test_an_alias_and_a_package_managers_url(tmp_path, upstream, settings, monkeypatch, spelling):
    monkeypatch.delenv("UPFIX_OFFLINE")
    (tmp_path / "acme/tiny.git").symlink_to("tiny")
    with serving(git_backend(tmp_path)) as (url, _):
        settings.write_text(f'[url "{url}/"]\ninsteadOf = forge:\n')
        for _ in ("clone", "update"):
            assert collect([upstream.fix], upstreams=[spelling.format(url)]).problems == ()
    assert stored(upstream.fix).upstreams == (f"{url}/acme/tiny",)


@pytest.mark.parametrize(
    ("argument", "parts"),
    [
        ("git+https://a.example/b", ("https://a.example/b", "https://a.example/b", None)),
        ("forge:Acme/b=here", ("forge:Acme/b", "https://a.example/Acme/b", "here")),
        ("work:acme/b", ("work:acme/b", "git@work:acme/b", None)),
        ("disk:b", ("", "", "/srv/b")),
        ("C:/b", ("", "", "C:/b")),
        ("ext::b", ("", "", "ext::b")),
        ("a=b", ("", "", "a=b")),
    ],
)
def test_how_an_upstream_is_read(settings, argument, parts):
    settings.write_text('[url "https://a.example/"]\ninsteadOf = forge:\n[url "/srv/"]\ninsteadOf = disk:\n')
    assert parse_upstream(argument) == parts


def test_a_named_upstream_gets_its_password_from_askpass(tmp_path, upstream, monkeypatch):
    backend = git_backend(tmp_path)
    monkeypatch.setenv("GIT_ASKPASS", script(tmp_path / "ask", "echo sesame"))
    refusal = (401, {"WWW-Authenticate": "Basic"}, b"")
    with serving(lambda request: backend(request) if "authorization" in request.headers else refusal) as (url, _):
        clone_or_update(tmp_path / "clone", Remote(f"{url}/acme/tiny", named=True))
    assert Repository(tmp_path / "clone").find("main") == upstream.fix


def test_the_error_of_ssh_is_told_and_its_folders_are_not_published(tmp_path, settings, monkeypatch):
    said = "no such identity: /home/a user/.ssh/key: gone", "git@forge.example.org: Permission denied (publickey)."
    monkeypatch.setenv("GIT_SSH_COMMAND", script(tmp_path / "ssh", f"printf '%s\\r\\n' '{said[0]}' '{said[1]}' >&2"))
    with pytest.raises(GitError) as raised:
        clone_or_update(tmp_path / "clone", Remote("git@forge.example.org:acme/tiny", named=True))
    assert said[0] in str(raised.value)
    assert raised.value.reason == (
        "cannot fetch git@forge.example.org:acme/tiny: no such identity: key: gone; "
        "git@forge.example.org: Permission denied (publickey); Could not read from remote repository"
    )


def test_a_gap_names_no_local_folder():
    error = GitError(
        "git log failed", Path("/home/a user/x"), git_says="cannot open '/srv/y.git' for https://a.example/b/c"
    )
    error = pickle.loads(pickle.dumps(error))  # as from a worker
    assert str(error).startswith("/home/a user/x: git log failed: cannot open '/srv/y.git'")
    assert (
        gap_from("u", error).reason
        == "the clone cannot be read: git log failed: cannot open 'y.git' for https://a.example/b/c"
    )


def test_a_reftable_is_never_made_and_an_earlier_one_is_replaced(tmp_path, upstream, settings):
    settings.write_text("[init]\ndefaultRefFormat = reftable\n")
    clone = tmp_path / "clone"
    for folder in ("objects", "refs", "reftable"):
        (clone / folder).mkdir(parents=True)
    (clone / "HEAD").write_text("ref: refs/heads/.invalid\n")
    (clone / "config").write_text(
        "[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nrefStorage = reftable\n"
    )
    with pytest.raises(GitError, match="git refs migrate"):
        Repository(clone)
    with serving(git_backend(tmp_path)) as (url, _):
        clone_or_update(clone, Remote(f"{url}/acme/tiny", named=True))
    assert Repository(clone).find("main") == upstream.fix


@pytest.fixture
def proxy(settings, monkeypatch):
    """A network with no DNS, and a proxy on loopback that notes what it is asked and refuses it."""
    asked = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            asked.append(self.rfile.readline().split()[1].decode())
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")

    def no_dns(*_, **__):
        raise socket.gaierror("no DNS")

    monkeypatch.setattr(socket, "getaddrinfo", no_dns)
    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}", asked
        server.shutdown()


@pytest.mark.parametrize("where", ["https_proxy", "ALL_PROXY", "http.proxy"])
def test_with_no_dns_the_proxy_looks_up_a_public_name(tmp_path, proxy, settings, monkeypatch, where):
    address, asked = proxy
    if where == "http.proxy":
        settings.write_text(f"[http]\nproxy = {address}\n")
    else:
        monkeypatch.setenv(where, address)
    with pytest.raises(GitError, match="403"):
        clone_or_update(tmp_path / "clone", Remote("https://forge.example/a", named=False))
    assert asked == ["forge.example:443"]


@pytest.mark.parametrize(
    "url", ["https://wiki/a", "https://git.internal/a", "https://git.acme.example/a", "git://forge.example/a"]
)
def test_with_no_dns_nothing_else_is_asked_for(proxy, monkeypatch, url):
    address, asked = proxy
    monkeypatch.setenv("https_proxy", address)
    monkeypatch.setenv("no_proxy", ".acme.example")
    with pytest.raises(GitError, match="cannot look up the host"):
        Remote(url, named=False).git("--version")
    assert asked == []
