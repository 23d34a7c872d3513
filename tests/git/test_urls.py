import pytest

from upfix.git.urls import is_public, is_public_name, refusal, upstream_name


@pytest.mark.parametrize(
    "url",
    [
        "http://www.GitHub.com/Acme/Tiny.git/",
        "https://user:secret@github.com/acme/tiny",
        "git@github.com:Acme/Tiny.git",
        "ssh://git@github.com:22/acme/tiny",
        "git://github.com/acme/tiny#readme",
    ],
)
def test_every_spelling_has_one_name(url):
    assert upstream_name(url) == "https://github.com/acme/tiny"


@pytest.mark.parametrize(
    "url",
    [
        "file:///srv/a",
        "/srv/a",
        "ext::sh -c x",
        "--upload-pack=x",
        "ssh://a.example/b",
        "http://a.example/b",
        "https://u@a.example/b",
    ],
)
def test_an_advisorys_link_is_only_plain_https_or_git(url):
    assert refusal(url)
    assert not refusal("https://a.example/b")


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.0.0.1",
        "169.254.0.1",
        "100.64.0.1",
        "224.0.0.1",
        "::1",
        "fd00::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)
    assert is_public("1.2.3.4")


def test_an_unclosed_bracket_is_refused_too():
    assert refusal("https://a[@example.org/lib")


@pytest.mark.parametrize("host", ["wiki", "a.local", "A.Internal.", "a.home.arpa", "10.0.0.1", "0x7f.0x1", "::1", ""])
def test_names_that_are_not_public(host):
    assert not is_public_name(host)
    assert is_public_name("git.example.org")
