"""What only looks like a copy is none, and a little borrowed code gets only the findings that concern it."""

import pytest
from library import BUGGY, FIXED, Upstream, edit
from support import upfix_json, write_files

from upfix.api.collect import collect
from upfix.api.fix import fix
from upfix.api.scan import scan

BUILD = "".join(f"AC_CHECK_HEADERS([header{n}.h])\n" for n in range(30))


def source(name):
    return "".join(f"int {name}_{n}(int value) {{ return {name} * {n} + value; }}\n" for n in range(150))


def found(report):
    return {(finding.id[-4:], finding.root): finding.status.value for finding in report.findings}


@pytest.fixture
def library(tmp_path):
    """Three fixes: in a small file, in a large one, and in a build file."""
    files = {f"lib/{name}.c": source(name) for name in ("alpha", "beta", "gamma", "delta")}
    upstream = Upstream(tmp_path, files | {"lib/frame.c": BUGGY, "configure.ac": BUILD})
    upstream.release = files | {"lib/frame.c": BUGGY, "configure.ac": BUILD}
    upstream.commit("Fix CVE-2099-1001", {"lib/frame.c": FIXED})
    upstream.commit("Fix CVE-2099-1002", {"lib/alpha.c": edit(source("alpha"), "alpha * 7 +", "times(alpha, 7) +")})
    upstream.commit("Fix CVE-2099-1003", {"configure.ac": edit(BUILD, "header9.h", "random.h")})
    collect([], upstreams=[str(upstream.path)])
    return upstream


def test_a_build_file_shows_a_copy_only_among_upstreams_sources(library):
    stranger = {"other/configure.ac": BUILD}
    report = scan(write_files(library.tree, stranger))
    assert (report.findings, report.scan.copies, len(report.scan.other_upstreams)) == ([], (), 1)
    without_fixed_sources = ("configure.ac", "lib/beta.c", "lib/gamma.c", "lib/delta.c")
    write_files(library.tree, {f"deps/{path}": library.release[path] for path in without_fixed_sources})
    statuses = {("1001", "deps"): "absent", ("1002", "deps"): "absent", ("1003", "deps"): "missing"}
    assert found(scan(library.tree)) == statuses


@pytest.mark.parametrize("name", [".clang-format", "ltmain.sh", "CMakeLists.txt", "Makefile.inc"])
def test_what_tools_write_for_any_project_is_no_copy(tmp_path, name):
    upstream = Upstream(tmp_path, {"lib/frame.c": BUGGY, name: BUILD})
    commit = upstream.commit("Use better random numbers", {name: edit(BUILD, "header9.h", "random.h")})
    collect([commit], upstreams=[str(upstream.path)])
    assert found(scan(write_files(upstream.tree, {name: BUILD}))) == {}
    assert found(scan(write_files(upstream.tree, {"lib/frame.c": BUGGY}))) == {(commit[-4:], "."): "missing"}


def test_a_fragment_gets_only_the_findings_that_concern_it(library):
    tree = write_files(library.tree, {"app/lib/frame.c": BUGGY, "app/configure.ac": BUILD})
    report = upfix_json("scan", tree, status=1)
    assert [(one["id"], one["status"]) for one in report["findings"]] == [("CVE-2099-1001", "missing")]
    assert [(copy["root"], copy["fragment"], copy["release"]) for copy in report["copies"]] == [("app", True, None)]
    named = {("1001", "app"): "missing", ("1002", None): "absent", ("1003", None): "absent"}
    assert found(scan(tree, upstreams=[str(library.path)])) == named
    assert fix(tree, write=True).clean
    assert ((tree / "app/lib/frame.c").read_text(), (tree / "app/configure.ac").read_text()) == (FIXED, BUILD)


def test_a_bundle_is_no_fragment(library):
    report = scan(write_files(library.tree, {"dist/frame.c": BUGGY}))
    assert [copy.is_fragment for copy in report.scan.copies] == [False]


def test_the_same_file_among_upstreams_others_is_part_of_a_whole_copy(library):
    kept = ("lib/frame.c", "lib/beta.c", "lib/gamma.c")
    report = scan(write_files(library.tree, {path: library.release[path] for path in kept}))
    assert found(report) == {("1001", "."): "missing", ("1002", "."): "absent", ("1003", "."): "absent"}
    assert [copy.is_fragment for copy in report.scan.copies] == [False]


