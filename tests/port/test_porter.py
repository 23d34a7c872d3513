"""Several fixes of several patches: each whole or not at all."""

from dataclasses import replace

from library import BUGGY, FIXED, HEADER, Upstream, edit
from support import write_files

from upfix.api.collect import collect
from upfix.api.fix import fix
from upfix.port import porter
from upfix.port.ladder import port_patch
from upfix.store.database import open_store
from upfix.store.fixes import get_fix, put_fix

RESET = "    frame->length = 0;\n"


def wiping(text):
    return edit(text, RESET, RESET + "    frame->payload = NULL;\n")


def test_a_refused_fix_takes_its_first_patch_back_and_spares_the_others(tmp_path):
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit("Fix CVE-2099-0001: check the room", {"lib/frame.c": FIXED})
    upstream.commit("Fix CVE-2099-0002: forget a freed payload", {"lib/frame.c": wiping(FIXED)})
    upstream.commit("Fix CVE-2099-0001 in sums too", {"lib/frame.c": edit(wiping(FIXED), "% 65521", "% 65537")})
    own = edit(BUGGY, "% 65521", "% 251")
    write_files(upstream.tree, {"lib/frame.c": own, "lib/frame.h": HEADER})

    port = fix(upstream.tree, upstreams=[str(upstream.path)]).port

    assert [finding.id for finding in port.mended] == ["CVE-2099-0002"]
    assert [refusal.finding.id for refusal in port.refusals] == ["CVE-2099-0001"]
    (ported,) = (change.after.decode() for change in port.edits)
    assert len(port.patches) == 1
    assert ported == wiping(own)


def test_an_incidental_patch_that_will_not_port_is_left_out(tmp_path):
    upstream = Upstream(tmp_path, BUGGY)
    upstream.commit("Fix CVE-2099-0001: check the room", {"lib/frame.c": FIXED})
    tidy = upstream.commit("Fix CVE-2099-0001 in sums too", {"lib/frame.c": edit(FIXED, "% 65521", "% 65537")})
    collect(upstreams=[str(upstream.path)])
    with open_store() as store:
        stored = get_fix(store, "CVE-2099-0001")
        put_fix(store, replace(stored, patches=tuple(replace(p, incidental=p.commit == tidy) for p in stored.patches)))
    write_files(upstream.tree, {"lib/frame.c": edit(BUGGY, "% 65521", "% 251"), "lib/frame.h": HEADER})

    port = fix(upstream.tree).port

    assert [change.after.decode() for change in port.edits] == [edit(FIXED, "% 65521", "% 251")]
    assert not port.refusals
    assert port.patches[0].notes[-1].startswith(f"left out the incidental {tidy[:10]}: ")


def test_a_refinement_that_the_advisory_lists_is_ported(tmp_path):
    upstream = Upstream(tmp_path, BUGGY)
    refined = edit(FIXED, "length >= room", "frame->length >= room")
    commits = [
        upstream.commit(subject, {"lib/frame.c": text})
        for subject, text in (("Check the room", FIXED), ("Simplify the check, for readability", refined))
    ]
    url = "https://example.org/acme/frames"
    (tmp_path / "list.csv").write_text("".join(f"CVE-2099-0001,{url}/commit/{commit}\n" for commit in commits))
    collect([str(tmp_path / "list.csv")], upstreams=[f"{url}={upstream.path}"], listed_only=True)
    write_files(upstream.tree, {"lib/frame.c": BUGGY, "lib/frame.h": HEADER})

    port = fix(upstream.tree).port

    assert [ported.patch.role for ported in port.patches] == ["required", "optional"]
    assert [change.after.decode() for change in port.edits] == [refined]


def test_a_refusal_does_not_have_the_fixes_of_other_files_ported_again(tmp_path, monkeypatch):
    other = BUGGY.replace("frame_", "cell_").replace("length", "size").replace("total", "sum")
    upstream = Upstream(tmp_path, {"lib/frame.c": BUGGY, "lib/frame.h": HEADER, "lib/cell.c": other})
    upstream.commit("Fix CVE-2099-0001: check the room", {"lib/frame.c": FIXED})
    spared = upstream.commit("Fix CVE-2099-0002", {"lib/cell.c": edit(other, "% 65521", "% 65537")})
    upstream.commit("Fix CVE-2099-0001 in sums too", {"lib/frame.c": edit(FIXED, "% 65521", "% 65537")})
    write_files(upstream.export(upstream.commits[0], upstream.tree), {"lib/frame.c": edit(BUGGY, "% 65521", "% 251")})
    tried = []
    monkeypatch.setattr(porter, "port_patch", lambda *args: tried.append(args[1].commit) or port_patch(*args))

    port = fix(upstream.tree, upstreams=[str(upstream.path)], compilers=False).port

    assert [ported.patch.commit for ported in port.patches] == [spared]
    assert tried.count(spared) == 1
