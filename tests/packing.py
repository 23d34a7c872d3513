"""Makes archives in memory."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import zstandard


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for path, content in files.items():
            entry, data = tarfile.TarInfo(path), content.encode() if isinstance(content, str) else content
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


PACKERS = {
    "zip": zipped,
    "tar": tarred,
    "gzip": lambda files: gzip.compress(tarred(files)),
    "bzip2": lambda files: bz2.compress(tarred(files)),
    "xz": lambda files: lzma.compress(tarred(files)),
    "lzma": lambda files: lzma.compress(tarred(files), lzma.FORMAT_ALONE),
    "zstd": lambda files: zstandard.compress(tarred(files)),
    "executable": lambda files: b"#!/bin/sh\nexec java -jar $0\n" + zipped(files),
    "nested": lambda files: zipped({"a.tgz": gzip.compress(tarred({"lib/b.jar": zipped(files)}))}),
}