def test_a_look_alike_that_upstream_added_after_the_fix_is_no_second_copy(tmp_path):
    twin = {"lib/wide.c": FIXED.replace("frame_copy", "wide_copy")}
    upstream = Upstream(tmp_path, BUGGY, FIXED, twin)
    upstream.git("tag", "v2.0")
    report = upstream.scan({"lib/frame.c": FIXED, "lib/own.c": BUGGY} | twin, 1)
    assert {finding.root: finding.status for finding in report.findings} == {".": "fixed", "lib/own.c": "missing"}


def test_a_declared_copy_is_not_judged_by_the_file_of_another(library, tmp_path):
    url, home = "https://git.example.org/acme/frames", tmp_path / "other store"
    collect([], upstreams=[f"{url}={library.path}"], home=home)
    files = {f"vendor/whole/{path}": text for path, text in library.release.items()}
    files |= {f"vendor/part/lib/{name}.c": f"int {name};" for name in ("beta", "gamma", "delta")}
    files["vendor/part/package.json"] = f'{{"name": "frames", "version": "1.0.0", "repository": "{url}"}}'
    findings = scan(write_files(library.tree, files), home=home).findings
    missing = {finding.root for finding in findings if finding.status == "missing"}
    assert (missing, "vendor/part" in {finding.root for finding in findings}) == ({"vendor/whole"}, True)


LICENCE = "".join(f"{n}. You may use the work under condition {n * 7}; see clause {n}.\n" for n in range(40))


@pytest.mark.parametrize("theirs", ["lib/jetty-9.4.LICENSE.txt", "res/users.xml", "res/INSTALL_TERMS"])
@pytest.mark.parametrize("own", ["vendor/six.LICENSE", "legal/Apache-2.0.txt"])
def test_the_same_licence_is_no_copy(tmp_path, theirs, own):
    upstream = Upstream(tmp_path, {"lib/frame.c": BUGGY, theirs: LICENCE})
    collect([upstream.commit("Update", {theirs: LICENCE + "And more.\n"})], upstreams=[str(upstream.path)])
    assert found(scan(write_files(upstream.tree, {own: LICENCE}))) == {}


def test_another_grammars_parser_is_no_copy(tmp_path):
    def parser(grammar):
        return "/* A Bison parser, made by GNU Bison 3.8.  */\n" + source("yyskeleton") + source(grammar)[:3000]

    upstream = Upstream(tmp_path, {"lib/frame.c": BUGGY, "src/parser.c": parser("query")})
    mended = edit(parser("query"), "query * 7 +", "times(query, 7) +")
    commit = upstream.commit("Check the product", {"src/parser.c": mended})
    collect([commit], upstreams=[str(upstream.path)])
    assert found(scan(write_files(upstream.tree, {"config/parser.c": parser("setting")}))) == {}
    report = scan(write_files(upstream.tree, {"deps/q/grammar.c": parser("query")}))
    assert found(report) == {(commit[-4:], "deps/q"): "missing"}


def test_a_library_that_upstream_has_copied_too_is_only_a_fragment_of_it(tmp_path):
    own = {f"core/{name}.c": source(name) for name in (f"own{n}" for n in range(40))}
    library = {f"core/regex/{name}.c": source(name) for name in (f"regex{n}" for n in range(12))}
    upstream = Upstream(tmp_path, own | library)
    for number, name in enumerate(["regex/regex0", "own0", "own1"], 1001):
        path, name = f"core/{name}.c", name.rpartition("/")[2]
        upstream.commit(f"Fix CVE-2099-{number}", {path: edit(source(name), f"{name} * 7 +", f"times({name}, 7) +")})
    collect([], upstreams=[str(upstream.path)])
    report = scan(write_files(upstream.tree, {path.replace("core/", "deps/"): library[path] for path in library}))
    assert (found(report), [copy.is_fragment for copy in report.scan.copies]) == ({("1001", "deps"): "missing"}, [True])


def test_a_small_namesake_with_one_common_line_is_no_second_copy(tmp_path):
    line = "extern int frames_are_ready(void);\n"
    files = {"bn/internal.h": line + source("bn"), "md5/md5.c": source("md5")}
    upstream = Upstream(tmp_path, files)
    commit = upstream.commit("Check", {"bn/internal.h": edit(files["bn/internal.h"], "bn * 7 +", "times(bn, 7) +")})
    tree = write_files(upstream.tree, files | {"md5/internal.h": line + "void md5_block(char *state);\n"})
    assert found(scan(tree, [commit], upstreams=[str(upstream.path)])) == {(commit[-4:], "."): "missing"}
