"""An advisory's versions against a copy's release, and how that is weighed with its code."""

import json
import shutil
from dataclasses import replace

import pytest
from support import Repo, upfix, upfix_json, write_files
from upstreams import CHECK, COPY, CVE, PARSE, URL

from upfix.api.collect import collect
from upfix.api.scan import scan
from upfix.model import Gap
from upfix.store.database import open_store
from upfix.store.fixes import get_fix, put_fix

FIXED = PARSE.replace(COPY, CHECK + COPY)
OWN_EDIT = "\nint local_hook(struct packet *packet) {\n    return call_vendor(packet);\n}\n"


def steps(count):
    return "".join(
        f"int step_{n}(struct job *job) {{\n    return run_step(job, STEP_{n});\n}}\n" for n in range(count + 3)
    )


class Library(Repo):
    """1.0 to 1.4 differ in steps.c and the manifest. The fix is in 1.3, and in 1.1.1, which comes out after it."""

    def __init__(self, path):
        super().__init__(path)
        self.release("1.0.0", {"parse.c": PARSE, "steps.c": steps(0)})
        self.early = self.release("1.1.0", {"steps.c": steps(1)})
        self.release("1.2.0", {"steps.c": steps(2)})
        self.fix = self.commit("Check the length of a name", {"parse.c": FIXED})
        self.release("1.3.0", {"steps.c": steps(3)})
        self.release("1.4.0", {"steps.c": steps(4)})
        self.git("checkout", "-qb", "1.1.x", "v1.1.0")
        self.git("cherry-pick", "-x", self.fix)
        self.release("1.1.1", {})
        self.git("checkout", "-q", "main")

    def release(self, version, files):
        manifest = json.dumps({"name": "packet-js", "version": version}, indent=2)
        commit = self.commit("Work", files | {"package.json": manifest})
        self.git("tag", f"v{version}")
        return commit


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return Library(tmp_path_factory.mktemp("releases") / "packet")


def package(events="introduced=1.1.0 fixed=1.3.0", name="packet-js", ecosystem="npm"):
    ranges = [{"type": "SEMVER", "events": [dict([event.split("=")]) for event in events.split()]}]
    return {"package": {"ecosystem": ecosystem, "name": name}, "ranges": ranges}


@pytest.fixture
def world(library, tmp_path):
    class World:
        clone = library.path
        tree = tmp_path / "tree"

        def collect(self, *commits, affected=None, listed_only=True):
            references = [{"type": "FIX", "url": f"{URL}/commit/{commit}"} for commit in commits]
            record = {"id": CVE, "affected": [package()] if affected is None else affected, "references": references}
            write_files(tmp_path, {"advisory.json": json.dumps(record)})
            upstreams = [f"{URL}={self.clone}"]
            assert not collect(
                [tmp_path / "advisory.json"], upstreams=upstreams, listed_only=listed_only, jobs=1
            ).problems

        def forget_patches(self, fixed_in=()):
            """Whatever a search of the fixed release came to."""
            with open_store() as store:
                fix = get_fix(store, CVE)
                assert fix.upstreams == (URL,)
                put_fix(store, replace(fix, patches=(), gaps=(Gap(URL, "no commit is known", fixed_in),)))

        def doubt_patches(self):
            with open_store() as store:
                fix = get_fix(store, CVE)
                put_fix(store, replace(fix, patches=tuple(replace(p, certainty="inferred") for p in fix.patches)))

        def copy(self, version, files=None):
            shutil.rmtree(self.tree, ignore_errors=True)
            write_files(library.export(f"v{version}", self.tree / "lib"), files or {})
            return self.tree

        def finding(self, version, files=None):
            (finding,) = scan(self.copy(version, files)).findings
            return finding

        def verdict(self, version, files=None):
            finding = self.finding(version, files)
            return f"{finding.status} by {finding.basis}"

    return World()


@pytest.fixture
def unpatched(world):
    world.collect()
    world.forget_patches()
    return world


def test_an_advisory_with_no_commit_is_judged_by_the_release(unpatched):
    verdicts = [unpatched.verdict(version) for version in ("1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0")]
    assert verdicts == [f"{status} by release" for status in ("absent", "missing", "missing", "fixed", "fixed")]
    assert unpatched.finding("1.2.0").fixed_in == "v1.3.0"


