"""Source in an archive is judged like any other, and is never written."""

import gzip
import io
import pickle
import posixpath
import random
import tarfile
import zipfile
from concurrent.futures import ProcessPoolExecutor

import pytest
from library import BUGGY, FIXED, Upstream
from packing import PACKERS, tarred, zipped
from support import upfix, upfix_json, write_files

from upfix.errors import UpfixError
from upfix.forms import archives
from upfix.scan.tree import Tree

OTHER = "".join(f"int unrelated_{n}(int value) {{ return value * {n}; }}\n" for n in range(20))


def unpacked(content, path="a.bin"):
    return list(archives.unpack(path, io.BytesIO(content), len(content)))


def verdicts(scan):
    return {finding.evidence[0].path: finding.status for finding in scan.findings}


def test_source_in_an_archive_of_any_kind_and_name_gets_a_verdict(tmp_path):
    files = {"frame.c.gz": gzip.compress(BUGGY.encode()), "manual.1.gz": gzip.compress(b".TH FRAMES 1\n")}
    expected = {"frame.c.gz/frame.c": "missing"}
    for kind, pack in PACKERS.items():
        for status, text in (("missing", BUGGY), ("fixed", FIXED)):
            files[f"{kind}_{status}.bin"] = pack({"frames-1.0/lib/frame.c": text, "._frame.c": b"\0\5\x16\7"})
            inner = "a.tgz/lib/b.jar/" if kind == "nested" else ""
            expected[f"{kind}_{status}.bin/{inner}frames-1.0/lib/frame.c"] = status
        files[f"other_{kind}.bin"] = pack({"gui/window.c": OTHER, "a": "b"})
    scan = Upstream(tmp_path, BUGGY, FIXED).scan(files)
    assert (verdicts(scan), scan.unread) == (expected, ())
    assert {finding.form for finding in scan.findings} == {"archive"}


def test_fix_mends_the_source_and_refuses_the_archive_with_advice(tmp_path):
    upstream = Upstream(tmp_path, BUGGY, FIXED)
    upstream.git("tag", "v1.1")
    archive = zipped({"lib/frame.c": BUGGY})
    tree = write_files(upstream.tree, upstream.files(BUGGY) | {"lib/old.zip": archive})
    arguments = tree, upstream.commits[1], "--upstream", upstream.path
    report = upfix_json("fix", *arguments, "--write", status=1)
    ports = {finding["root"]: finding["port"] for finding in report["findings"]}
    assert ports["."] == {"outcome": "ported"}
    assert ports["lib/old.zip"]["reason"].startswith("the code is in an archive: replace the archive with one of v1.1")
    assert ((tree / "lib/frame.c").read_text(), (tree / "lib/old.zip").read_bytes()) == (FIXED, archive)
    assert "replace the archive" in upfix("scan", *arguments, status=1).stdout


def test_each_of_two_members_with_one_name_is_judged(tmp_path):
    scan = Upstream(tmp_path, BUGGY, FIXED).scan({"a.tar": tarred({"frame.c": FIXED, "../frame.c": BUGGY})})
    assert verdicts(scan) == {"a.tar/frame.c": "fixed", "a.tar/~2/frame.c": "missing"}


def test_another_process_reads_members(tmp_path):
    tree = Tree(write_files(tmp_path, {"a.tgz": PACKERS["gzip"]({"lib/a.c": "a", "lib/b.c": "", ".git/c": "c"})}))
    assert [tree.read(f"a.tgz/{name}") for name in ("lib/a.c", "lib/b.c", "lib", ".git/c")] == [b"a", b"", None, None]
    assert [tree.has_folder(path) for path in ("a.tgz", "a.tgz/lib", "a.tgz/src")] == [True, True, False]
    assert pickle.loads(pickle.dumps(tree)).read("a.tgz/lib/a.c") == b"a"
    with ProcessPoolExecutor(1) as pool:
        assert pool.submit(tree.read_again, "a.tgz/lib/a.c").result() == b"a"


