"""Looking at trees, and ported patches made to order."""

from upfix.model import Patch
from upfix.results import PortedPatch, Rung


def snapshot(folder):
    """Each file's bytes by relative path, outside `.git` and quilt's `.pc`."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_bytes() for path in paths if not {".git", ".pc"} & set(path.parts)}


def ported(*edits, message="Check the length\n\nIt came from the peer.\n", commit="ab" * 20, name="CVE-2099-0001"):
    author, date = "Tëst, Upstream <upstream@example.org>", "2021-03-04T05:06:07+02:00"
    patch = Patch(commit, "https://git.example.org/lib", (), author, date, 0, message, ())
    return PortedPatch(patch, (name,), ".", Rung.LINES, edits)