@pytest.mark.parametrize(
    ("files", "release", "status"),
    [
        ({"steps.c": steps(2).replace("\n", "\r\n"), "package.json": None}, "v1.2.0", "missing"),
        ({"steps.c": steps(2) + OWN_EDIT, "package.json": None}, "v1.2.0", "missing"),
        ({"steps.c": steps(2) + OWN_EDIT, "parse.c": PARSE + OWN_EDIT, "package.json": None}, "v1.2.0", "missing"),
        ({"steps.c": None, "package.json": None}, "v1.0.0 to v1.2.0", "unknown"),
    ],
)
def test_dating_survives_line_ends_edits_and_left_out_files(unpatched, files, release, status):
    report = scan(unpatched.copy("1.2.0", files))
    assert [(copy.root, copy.release) for copy in report.scan.copies] == [("lib", release)]
    assert [finding.status for finding in report.findings] == [status]


@pytest.mark.parametrize("old_file", [PARSE, PARSE + OWN_EDIT])
def test_a_copy_with_a_file_of_an_affected_release_is_not_cleared(unpatched, old_file):
    finding = unpatched.finding("1.4.0", {"parse.c": old_file})
    assert finding.status == "unknown"
    assert finding.reason.endswith("to v1.4.0")


def test_a_clone_without_blobs_dates_a_copy_and_then_the_store_does(world, library, tmp_path):
    library.git("config", "uploadpack.allowFilter", "true")
    world.clone = tmp_path / "blobless"
    library.git("clone", "-q", "--bare", "--filter=blob:none", library.path.as_uri(), str(world.clone))
    world.collect(affected=[package(name="example.org/acme/packet", ecosystem="Go")])
    assert world.verdict("1.2.0") == "missing by release"
    shutil.rmtree(world.clone)
    assert [world.verdict("1.0.0"), world.verdict("1.4.0")] == ["absent by release", "fixed by release"]


def test_a_pack_carries_the_releases(unpatched, tmp_path, monkeypatch):
    upfix("export", "--format", "pack", "--output", tmp_path / "fixes.pack", status=0)
    monkeypatch.setenv("UPFIX_HOME", str(tmp_path / "other"))
    upfix("import", tmp_path / "fixes.pack", status=0)
    assert unpatched.verdict("1.2.0") == "missing by release"


def test_the_code_decides_where_the_tree_has_edited_it(world, library):
    world.collect(library.fix)
    assert world.verdict("1.2.0") == "missing by code"
    assert world.verdict("1.2.0", {"parse.c": FIXED}) == "fixed by code"
    assert world.verdict("1.2.0", {"parse.c": FIXED + OWN_EDIT}) == "fixed by code"
    assert world.verdict("1.4.0", {"parse.c": PARSE}) == "missing by code"
    assert world.verdict("1.4.0", {"parse.c": PARSE + OWN_EDIT}) == "missing by code"
    assert world.verdict("1.0.0") == "absent by release"
    assert world.verdict("1.0.0", {"parse.c": PARSE + OWN_EDIT}) == "absent by release"


@pytest.mark.parametrize("listed_only", [True, False])
def test_upstreams_own_backport_is_fixed_inside_the_range(world, library, listed_only):
    world.collect(library.fix, listed_only=listed_only)
    assert world.verdict("1.1.1") == "fixed by code"


def test_a_commit_that_the_last_affected_release_holds_clears_nothing(world, library):
    world.collect(library.fix, affected=[package("introduced=0 fixed=1.4.0")])
    finding = world.finding("1.3.0")
    assert (finding.status, finding.basis, finding.fixed_in) == ("missing", "release", "v1.4.0")
    assert "not the whole fix, as v1.3.0 has them" in finding.reason
    assert world.verdict("1.2.0", {"parse.c": FIXED + OWN_EDIT}) == "missing by release"
    assert world.verdict("1.4.0") == "fixed by code"


def test_the_code_outweighs_a_last_affected_version_that_is_too_low(world, library):
    world.collect(library.fix, affected=[package("introduced=0 last_affected=1.0.0")])
    assert world.verdict("1.2.0") == "missing by code"


@pytest.mark.parametrize(("affected", "after_fix"), [([package()], "fixed"), ([], "unknown")])
def test_an_inferred_patch_clears_only_with_the_release(world, library, affected, after_fix):
    world.collect(library.fix, affected=affected)
    world.doubt_patches()
    backported = world.finding("1.2.0", {"parse.c": FIXED + OWN_EDIT})
    assert (backported.status, world.finding("1.2.0").status) == ("unknown", "missing")
    assert f"upfix correct {CVE} --confirm {library.fix[:10]}" in backported.reason
    assert world.finding("1.4.0").status == after_fix
    done = upfix("fix", world.copy("1.2.0"), "--write", status=1)
    assert "Ported, but not known to be the whole fix" in done.stdout + done.stderr
    assert (world.tree / "lib/parse.c").read_text() == FIXED


