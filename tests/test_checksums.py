"""Lists of checksums, in the forms in which tools write them."""

from hashlib import sha256

import pytest
from support import write_files

from upfix.checksums import checksum_edits
from upfix.results import FileEdit


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("SHA256SUMS", "\ufeff{sum} *a.c\r\n{old}  data.c\r\n"),
        ("SHA256SUMS", "{old}  other/a.c\n{SUM}  ./a.c"),
        ("CHECKSUMS", "SHA256 (a.c) = {sum}\nSHA256 (b.c) = {old}\n"),
        ("a.c.sha256", "{sum}\n"),
    ],
)
def test_only_the_sum_of_the_edited_file_changes(tmp_path, name, form):
    old, new = (sha256(content).hexdigest() for content in (b"old", b"new"))
    before, after = (form.format(sum=digest, SUM=digest.upper(), old=old).encode() for digest in (old, new))
    write_files(tmp_path, {name: before})
    edits, _ = checksum_edits(tmp_path, {name: before}.get, [FileEdit("a.c", b"old", b"new")])
    assert edits == [FileEdit(name, before, after)]
