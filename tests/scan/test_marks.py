from library import BUGGY, FIXED

from upfix.api import archive
from upfix.code.languages import C
from upfix.history import blob_id
from upfix.scan.marks import marks_of, own_file, shared_marks
from upfix.store.contents import put_contents
from upfix.store.database import open_store


def test_a_copy_shares_the_same_marks_wherever_it_comes_in_a_large_tree():
    filler = own_file("filler.c", b"".join(b"int unrelated_%d;\n" % number for number in range(40_000)))
    copy, marks = own_file("copy.c", BUGGY.encode()), {"frame.c": marks_of([BUGGY.encode()], C)}
    shared = [len(owners) for _, owners in shared_marks([copy, filler] * 7 + [copy], marks)]
    assert shared == [marks["frame.c"].size, 0] * 7 + [marks["frame.c"].size]


def test_marks_are_kept_until_the_store_gains_a_content_that_it_lacked(tmp_path, monkeypatch):
    versions = {blob_id(text.encode()): text.encode() for text in (BUGGY, FIXED)}
    with open_store(tmp_path) as store:
        assert not archive.StoredArchive(store).marks("frame.c", versions).hashes
        put_contents(store, versions.items())
        marks = archive.StoredArchive(store).marks("frame.c", versions)
        assert marks.size == marks_of(versions.values(), C).size > 5
        monkeypatch.delattr(archive, "get_content")
        assert archive.StoredArchive(store).marks("frame.c", versions) == marks
