import pytest
from library import BUGGY, COPY, Upstream, edit

FIXED = edit(BUGGY, COPY, "    if (room < 2) {\n        frame->status = TOO_LONG;\n        return -1;\n    }\n" + COPY)


@pytest.mark.parametrize(("spelling", "status"), [("frameStatus", "fixed"), ("other->status", "unknown")])
def test_a_member_may_be_spelled_by_a_macro_but_not_taken_from_another_object(tmp_path, spelling, status):
    assert Upstream(tmp_path, BUGGY, FIXED).status(edit(FIXED, "frame->status", spelling)) == status
