"""Company networks: real proxies and TLS servers on loopback, for a feed and for the model endpoint."""

import json
import os
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pytest
from collect_support import serving
from support import needs, upfix

from upfix import llm
from upfix.advisories.http import Service
from upfix.errors import UpfixError

pytestmark = [needs("openssl"), needs("tinyproxy"), needs("microsocks")]

COMPLETION = {"choices": [{"message": {"content": json.dumps({"number": 3})}}]}


@dataclass
class Answer:
    number: int


@pytest.fixture(autouse=True)
def _no_network_settings(monkeypatch):
    for name in [*os.environ]:
        if name.upper().endswith("_PROXY") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 2"
    names = "subjectAltName=DNS:localhost,IP:127.0.0.1"
    files = ["-out", path, "-keyout", path.with_suffix(".key")]
    subprocess.run([*command.split(), "-addext", names, *files], check=True, capture_output=True)
    return path


@pytest.fixture(scope="module")
def url(certificate):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
    with serving(lambda request: COMPLETION if request.method == "POST" else {"number": 3}, tls) as (url, _):
        yield url


@pytest.fixture
def trusted(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))


@pytest.fixture(params=["feed", "model"])
def ask(request, tmp_path, monkeypatch):
    """Asks a URL for a number. The model client takes it for another machine's, to which proxies apply."""

    def ask_feed(url):
        with Service(url) as service:
            return service.ask(Answer).number

    def ask_model(url):
        return llm.Client(llm.Endpoint(url, "mock"), tmp_path).ask("Count.", "How many?", Answer).number

    if request.param == "feed":
        return ask_feed
    pytest.importorskip("openai")
    monkeypatch.setattr(llm, "is_loopback", lambda _: False)
    monkeypatch.setattr(llm, "_TRANSPORT_RETRIES", 0)
    return ask_model


@contextmanager
def proxy(scheme, folder):
    """Yields the port of a proxy for the user `me` with the password `sesame`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    if scheme == "http":
        settings = folder / "tinyproxy.conf"
        settings.write_text(f"Listen 127.0.0.1\nPort {port}\nBasicAuth me sesame\nTimeout 60\n")
        command = ["tinyproxy", "-d", "-c", settings]
    else:
        command = ["microsocks", "-i", "127.0.0.1", "-p", str(port), "-u", "me", "-P", "sesame"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.01)
            yield port
        finally:
            process.kill()


@pytest.fixture
def no_local_dns(monkeypatch):
    look_up = socket.getaddrinfo

    def addresses_only(host, *args, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return look_up(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", addresses_only)


@pytest.mark.parametrize(
    ("setting", "scheme"), [("HTTPS_PROXY", "http"), ("ALL_PROXY", "socks5"), ("all_proxy", "socks5h")]
)
@pytest.mark.usefixtures("trusted", "no_local_dns")
def test_a_proxy_looks_up_the_host(ask, url, setting, scheme, tmp_path, monkeypatch):
    by_name = url.replace("127.0.0.1", "localhost")
    with pytest.raises(UpfixError, match="Name or service not known"):
        ask(by_name)
    with proxy(scheme, tmp_path) as port:
        monkeypatch.setenv(setting, f"{scheme}://me:sesame@127.0.0.1:{port}")
        assert ask(by_name) == 3


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_that_refuses_is_named_and_its_password_is_not(ask, url, scheme, tmp_path, monkeypatch):
    with proxy(scheme, tmp_path) as port, pytest.raises(UpfixError, match="the proxy failed") as error:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:barley@127.0.0.1:{port}")
        ask(url)
    assert "barley" not in str(error.value)


def test_a_socks_proxy_that_speaks_something_else(ask, url, monkeypatch):
    def answer_in_http():
        with server.accept()[0] as connection:
            connection.recv(100)
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(UpfixError, match="the proxy failed"):
        threading.Thread(target=answer_in_http, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{server.getsockname()[1]}")
        ask(url)


@pytest.mark.parametrize("others", ["::1", "[::1]", "[::1]:80", "fd00::/8, fe80::1%eth0", "*.corp.test;<local>,,a b"])
@pytest.mark.usefixtures("trusted")
def test_no_proxy_may_hold_any_kind_of_address(ask, url, others, monkeypatch):
    with serving(lambda _: b"") as (unwanted, _):  # it refuses to make a tunnel
        monkeypatch.setenv("HTTPS_PROXY", unwanted)
        monkeypatch.setenv("NO_PROXY", others)
        with pytest.raises(UpfixError, match="the proxy failed: 501"):
            ask(url)
        monkeypatch.setenv("NO_PROXY", f"{others},127.0.0.0/8")
        assert ask(url) == 3


@pytest.mark.parametrize("address", ["socks4://me:sesame@127.0.0.1:1", "http://me:sesame/@127.0.0.1:1"])
def test_a_proxy_setting_that_cannot_be_used_is_one_line(url, address):
    done = upfix("collect", f"{url}/a.json", status=2, env={"UPFIX_OFFLINE": "0", "ALL_PROXY": address})
    assert ("ALL_PROXY must" in done.stderr, "sesame" in done.stderr) == (True, False)


def test_the_systems_certificates_are_trusted_and_no_others(ask, url, certificate, monkeypatch):
    with pytest.raises(UpfixError, match=r"CERTIFICATE_VERIFY_FAILED.*add it to the system's certificates"):
        ask(url)
    system = ssl.get_default_verify_paths()._replace(cafile=str(certificate), openssl_cafile=str(certificate))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: system)
    assert ask(url) == 3


def test_a_certificate_file_that_is_not_there(ask, url, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    with pytest.raises(UpfixError, match="SSL_CERT_FILE: No such file"):
        ask(url)


@pytest.mark.usefixtures("trusted")
def test_a_model_on_this_machine_is_never_reached_through_a_proxy(url, tmp_path, monkeypatch):
    pytest.importorskip("openai")
    with serving(lambda _: b"") as (unwanted, _):
        monkeypatch.setenv("ALL_PROXY", unwanted)
        assert llm.Client(llm.Endpoint(url, "mock"), tmp_path).ask("Count.", "How many?", Answer) == Answer(3)
