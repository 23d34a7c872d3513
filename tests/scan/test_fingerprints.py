import random
from hashlib import sha256

import msgspec
from library import BUGGY, FIXED

from upfix.api import archive
from upfix.code.fingerprint import RunningFingerprint, fingerprint, pieces_of
from upfix.code.languages import language_of
from upfix.history import blob_id
from upfix.scan.copies.fingerprints import FINGERPRINT_FORMAT, fingerprint_of
from upfix.store.contents import put_contents
from upfix.store.database import open_store

C = language_of("frame.c")


def test_the_format_number_changes_with_what_a_fingerprint_holds():
    """The store keeps fingerprints. If this fails, raise FINGERPRINT_FORMAT, and then put the new pair here."""
    script = b"// a.note\nlet all = path.split('dot').map(part => part.trim()).map(f).map(g).length # all\n"
    languages = map(language_of, ("a.c", "a.js", "a.ts", "a.py", "a.java", "a.go", "a.rb", "a.php", "a.src"))
    fingerprints = [fingerprint_of([BUGGY.encode() + script, FIXED.encode()], language) for language in languages]
    assert (FINGERPRINT_FORMAT, sha256(msgspec.json.encode(fingerprints)).hexdigest()[:12]) == (5, "a6882a1504d8")


def test_a_fingerprint_is_kept_until_the_store_gains_a_content_that_it_lacked(tmp_path, monkeypatch):
    versions = {blob_id(text.encode()): text.encode() for text in (BUGGY, FIXED)}
    with open_store(tmp_path) as store:
        assert not archive.StoredArchive(store).fingerprint("frame.c", versions).statements
        put_contents(store, versions.items())
        known = archive.StoredArchive(store).fingerprint("frame.c", versions)
        assert known.size == fingerprint_of(versions.values(), C).size > 5
        monkeypatch.delattr(archive, "get_content")
        assert archive.StoredArchive(store).fingerprint("frame.c", versions) == known


def test_a_running_fingerprint_gains_and_loses_what_whole_ones_differ_by():
    chance, running, before = random.Random(0), RunningFingerprint(C), set()
    lines = [b"free(item);\n", b"return 0;\n", b"\n}\n", b"/* gone */", b"if (size) {", b"use(size);\n", b"\n}\n"]
    for _ in range(300):
        source = b"".join(chance.choices(lines, k=chance.randrange(12)))
        gained, lost = running.move_to(pieces_of(source))
        after = fingerprint(source, C)
        assert (sorted(gained), sorted(lost)) == (sorted(after - before), sorted(before - after))
        before = after
