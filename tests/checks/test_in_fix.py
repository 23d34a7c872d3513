"""The checks, as part of `fix`."""

from library import BUGGY, FIXED, Upstream, edit
from support import needs, upfix, upfix_json, write_files

pytestmark = needs("gcc")
RESET = "    frame->length = 0;\n"


def test_only_the_fix_that_does_not_compile_is_refused(tmp_path):
    """This tree's `frame_release` returns nothing."""
    second = edit(FIXED, RESET, "    frame->length = frame_release(NULL);\n")
    upstream = Upstream(tmp_path, BUGGY, FIXED, second)
    tree = write_files(upstream.tree, upstream.files(BUGGY))
    command = ["fix", tree, *upstream.commits[1:], "--upstream", upstream.path]
    report = upfix_json(*command, status=1)
    (refused,) = (found["port"] for found in report["findings"] if found["port"]["outcome"] == "refused")
    assert "lib/frame.c:36: in the new code, void value not ignored as it ought to be (gcc)" in refused["reason"]
    assert (refused["path"], refused["line"]) == ("lib/frame.c", 36)
    assert [(patch["commit"], patch["checks"]) for patch in report["patches"]] == [
        (upstream.commits[1], [{"name": "gcc", "path": "lib/frame.c", "outcome": "passed", "detail": ""}])
    ]
    assert "passed: gcc" in upfix(*command, status=1).stderr
    upfix(*command, "--no-compilers", "--write", status=0)
    assert (tree / "lib/frame.c").read_text() == second
