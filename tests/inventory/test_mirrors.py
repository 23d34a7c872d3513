"""Where an upstream's clone comes from. Nothing here opens a connection."""

import pytest
from support import Repo

from upfix.collect.clones import _guarded_source
from upfix.errors import InputError
from upfix.git.mirror import mirror_at
from upfix.git.remote import Remote
from upfix.store.database import open_store

ZLIB = "https://github.com/madler/zlib"


@pytest.mark.parametrize(
    "place", ["github.com/madler/zlib", "madler/zlib.git", "Madler+Zlib", "zlib", "github.com/Madler/zlib.git"]
)
def test_a_folder_may_have_any_usual_layout(tmp_path, place):
    Repo(tmp_path / "other/zlib")
    Repo(tmp_path / place)
    assert mirror_at(tmp_path).clone_of(ZLIB) == tmp_path / place


def test_a_clones_origin_outweighs_its_name(tmp_path):
    Repo(tmp_path / "zlib").git("remote", "add", "origin", "https://example.org/stranger/zlib")
    assert mirror_at(tmp_path).clone_of(ZLIB) is None
    Repo(tmp_path / "work/compression").git("remote", "add", "origin", "git@github.com:madler/zlib.git")
    assert mirror_at(tmp_path).clone_of(ZLIB) == tmp_path / "work/compression"


@pytest.mark.parametrize(
    ("mirror", "address"),
    [
        ("https://git.example.org/m/", "https://git.example.org/m/github.com/madler/zlib"),
        ("https://git.example.org/{owner}-{name}.git", "https://git.example.org/madler-zlib.git"),
        ("git@git.example.org:m/{path}", "git@git.example.org:m/madler/zlib"),
    ],
)
def test_a_servers_address_is_a_prefix_or_a_pattern(mirror, address):
    assert mirror_at(mirror).address_of(ZLIB) == address


@pytest.mark.parametrize(
    "upstream",
    ["https://10.0.0.1/a/b", "https://git.internal/a/b", "https://example.org:8443/a", "https://example.org/a/../../b"],
)
def test_a_server_is_not_asked_for_a_private_or_odd_address(upstream):
    assert mirror_at("https://git.example.org/m").address_of(upstream) is None


@pytest.mark.parametrize("mirror", ["https://{host}/{path}", "https://git.example.org/{repo}/{name}", "nowhere"])
def test_a_bad_mirror_is_refused(mirror):
    with pytest.raises(InputError, match="mirror"):
        mirror_at(mirror)


def test_an_address_from_a_tree_gets_the_guards_and_a_mirror_is_never_bypassed(tmp_path):
    with open_store() as store:
        assert _guarded_source(store, ZLIB, None) == Remote(ZLIB, named=False)
        with pytest.raises(InputError, match="only over https or git"):
            _guarded_source(store, "http://example.org:8080/a/b", None)
        with pytest.raises(InputError, match="the mirror has no clone"):
            _guarded_source(store, ZLIB, mirror_at(tmp_path))