@pytest.mark.parametrize("version", ["0.5.0", "1.2.5", "2099.1", "soon"])
def test_a_version_that_matches_no_tag_clears_nothing(world, version):
    world.collect(affected=[package(f"introduced=0 fixed={version}")])
    world.forget_patches()
    finding = world.finding("1.4.0")
    assert finding.status == "unknown"
    assert finding.reason.endswith(f"the advisory's version {version} matches no tag")


def test_a_version_with_no_tag_counts_where_the_changelog_announces_it(world, library, tmp_path):
    world.clone = shutil.copytree(library.path, tmp_path / "clone")
    Repo(world.clone).commit("Notes", {"CHANGES.md": "## 1.2.5 (2099-01-01)\n\nA fix.\n"})
    world.collect(affected=[package("introduced=0 fixed=1.2.5")])
    world.forget_patches()
    assert [world.verdict("1.2.0"), world.verdict("1.3.0")] == ["missing by release", "fixed by release"]


def test_the_versions_of_a_wrapper_are_not_upstreams(world, library):
    world.collect(library.fix, affected=[package("introduced=0 fixed=1.1.0", "packet-rails", "RubyGems")])
    assert world.verdict("1.2.0") == "missing by code"


def test_every_face_says_what_to_do_with_no_patch(unpatched):
    tree = unpatched.copy("1.2.0")
    remedy = f"update the copy to v1.3.0, or name the fixing commit with `upfix correct {CVE} --add COMMIT`"
    (finding,) = upfix_json("fix", tree, "--write", status=1)["findings"]
    assert (finding["status"], finding["basis"], finding["fixed_in"]) == ("missing", "release", "v1.3.0")
    assert (finding["remedy"], finding["port"]["outcome"]) == (remedy, "refused")
    for form in ("text", "sarif", "openvex"):
        assert remedy in upfix("scan", tree, "--format", form, status=1).stdout
    page = upfix("scan", tree, "--format", "html", status=1).stdout
    assert remedy.replace("`", "<code>", 1).replace("`", "</code>") in page
    assert "packet-js (npm): from 1.1.0 before 1.3.0" in upfix("show", CVE, status=0).stdout


def test_a_release_past_a_range_of_commits_still_needs_every_patch(world, library):
    events = [{"introduced": "0"}, {"fixed": library.early}]
    world.collect(library.fix, affected=[{"ranges": [{"type": "GIT", "repo": URL, "events": events}]}])
    assert world.finding("1.2.0").lacking == (library.fix,)


def test_a_fix_that_the_tree_disables_is_not_cleared_by_its_release(world, library):
    world.collect(library.fix)
    disabled = PARSE.replace(COPY, f"#if 0\n{CHECK}#endif\n{COPY}")
    assert world.verdict("1.4.0", {"parse.c": disabled}) == "missing by code"


def test_the_advisory_outweighs_a_changelog_that_claims_an_affected_release(world):
    world.collect()
    world.forget_patches(fixed_in=("v1.0.0", "v1.1.0", "v1.1.1", "v1.2.0"))
    assert [world.finding(version).status for version in ("1.2.0", "1.1.1")] == ["missing", "fixed"]
    assert world.finding("1.2.0", {"steps.c": None, "package.json": None}).status == "unknown"


@pytest.mark.parametrize("end", ["1.1.0", "1.3.0"])
def test_a_range_that_ends_before_it_starts_clears_nothing(world, end):
    world.collect(affected=[package(f"introduced=1.3.0 fixed={end}")])
    world.forget_patches()
    for finding in map(world.finding, ("1.0.0", "1.2.0", "1.4.0")):
        assert finding.status == "unknown"
        assert finding.reason.endswith(f"the advisory's range from 1.3.0 to {end} is empty")


@pytest.mark.parametrize(
    ("further", "status"),
    [
        (package("introduced=1.4.x fixed=1.5.0"), "unknown"),
        (package("introduced=1.4.0 fixed=1!0.1"), "unknown"),
        (package("introduced=1.4.0 fixed=1.0.0"), "unknown"),
        (package("introduced=0.x fixed=1.0.0"), "fixed"),
        ({"package": package()["package"], "versions": ["1.4.0"]}, "missing"),
    ],
)
def test_one_range_does_not_clear_what_another_entry_may_cover(world, further, status):
    world.collect(affected=[package(), further])
    world.forget_patches()
    assert world.finding("1.4.0").status == status


