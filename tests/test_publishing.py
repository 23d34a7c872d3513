"""No output that others read names a folder of this machine."""

import io
import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet
import pytest
import zstandard
from collect_support import osv, save, snapshot
from sites import serving
from support import upfix, write_files
from upstreams import CVE, PARSE, Upstream

from upfix.api.collect import collect
from upfix.api.export import FORMATS, export
from upfix.api.import_ import import_files
from upfix.api.scan import scan
from upfix.dataset.levels import LEVELS
from upfix.model import Advisory, Fix, Gap, Link
from upfix.publishing import published
from upfix.store.database import open_store
from upfix.store.fixes import get_fix, put_fix

SECRET, UNREAD = "kims-folder", "CVE-2099-10002"


def fixed_upstream(folder, cve=CVE):
    upstream = Upstream(folder)
    upstream.fix(f"Check the length of a name ({cve})")
    return upstream


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """An upstream with no address, a tree and a store, all in one folder. One fix's gap has paths in it."""
    top = tmp_path_factory.mktemp(SECRET)
    upstream, home = fixed_upstream(top), top / "home"
    tree = write_files(top / "app", {"parse.c": PARSE})
    named = upstream.edit("Quote the text", "system(text)", "system(quoted(text))", "send.c")
    records = save(top / "records", osv(UNREAD, named))
    collect(upstreams=[str(upstream.path)], offline=True, home=home)
    collect([records, named], upstreams=[str(upstream.path)], offline=True, home=home)
    with open_store(home) as store:
        gap = Gap(str(upstream.path), f"the clone cannot be read: {upstream.path}/.git, '{home}/clones'")
        put_fix(store, replace(get_fix(store, UNREAD), patches=(), gaps=(gap,)))
    return SimpleNamespace(upstream=upstream, tree=tree, home=home, named=named)


@pytest.fixture
def local(made, monkeypatch):
    monkeypatch.setenv("UPFIX_HOME", str(made.home))
    return made


@pytest.mark.parametrize(
    "command",
    [
        *(f"scan TREE --format {format}" for format in ("json", "sarif", "openvex", "html")),
        "fix TREE",
        "fix TREE --format json",
        "fix TREE --format json --check CHECK",
        f"show {CVE} --format json",
        f"show {UNREAD} --format json",
        "show COMMIT --format json",
        "stats --format json",
        "review --format json",
    ],
)
def test_reports(local, command):
    check = f"echo {local.tree}/parse.c; ! grep -q NAME_TOO_LONG parse.c"
    words = {"TREE": local.tree, "COMMIT": local.named, "CHECK": check}
    done = upfix(*(words.get(word, word) for word in command.split()))
    assert done.returncode < 2 and done.stdout
    assert SECRET not in done.stdout


@pytest.mark.parametrize("format", FORMATS)
def test_exports(local, format):
    for level in [None] if format == "pack" else LEVELS:
        export(stream := io.BytesIO(), format=format, level=level)
        data = stream.getvalue()
        if format == "pack":
            data = zstandard.ZstdDecompressor().stream_reader(data.partition(b"\n")[2]).read()
        elif format == "parquet":
            data = json.dumps(pyarrow.parquet.read_table(io.BytesIO(data)).to_pylist()).encode()
        assert CVE.encode() in data
        assert SECRET.encode() not in data


@pytest.mark.parametrize("command", ["export --format site OUT", "fix TREE --series OUT"])
def test_folders(local, tmp_path, command):
    upfix(*({"TREE": local.tree, "OUT": tmp_path}.get(word, word) for word in command.split()))
    data = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert CVE.encode() in data
    assert SECRET.encode() not in data


def test_a_site_that_others_can_reach(local):
    pages = ["api/scans/1", "api/scans", "api/fixes", f"api/fixes/{UNREAD}", "api/stats"]
    pages += ["", "scans", "scans/1", "dataset", f"fixes/{CVE}", f"fixes/{UNREAD}"]
    with serving(local.home, "--allow-host", "upfix.test", "--tree", local.tree, "--tree", local.tree) as client:
        assert [page for page in pages if SECRET in client.get(page).raise_for_status().text] == []


def test_quoted_text_and_other_paths_stay():
    def fix(upstream, reason):
        links = (Link(f"{upstream}/commit/abc", "commit", upstream), Link("https://example.org/?f=/src/lib", "other"))
        return Fix(Advisory(CVE, description="It reads /src/lib/x.", links=links), gaps=(Gap(upstream, reason),))

    before = fix("/src/lib", "/src/lib/a.c, /src/library, a/src/lib and /app/b.c in /app.")
    assert published(before, tree=Path("/app")) == fix("lib", "lib/a.c, /src/library, a/src/lib and ./b.c in ..")


def test_a_pack_keeps_two_upstreams_of_one_name_apart_and_comes_home_unchanged(tmp_path):
    collect(upstreams=[str(fixed_upstream(tmp_path / name, cve).path) for name, cve in (("a", CVE), ("b", UNREAD))])
    export(tmp_path / "pack", format="pack")
    before = snapshot()
    assert import_files([tmp_path / "pack"]).stored == 0
    assert snapshot() == before
    import_files([tmp_path / "pack"], home=tmp_path / "other")
    found = scan(write_files(tmp_path / "app", {"parse.c": PARSE}), home=tmp_path / "other").findings
    assert [(finding.id, finding.status) for finding in found] == [(CVE, "missing"), (UNREAD, "missing")]
    assert found[0].upstream != found[1].upstream