@pytest.mark.parametrize("seed", range(20))
def test_members_of_any_name_and_nesting_come_out_whole_below_the_archive(seed):
    seeded = random.Random(seed)
    parts = ["..", ".", "", "a", "a", "~2", "é", "C:", "b c", "\\", "\n", "x" * 120]
    names = {"/".join(seeded.choices(parts, k=seeded.randint(1, 4))) + "f" for _ in range(30)}
    files = {name: f"text {number}".encode() for number, name in enumerate(sorted(names))}
    content = seeded.choice(list(PACKERS.values()))(files)
    for _ in range(seeded.randrange(3)):
        content = seeded.choice(list(PACKERS.values()))({"inner": content})
    members = unpacked(content)
    assert [member.content for member in members] == list(files.values())
    assert len({member.path for member in members}) == len(files)
    assert all(m.path.startswith("a.bin/") and posixpath.normpath(m.path) == m.path for m in members)


def test_links_and_devices_are_no_members(tmp_path):
    outside = write_files(tmp_path, {"frame.c": BUGGY}) / "frame.c"
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.CHRTYPE, tarfile.DIRTYPE):
            entry = tarfile.TarInfo(f"{kind.decode()}.c")
            entry.type, entry.linkname = kind, str(outside)
            archive.addfile(entry)
    assert unpacked(buffer.getvalue()) == []


@pytest.mark.parametrize("kind", PACKERS)
def test_a_damaged_archive_raises_nothing(kind):
    whole, seeded = PACKERS[kind]({"frame.c": BUGGY}), random.Random(1)
    for _ in range(100):
        at = seeded.randrange(min(len(whole), 1500))
        damaged = whole[:at] + seeded.randbytes(2) + whole[at + 2 :]
        assert all(member.path.startswith("a.bin") for member in unpacked(damaged))


@pytest.mark.parametrize("kind", PACKERS)
def test_a_truncated_archive_gives_all_its_files_or_a_failure(kind):
    seeded = random.Random(2)
    files = {f"{number}.c": seeded.randbytes(700).hex().encode() for number in range(3)}
    whole = PACKERS[kind](files)
    for end in (*seeded.sample(range(300, len(whole)), 40), 2048, 4096):
        members = unpacked(whole[:end])
        assert [m.content for m in members] == list(files.values()) or any(m.failure for m in members), end


def test_an_archive_past_a_limit_is_refused(monkeypatch):
    monkeypatch.setattr(archives, "SMALL_ARCHIVE", 1 << 20)
    monkeypatch.setattr(archives, "LARGEST_ARCHIVE", 3 << 20)
    monkeypatch.setattr(archives, "MOST_MEMBERS", 50)
    monkeypatch.setattr(archives, "_LARGEST_ZIP_INDEX", 1 << 20)
    deep = b"text"
    for _ in range(archives.DEEPEST_ARCHIVE + 1):
        deep = gzip.compress(deep)
    small = zipped({"a": bytes(600_000)})
    bombs = [
        zipped({"a": bytes(2 << 20)}),
        gzip.compress(bytes(2 << 20)),
        zipped({"a.zip": small, "b.zip": small}),
        PACKERS["xz"]({f"{number}": bytes(100_000) for number in range(20)}),
    ]
    reasons = dict.fromkeys(bombs, "is an archive that unpacks to more than 200 times its size") | {
        PACKERS["xz"]({"a" * 70_000: ""}): "is an archive with a header of more than 64 kB",
        zipped({f"{number:060000}": "" for number in range(20)}): "is an archive with an index of more than 1 MB",
        deep: "has archives more than 16 deep",
        zipped({"a": random.Random(1).randbytes(50_000), "b": bytes(4 << 20)}): "is an archive of more than 3 MB",
        tarred({str(number): "" for number in range(51)}): "is an archive of more than 50 files",
        tarred({"a" * 5000: ""}): "is an archive with a path of more than 4,096 characters",
    }
    for content, reason in reasons.items():
        assert unpacked(content)[-1] == ("a.bin", b"", reason)
    assert [member.content for member in unpacked(gzip.decompress(deep))] == [b"text"]


def test_a_zip_whose_method_has_no_bound_is_not_opened():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.c", OTHER)
    assert unpacked(buffer.getvalue()) == [("a.bin", b"", "is an archive that upfix cannot open")]


def test_a_full_disk_is_not_taken_for_a_damaged_archive(monkeypatch):
    monkeypatch.setattr(archives, "SpooledTemporaryFile", lambda _: io.FileIO("/dev/full", "w"))
    packed = zipped({"b.jar": zipped({"a.c": "int n;"})})
    with pytest.raises(UpfixError, match=r"no room to unpack a\.war/b\.jar"):
        list(archives.unpack("a.war", io.BytesIO(packed), len(packed)))