def retagged(world, folder, tags):
    """Give the upstream these tags in place of its own, each at the release that it maps to."""
    world.clone = shutil.copytree(world.clone, folder / "clone")
    clone = Repo(world.clone)
    old = clone.git("tag").split()
    for tag, version in tags.items():
        clone.git("tag", tag, f"v{version}")
    clone.git("tag", "-d", *old)


@pytest.mark.parametrize(
    ("before", "fixed"), [("2.0.0-1", "2.0.0"), ("2.0b", "2.0"), ("2.0.0", "2.0.0.SR1"), ("2.0-beta.1", "2.0-next.2")]
)
def test_dates_order_the_tags_whose_suffixes_are_ambiguous(world, tmp_path, before, fixed):
    retagged(world, tmp_path, {before: "1.2.0", fixed: "1.3.0"})
    world.collect(affected=[package(f"introduced=0 fixed={fixed}")])
    world.forget_patches()
    assert [world.finding(version).status for version in ("1.2.0", "1.3.0")] == ["missing", "fixed"]


@pytest.mark.parametrize("own", ["packet-js-v", "packet-js@", "core-"])
@pytest.mark.parametrize("other", ["cli-v0.1.0", "cli-v5.0.0"])
def test_another_packages_tag_clears_nothing(world, tmp_path, own, other):
    retagged(world, tmp_path, {f"{own}1.1.0": "1.1.0", other: "1.2.0", f"{own}1.3.0": "1.3.0"})
    world.collect()
    world.forget_patches()
    assert [world.finding(version).status.clean for version in ("1.1.0", "1.2.0", "1.3.0")] == [False, False, True]


def test_packages_that_are_tagged_together_go_by_their_own_tags(world, tmp_path):
    tags = {f"packet-js@{version}": version for version in ("1.0.0", "1.1.0", "1.3.0")}
    retagged(world, tmp_path, tags | {"cli@7.0.0": "1.1.0", "cli@8.0.0": "1.3.0"})
    world.collect()
    world.forget_patches()
    assert [world.finding(version).status for version in ("1.1.0", "1.3.0")] == ["missing", "fixed"]


def test_an_edited_file_of_a_later_affected_release_keeps_a_copy_from_being_absent(unpatched):
    assert unpatched.finding("1.0.0", {"steps.c": steps(2) + OWN_EDIT}).status == "unknown"


def test_a_file_with_later_code_is_not_dated_to_an_older_branch(world, tmp_path):
    upstream = Library(tmp_path / "branched")
    upstream.commit("Work", {"steps.c": steps(5)})
    upstream.git("checkout", "-qb", "1.2.x", "v1.2.0")
    upstream.release("1.2.1", {"steps.c": steps(2).replace("run_step", "try_step")})
    world.clone = upstream.path
    world.collect()
    world.forget_patches()
    assert world.verdict("1.3.0", {"steps.c": steps(5) + OWN_EDIT}) == "fixed by release"


@pytest.mark.parametrize("heading", ["", "### Impact\n\n"])
def test_the_table_gives_a_descriptions_first_paragraph(unpatched, heading):
    with open_store() as store:
        fix = get_fix(store, CVE)
        advisory = replace(fix.advisory, description=f"{heading}Long names\noverflow\n\nThanks go to all")
        put_fix(store, replace(fix, advisory=advisory))
    rows = upfix("scan", unpatched.copy("1.2.0")).stdout.splitlines()
    assert next(row for row in rows if CVE in row).endswith("  Long names overflow")


def test_an_advisory_that_is_tied_by_its_package_outlasts_a_pack_and_a_collect(unpatched, tmp_path, monkeypatch):
    upfix("export", "--output", tmp_path / "fixes.pack", status=0)
    monkeypatch.setenv("UPFIX_HOME", str(tmp_path / "other"))
    upfix("import", tmp_path / "fixes.pack", status=0)
    collect([tmp_path / "advisory.json"])
    assert unpatched.verdict("1.2.0") == "missing by release"


def test_a_copy_without_the_files_of_an_inferred_patch_is_still_found(world, library):
    world.collect(library.fix)
    world.doubt_patches()
    finding = world.finding("1.2.0", {"parse.c": None})
    assert (finding.root, finding.status) == ("lib", "unknown")
