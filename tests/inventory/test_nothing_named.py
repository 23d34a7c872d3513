"""`scan` and `fix` with nothing named."""

import json
import threading
from dataclasses import replace

import pytest
from collect_support import Upstream, osv, save, serving, source
from forge import Forge, package, script, url
from packing import zipped
from support import Repo, upfix, upfix_json, write_files

from upfix.api.collect import collect
from upfix.api.fix import fix
from upfix.api.scan import scan
from upfix.errors import InputError
from upfix.report.cyclonedx import cyclonedx
from upfix.report.openvex import openvex
from upfix.results import Backport, Upgrade

A, B = "CVE-2030-1001", "CVE-2030-1002"


@pytest.fixture
def forge(tmp_path, monkeypatch):
    """Online, with OSV and every upstream at one loopback server."""
    forge = Forge(tmp_path)
    with serving(forge.answer) as (address, _):
        forge.mirror = address
        monkeypatch.setenv("UPFIX_OSV_API", f"{address}/osv")
        monkeypatch.setenv("UPFIX_MIRROR", address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("UPFIX_OFFLINE")
        yield forge


def checks(report):
    return {copy.path: copy.checked for copy in report.scan.copies}


def verdicts(report):
    return {(finding.id, finding.root): (finding.status, finding.basis) for finding in report.findings}


def test_a_tree_goes_from_scan_to_fixed_and_only_upstreams_with_advisories_are_cloned(forge, monkeypatch):
    forge.library("alpha", A)
    tree = forge.plant(package("alpha", at="vendor/alpha"), package("quiet", at="vendor/quiet"))
    monkeypatch.delenv("UPFIX_MIRROR")
    first = upfix("scan", tree, "--mirror", forge.mirror, status=1)
    assert [line.split() for line in first.stdout.splitlines()[:3]] == [
        ["Copy", "Project", "Release", "Lacks", "Update", "to"],
        ["vendor/alpha", "alpha", "v1.0.0", "1", "missing", "v1.0.1"],
        ["vendor/quiet", "quiet", "1.0.0", "no", "advisory"],
    ]
    assert first.stderr.endswith(f"Next: upfix fix {tree} --mirror {forge.mirror}\n")
    assert forge.fetched == {"alpha"}

    alpha, _ = upfix_json("fix", tree, "--mirror", forge.mirror, "--write", status=0)["copies"]
    assert (tree / "vendor/alpha/index.js").read_text() == script("alpha", fixed=True)
    assert (alpha["purl"], alpha["lacks"], alpha["upgrade"]) == ("pkg:npm/alpha@1.0.0", [], None)
    assert scan(tree, offline=True).clean


def test_upstreams_are_cloned_at_the_same_time_with_progress(forge):
    forge.library("alpha", A)
    forge.library("beta", B)
    forge.meeting, told = threading.Barrier(2, timeout=60), []
    tree = forge.plant(package("alpha", at="vendor/alpha"), package("beta", at="vendor/beta"))
    report = scan(tree, progress=lambda *step: told.append(step))
    assert verdicts(report) == {(A, "vendor/alpha"): ("missing", "code"), (B, "vendor/beta"): ("missing", "code")}
    assert [done for task, done, total in told if task.startswith("Fetching") and total == 2] == [0, 1, 2]


def test_installed_packages_are_cloned_only_where_their_release_is_affected(forge):
    forge.library("alpha", A)
    forge.library("beta", B)
    others = (package(f"p{number}", at=f"node_modules/p{number}") for number in range(150))
    current = package("beta", "1.0.1", at="node_modules/beta", fixed=True)
    report = scan(forge.plant(package("alpha", at="node_modules/alpha"), current, *others))
    assert forge.fetched == {"alpha"}
    assert (list(verdicts(report)), report.unread) == ([(A, "node_modules/alpha")], [])
    assert list(checks(report).values()) == ["content"] + ["no_advisory"] * 151
    assert "151 copies with nothing to do" in upfix("scan", forge.tree, "--offline", status=1).stdout


def test_the_content_of_a_vendored_copy_outweighs_its_manifest(forge):
    forge.library("alpha", A)
    report = scan(forge.plant(package("alpha", "1.0.1", at="vendor/alpha")))
    assert [finding.status for finding in report.to_do] == ["missing"]
    assert forge.fetched == {"alpha"}
    forge.plant(package("alpha", "3.0.0", at="vendor/alpha"))
    assert "v1.0.0, declared as 3.0.0" in upfix("scan", forge.tree, "--offline", status=1).stdout


@pytest.mark.parametrize(
    ("folder", "version", "status", "checked"),
    [
        ("vendor", "1.0.0", "missing", "no"),
        ("vendor", "1.0.1", "unknown", "no"),
        ("node_modules", "1.0.0", "missing", "declared_release"),
    ],
)
def test_a_copy_whose_code_is_not_matched_is_never_absent(forge, folder, version, status, checked):
    forge.library("alpha", A)
    root = f"{folder}/alpha"
    tree = forge.plant(package("alpha", version, at=root), {f"{root}/index.js": "module.exports = load(7);\n"})
    for report in (scan(tree), scan(tree, [A], offline=True)):
        assert (verdicts(report), checks(report)) == ({(A, root): (status, "release")}, {root: checked})
    assert report.scan.copies[0].upgrade == (Upgrade("1.0.1") if status == "missing" else None)
    assert not fix(tree).port.edits
    forge.plant({"upfix.toml": f'[[unread]]\npath = "{root}"\nreason = "Rewritten."\n'})
    assert scan(tree, offline=True).clean == (status == "unknown")


def test_an_upstream_that_cannot_be_cloned_stops_no_other_and_is_judged_by_its_release(forge):
    forge.library("alpha", A)
    forge.advise("gone", B)
    report = scan(forge.plant(package("alpha", at="vendor/alpha"), package("gone", at="vendor/gone")))
    assert verdicts(report) == {(A, "vendor/alpha"): ("missing", "code"), (B, "vendor/gone"): ("missing", "release")}
    (unread,) = report.unread
    assert (unread.path, unread.upstream, "cannot fetch" in unread.reason) == ("vendor/gone", url("gone"), True)


def test_an_advisory_of_the_package_counts_although_the_manifest_points_elsewhere(forge):
    forge.library("alpha", A)
    forge.advise("renamed", B)
    report = scan(
        forge.plant(
            package("alpha", at="vendor/a", fixed=True),
            {
                "vendor/a/package.json": json.dumps(
                    {"name": "renamed", "version": "1.0.0", "repository": url("alpha") + ".git"}
                )
            },
        )
    )
    assert verdicts(report) == {(A, "vendor/a"): ("fixed", "code"), (B, "vendor/a"): ("missing", "release")}


def test_a_feed_that_fails_is_no_all_clear(forge):
    forge.library("alpha", A)
    tree = forge.plant(package("alpha", "1.0.1", at="vendor/alpha", fixed=True))
    forge.osv_is_down = True
    with pytest.raises(InputError, match=r"nothing to scan against.*answered 400"):
        scan(tree)
    forge.osv_is_down = False
    assert scan(tree).clean
    forge.osv_is_down = True
    assert [file.path for file in scan(tree).unread] == ["vendor/alpha"]
    assert scan(tree, offline=True).clean


def test_offline_it_names_the_copies_and_the_command_that_would_check_them(forge):
    forge.library("alpha", A)
    tree = forge.plant(package("alpha", "1.0.1", at="vendor/alpha", fixed=True))
    assert f"holds {url('alpha')}: run this command online" in upfix("scan", tree, "--offline", status=2).stderr
    (empty := tree.parent / "no clones").mkdir()
    assert (
        f"mirror has no clone of {url('alpha')}" in upfix("scan", tree, "--offline", "--mirror", empty, status=2).stderr
    )
    scan(tree)
    forge.plant(package("quiet", at="vendor/quiet"))
    said = upfix("scan", tree, env={"UPFIX_OFFLINE": "1"}, status=1).stderr
    assert f"Not checked: vendor/quiet: is a copy of {url('quiet')}" in said
    assert f"run online: env -u UPFIX_OFFLINE upfix scan {tree}\n" in said
    assert scan(tree).clean and scan(tree, offline=True).clean


def test_with_ids_or_upstreams_the_other_copies_are_only_counted(forge):
    forge.library("alpha", A)
    forge.library("beta", B)
    copies = package("alpha", "1.0.1", at="vendor/alpha", fixed=True), package("beta", at="vendor/beta")
    tree = forge.plant(*copies, {"vendor/odd/odd.c": "int odd;\n"})
    for report in (scan(tree, upstreams=[url("alpha")]), scan(tree, [A])):
        assert (report.clean, list(checks(report))) == (True, ["vendor/alpha"])
        assert report.scan.other_copies == ("vendor/beta",)
    assert (forge.fetched, "beta" in json.dumps(forge.queries)) == ({"alpha"}, False)


def test_a_folder_of_unknown_origin_counts_until_it_is_excused(forge):
    forge.library("alpha", A)
    odd = {"vendor/odd/odd.c": "int odd;\n", "tests/vendor/mock/mock.c": "int mock;\n"}
    tree = forge.plant(package("alpha", "1.0.1", at="vendor/alpha", fixed=True), odd)
    report = scan(tree)
    assert checks(report) == {"tests/vendor/mock": "skipped", "vendor/alpha": "content", "vendor/odd": "no"}
    assert [file.path for file in report.unread] == ["vendor/odd"]
    assert [statement["status"] for statement in openvex(report)["statements"]] == ["fixed"]
    forge.plant({"upfix.toml": '[[unread]]\npath = "vendor/odd"\nreason = "Our own."\n'})
    assert scan(tree).clean


def test_content_names_a_folder_that_declares_nothing(forge):
    forge.library("alpha", A)
    tree = forge.plant({"vendor/x/index.js": script("alpha", fixed=True)})
    scan(tree, upstreams=[url("alpha")])
    report = scan(tree)
    assert (report.clean, [(copy.path, copy.name) for copy in report.scan.copies]) == (True, [("vendor/x", "alpha")])


@pytest.mark.parametrize("offline", [True, False])
def test_the_users_own_project_does_not_fail_for_being_unknown(forge, offline):
    forge.library("alpha", A)
    forge.advise("app", B)  # a stranger's package of the same name
    scan(tree := forge.plant(package("alpha", "1.0.1", at="vendor/alpha", fixed=True)))
    report = scan(forge.plant(package("app"), {"index.js": "start();\n"}), offline=offline)
    assert (report.clean, checks(report)["."]) == (True, "skipped" if offline else "no_advisory")
    assert (forge.fetched, tree) == ({"alpha"}, report.tree)


def test_a_fork_is_checked_as_a_copy(forge):
    forge.library("alpha", A)
    assert verdicts(scan(forge.plant(package("alpha")))) == {(A, "."): ("missing", "code")}


def test_a_private_project_and_a_private_host_are_told_to_nobody(forge):
    inside = package("secret", at="vendor/secret", repository="https://git.corp.internal/team/secret.git")
    report = scan(forge.plant(package("app", private=True), inside, package("quiet", at="vendor/quiet")))
    assert {query["package"]["name"] for query in forge.queries} == {"quiet", url("quiet"), url("quiet") + ".git"}
    assert (checks(report), forge.fetched) == (
        {".": "skipped", "vendor/quiet": "no_advisory", "vendor/secret": "no"},
        set(),
    )
    forge.plant({"upfix.toml": '[[unread]]\npath = "https://git.corp.internal/team/secret"\nreason = "Ours."\n'})
    assert scan(forge.tree).clean


def test_a_project_with_a_cpe_is_read_although_the_feed_lists_nothing(forge, tmp_path):
    catalogue = tmp_path / "more.toml"
    catalogue.write_text(
        f'[alpha]\nurl = "{url("alpha")}"\nlanguage = "JavaScript"\n'
        'cpe = "acme:alpha"\ndefines = ["index.js:alphaSplit"]\n'
    )
    tree = forge.plant({"vendor/alpha/index.js": script("alpha")}, package("quiet", at="vendor/quiet"))
    assert checks(scan(tree, catalogues=[catalogue]))["vendor/alpha"] == "no"
    assert checks(scan(tree, catalogues=[catalogue], offline=True))["vendor/alpha"] == "offline"
    forge.library("alpha", A, message=f"Fix {A}")
    forge.records.clear()
    assert verdicts(scan(tree, catalogues=[catalogue])) == {(A, "vendor/alpha"): ("missing", "code")}


def test_a_copy_is_dated_without_the_libraries_beside_it(forge):
    repo = Repo(forge.clones / "forge.example.org/acme/alpha")
    bundled = {f"{name}.js": script(name) for name in ("one", "two", "three")}
    repo.commit("Start", {"alpha/index.js": script("alpha")} | {f"alpha/old/{n}": text for n, text in bundled.items()})
    repo.git("tag", "v0.9.0")
    repo.commit("Unbundle", {"alpha/own.js": script("own")} | {f"alpha/old/{name}": None for name in bundled})
    repo.git("tag", "v1.0.0")
    commit = repo.commit("Refuse a prototype", {"alpha/index.js": script("alpha", fixed=True)})
    own = {"vendor/alpha/index.js": script("alpha"), "vendor/alpha/own.js": script("own")}
    tree = forge.plant(own, {f"vendor/other/{name}": text for name, text in bundled.items()})
    assert [copy.release for copy in scan(tree, [commit], upstreams=[str(repo.path)]).scan.copies] == ["v1.0.0"]


def test_a_declared_part_of_an_upstream_is_confirmed_in_its_own_folder(forge):
    repo = Repo(forge.clones / "forge.example.org/acme/alpha")
    repo.commit("Start", package("alpha") | {"part/lib/small.js": script("small")})
    repo.git("tag", "v1.0.0")
    commit = repo.commit("Refuse a prototype", {"index.js": script("alpha", fixed=True)})
    repo.git("tag", "v1.0.1")
    forge.advise("alpha", A, f"{url('alpha')}/commit/{commit}")
    part = {"vendor/a/package.json": package("alpha")["package.json"], "vendor/a/lib/small.js": script("small")}
    report = scan(forge.plant(part))
    assert (checks(report), report.unread) == ({"vendor/a": "content"}, [])


def test_an_installed_wheel_accounts_for_modules_of_other_names(forge):
    metadata = "Metadata-Version: 2.1\nName: PyQuiet\nVersion: 2.0\n"
    record = "hush/__init__.py,sha256=a,1\nstill.py,sha256=b,1\n../../bin/quiet,,\n"
    files = {"hush/__init__.py": "a = 1\n", "still.py": "b = 1\n"}
    files |= {"PyQuiet-2.0.dist-info/METADATA": metadata, "PyQuiet-2.0.dist-info/RECORD": record}
    report = scan(forge.plant({f"site-packages/{path}": text for path, text in files.items()}))
    assert checks(report) == {"site-packages/hush": "no_advisory", "site-packages/still.py": "no_advisory"}
    assert forge.queries == [{"package": {"ecosystem": "PyPI", "name": "PyQuiet"}, "version": "2.0"}]


def test_a_folder_of_clones_serves_offline(forge):
    forge.library("alpha", A, message=f"Fix {A}")
    tree = forge.plant(package("alpha", at="vendor/alpha"), package("quiet", at="vendor/quiet"))
    report = scan(tree, mirror=forge.clones, offline=True)
    assert checks(report) == {"vendor/alpha": "content", "vendor/quiet": "offline"}
    assert ([finding.id for finding in report.to_do], forge.queries, forge.fetched) == ([A], [], set())


@pytest.mark.parametrize("is_online", [True, False])
def test_a_mirrors_history_alone_clears_no_copy_until_advisories_are_collected(forge, tmp_path, is_online):
    forge.library("alpha", A, message=f"Fix {A}")
    tree = forge.plant(package("alpha", at="vendor/alpha"))
    fix(tree, mirror=forge.clones, offline=True, write=True)
    report = scan(tree, offline=True)
    (unread,) = report.unread
    assert (list(report.to_do), report.clean, unread.path) == ([], False, "vendor/alpha")
    assert "OSV was never asked" in unread.reason
    if is_online:
        scan(tree, mirror=forge.clones)
    else:
        collect([save(tmp_path / "records", osv(A, url("alpha")))], offline=True)
    assert scan(tree, offline=True).clean


def test_a_ported_fix_is_pedigree_and_its_copy_a_subcomponent(forge):
    repo = forge.library("alpha", A)
    repo.git("tag", "-d", "v1.0.1")
    repo.commit("Grow", {"more.js": script("more"), "index.js": script("alpha", fixed=True) + script("extra")})
    repo.git("tag", "v1.0.1")
    tree = forge.plant(package("alpha", at="vendor/alpha"))
    before = cyclonedx(scan(tree))
    assert "pedigree" not in before["components"][0]
    assert before["vulnerabilities"][0]["analysis"]["state"] == "exploitable"

    fix(tree, write=True)
    report = scan(tree)
    assert report.scan.copies[0].backports == (Backport(A, (forge.fixes[A],)),)
    (component,), (vulnerability,) = (cyclonedx(report)[key] for key in ("components", "vulnerabilities"))
    assert (component["purl"], component["version"]) == ("pkg:npm/alpha@1.0.0", "1.0.0")
    assert component["pedigree"] == {
        "ancestors": [{"type": "library", "name": "alpha", "version": "1.0.0", "purl": "pkg:npm/alpha@1.0.0"}],
        "commits": [{"uid": forge.fixes[A]}],
        "patches": [
            {"type": "backport", "resolves": [{"type": "security", "id": A, "description": "Prototype pollution."}]}
        ],
    }
    assert vulnerability["analysis"]["state"] == "resolved_with_pedigree"
    assert vulnerability["affects"] == [{"ref": component["bom-ref"]}]
    (statement,) = openvex(report)["statements"]
    (part,) = statement["products"][0]["subcomponents"]
    assert (statement["status"], part["@id"]) == ("fixed", "pkg:npm/alpha@1.0.0")


def test_a_rating_names_its_version_of_cvss(forge):
    forge.library("alpha", A)
    vector = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:N"
    tree = forge.plant(package("alpha", at="vendor/alpha"))
    report = scan(tree)
    (finding,) = report.findings
    rated = replace(finding, advisory=replace(finding.advisory, cvss=0.0, cvss_vector=vector))
    (vulnerability,) = cyclonedx(replace(report, scan=replace(report.scan, findings=(rated,))))["vulnerabilities"]
    assert [(rating["score"], rating["method"]) for rating in vulnerability["ratings"]] == [(0, "CVSSv31")]


def test_an_affected_statement_names_only_the_copy_that_lacks_the_fix(forge):
    forge.library("alpha", A)
    tree = forge.plant(package("alpha", at="vendor/old"), package("alpha", "1.0.1", at="vendor/new", fixed=True))
    report = scan(tree)
    (statement,) = openvex(report)["statements"]
    parts = [part["@id"] for part in statement["products"][0]["subcomponents"]]
    assert (statement["status"], parts) == ("affected", ["pkg:npm/alpha@1.0.0"])
    assert [copy.backports for copy in report.scan.copies] == [(), ()]


def test_scanners_know_a_copy_as_a_product_unless_the_tree_has_its_own(forge):
    forge.library("alpha", A)
    tree = forge.plant(package("alpha", at="vendor/alpha", fixed=True))
    (statement,) = openvex(scan(tree))["statements"]
    own, copy = statement["products"]
    assert (own["@id"], own["subcomponents"]) == ("pkg:generic/app", [copy])
    forge.plant({"upfix.toml": 'product = "pkg:npm/app@2.0.0"\n'})
    (statement,) = openvex(scan(tree))["statements"]
    assert [product["@id"] for product in statement["products"]] == ["pkg:npm/app@2.0.0"]


@pytest.mark.parametrize("stage", ["guarded_clones", "_collect"])
def test_a_run_that_was_stopped_leaves_no_all_clear_for_an_offline_one(forge, monkeypatch, stage):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    forge.library("alpha", A)
    tree = forge.plant(package("alpha", "1.0.1", at="vendor/alpha", fixed=True), package("quiet", at="vendor/quiet"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(f"upfix.api.leads.{stage}", interrupt)
        scan(tree)
    assert [file.path for file in scan(tree, offline=True).unread] == ["vendor/alpha"]
    assert scan(tree).clean and scan(tree, offline=True).clean


def test_a_package_counts_although_it_has_no_source_and_names_no_repository(forge):
    pom = "<project><groupId>org.acme</groupId><artifactId>core</artifactId><version>2.1</version></project>"
    classes = {"org/acme/A.class": b"\xca\xfe\xba\xbe\0"}
    manifest = {"META-INF/MANIFEST.MF": "Implementation-Version: 2.1\n"}
    tree = forge.plant(
        {
            "lib/core-2.1.jar": zipped(classes | manifest | {"META-INF/maven/org.acme/core/pom.xml": pom}),
            "lib/nameless-2.1.jar": zipped(classes | manifest),
            "build/own.jar": zipped(classes | manifest),
            "pom.xml": pom.replace("core", "app"),
            "target/app.jar": zipped(classes | {"META-INF/maven/org.acme/app/pom.xml": pom.replace("core", "app")}),
            "packed/beta.zip": zipped(package("beta", at="package", repository=None)),
            "node_modules/native/package.json": '{"name": "native", "version": "1.0.0"}',
            "node_modules/native/addon.node": b"\x7fELF\0",
            "site-packages/fast-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: fast\nVersion: 1.0\n",
            "site-packages/fast.so": b"\x7fELF\0",
        }
    )
    forge.advise("native", A)
    report = scan(tree)
    assert {query["package"]["name"] for query in forge.queries} == {"org.acme:core", "beta", "native", "fast"}
    assert verdicts(report) == {(A, "node_modules/native"): ("missing", "release")}
    assert [file.path for file in report.unread] == ["lib/nameless-2.1.jar"]


def test_the_caches_of_build_tools_are_no_copies(forge):
    caches = {f"node_modules/{folder}/a.js": script("own") for folder in (".cache/babel", ".vite/deps")}
    report = scan(forge.plant(caches, package("quiet", at="node_modules/.pnpm/quiet@1.0.0/node_modules/quiet")))
    assert (report.clean, [copy.name for copy in report.scan.copies]) == (True, ["quiet"])


def test_an_archive_that_was_searched_only_in_part_is_not_clean(forge, monkeypatch):
    monkeypatch.setattr("upfix.identify.files._MOST_KEPT", 100)
    packed = zipped({"first.js": script("own"), **package("alpha", at="node_modules/alpha")})
    report = scan(forge.plant({"site.zip": packed}, package("quiet", at="vendor/quiet")))
    assert [file.path for file in report.unread] == ["site.zip"]


def test_an_affected_package_is_not_cleared_because_its_build_hid_the_code(forge):
    repo = Repo(forge.clones / "forge.example.org/acme/alpha")
    repo.commit("Start", package("alpha") | {"src/merge.js": script("merge")})
    repo.git("tag", "v1.0.0")
    patch = repo.commit("Refuse a prototype", {"src/merge.js": script("merge", fixed=True)})
    repo.commit("Release", package("alpha", "1.0.1"))
    repo.git("tag", "v1.0.1")
    forge.advise("alpha", A, f"{url('alpha')}/commit/{patch}")
    tree = forge.plant(package("alpha", at="node_modules/alpha"), {"node_modules/alpha/out.js": "run(table);\n"})
    assert verdicts(scan(tree)) == {(A, "node_modules/alpha"): ("missing", "release")}


@pytest.mark.parametrize(
    ("name", "table"),
    [("Cargo.toml", "[package]\npublish = false"), ("pyproject.toml", '[project]\nclassifiers = ["Private :: Ours"]')],
)
def test_a_project_that_is_never_published_is_told_to_nobody(forge, name, table):
    manifest = f'{table}\nname = "secret"\nrepository = "{url("secret")}"\n'
    assert scan(forge.plant({name: manifest}, package("quiet", at="vendor/quiet"))).clean
    assert "quiet" in str(forge.queries) and "secret" not in str(forge.queries)


def test_a_former_address_that_the_tree_declares_leaves_no_doubt(tmp_path):
    former, upstream = "https://forge.example.org/former/tiny", Upstream(tmp_path / "upstream")
    upstream.git("tag", "v1.0.0")
    commit = upstream.mend("parse")
    upstream.git("tag", "v1.0.1")
    record = osv(A, commit, f"{former}/pull/7")
    upfix("collect", save(tmp_path / "records", record), "--upstream", upstream.argument)
    manifest = json.dumps({"name": "tiny", "version": "1.0.1", "repository": former})
    files = {"vendor/tiny/lib/a.c": source(*upstream.functions), "vendor/tiny/package.json": manifest}
    write_files(tmp_path / "tree", files)
    assert verdicts(scan(tmp_path / "tree")) == {(A, "vendor/tiny"): ("fixed", "code")}


def test_offline_a_mirror_serves_the_tree_itself_once_an_advisory_links_it(tmp_path):
    upstream = Repo(tmp_path / "mirror/acme/alpha")
    upstream.commit("Start", package("alpha"))
    commit = upstream.commit("Refuse a prototype", {"index.js": script("alpha", fixed=True)})
    links = f"{url('alpha')}/commit/{commit}", f"{url('beta')}/commit/{'1' * 40}"
    collect([save(tmp_path / "records", *map(osv, (A, B), links))])
    tree = write_files(upstream.export("HEAD^", tmp_path / "tree"), package("beta", at="vendor/beta"))
    report = scan(tree, mirror=tmp_path / "mirror")
    assert verdicts(report)[A, "."] == ("missing", "code")
    (unread,) = report.unread
    assert unread.path == "vendor/beta" and "no clone of that is at hand" in unread.reason
