"""Fills the current folder with the input of one part of `cases.py`.

python bench/inputs.py PART TIMES
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from example import build_script_upstream, build_tree, build_upstream, git, write_records, write_suites, write_task
from lists import write_packages, write_trackers
from scale import write_store, write_tree

from upfix.api.collect import collect
from upfix.api.scan import scan
from upfix.releases import PackageQuery
from upfix.store.database import open_store
from upfix.store.listings import put_listings

HERE = Path.cwd()
URL = "https://example.org/bench/upstream"
PLANTED = Path(__file__).resolve().parents[1] / "tests" / "planted.py"


def fix_commits(upstream: Path) -> list[str]:
    return git(upstream, "rev-list", "--reverse", "v1.0..").split()


def vendored(fixes: int, megabytes: int) -> None:
    """A tree, a store that has collected its upstream, one that has also scanned it, and the fixes as patch files."""
    tree = build_tree(HERE / "tree", build_upstream(HERE, fixes), megabytes)
    collect(upstreams=["upstream"], home=HERE / "unscanned")
    scan(tree, home=shutil.copytree(HERE / "unscanned", HERE / "store"))
    git(HERE / "upstream", "format-patch", "-q", "v1.0", "-o", HERE / "patches")


def for_scan(times: int) -> None:
    vendored(6 * times, 10 * times)


def for_forms(times: int) -> None:
    vendored(6 * times, 10 * times)
    shutil.make_archive(str(HERE / "packed" / "tree"), "gztar", HERE / "tree")
    shutil.make_archive(str(HERE / "nested" / "app"), "zip", HERE / "packed")
    git(HERE, "init", "-q", "pinned")
    Path("pinned/upstream").mkdir()
    Path("pinned/.gitmodules").write_text(f'[submodule "upstream"]\npath = upstream\nurl = {URL}\n')
    first = git(HERE / "upstream", "rev-parse", "v1.0").strip()
    git(HERE / "pinned", "update-index", "--add", "--cacheinfo", f"160000,{first},upstream")
    Path("built").mkdir()
    Path("built/app.min.js").write_text("".join(build_script_upstream(HERE / "scripts", 3 * times).split("\n")))
    collect(upstreams=["scripts"], home=HERE / "store")
    scan(HERE / "built", home=HERE / "store")


def for_upstreams(times: int) -> None:
    write_store(HERE / "unscanned", 50 * times)
    write_tree(HERE / "tree", 1000)
    scan(HERE / "tree/lib0", home=shutil.copytree(HERE / "unscanned", HERE / "store"))


def for_inventory(times: int) -> None:
    """The store has OSV's answers, as after a scan online."""
    vendored(6, 0)
    names = [f"package{number}" for number in range(100 * times)]
    for name in names:
        (folder := HERE / "tree" / "node_modules" / name).mkdir(parents=True)
        (folder / "package.json").write_text(json.dumps({"name": name, "version": "1.0.0", "repository": f"a/{name}"}))
        (folder / "index.js").write_text(f"exports.name = '{name}';\n")
    with open_store(HERE / "store") as store:
        put_listings(store, {PackageQuery("npm", name, "1.0.0"): () for name in names})
    write_packages(HERE, names)


def for_mirror(times: int) -> None:
    for number in range(3 * times):
        release, url = build_upstream(HERE / "clones" / str(number), 3, 3 * number), f"{URL}{number}.git"
        git(release.with_name("upstream"), "remote", "add", "origin", url)
        copy = Path(shutil.copytree(release, HERE / "tree" / "vendor" / f"library{number}"))
        (copy / "README.chromium").write_text(f"Name: library{number}\nURL: {url}\nVersion: 1.0\n")


def for_fix(times: int) -> None:
    vendored(6 * times, 0)
    git(HERE / "upstream", "tag", "v1.1")
    scan(HERE / "tree", upstreams=["upstream"], home=HERE / "store")
    git(tree := HERE / "tree", "init", "-q")
    git(tree, "config", "user.name", "Test")
    git(tree, "config", "user.email", "test@example.org")
    git(tree, "add", ".")
    git(tree, "commit", "-qm", "Vendor release 1.0")
    git(tree, "fetch", "-q", "--tags", HERE / "upstream", "HEAD:upstream")


def for_chains(times: int) -> None:
    """Each of the later fixes changes a loop that an ordinary commit wrote."""
    build_tree(HERE / "tree", build_upstream(HERE, 6 * times), 0)
    for number in range(2 * times):
        path, call = HERE / "upstream" / f"part{number}.c", f"copy_part{number}_1(context, size);"
        path.write_text(path.read_text().replace(call, f"while (size--)\n        context->out[size] = {number};"))
        git(HERE / "upstream", "commit", "-qam", "Fill the output in place")
        path.write_text(path.read_text().replace("while (size--)", "while (size-- && size < context->room)"))
        git(HERE / "upstream", "commit", "-qam", f"Bound the loop (CVE-2099-{3000 + number})")
    collect(upstreams=["upstream"], home=HERE / "store")
    scan(HERE / "tree", home=HERE / "store")


def for_collect(times: int) -> None:
    build_upstream(HERE, 20 * times)
    commits = fix_commits(HERE / "upstream")
    Path("list.csv").write_text("id,link\n" + "".join(f"B-{n},{URL}/commit/{c}\n" for n, c in enumerate(commits)))
    git(HERE / "upstream", "format-patch", "-q", "--zero-commit", "v1.0", "-o", HERE / "patches")
    relations = [
        {"type": "separation", "subject": None, "objects": commits[n : n + 2]} for n in range(0, 20 * times, 2)
    ]
    labels = ({"id": "B", "repo": "upstream", "commits": r["objects"], "relations": [r]} for r in relations)
    Path("labels.jsonl").write_text("".join(json.dumps(label) + "\n" for label in labels))
    collect(upstreams=["upstream"], home=HERE / "store")


def for_feed(times: int) -> None:
    collect([write_records(HERE / "feed", 2000 * times)], home=HERE / "store")
    write_trackers(HERE, 2000 * times)


def for_store(times: int) -> None:
    """Many upstreams, and a tree that vendors the first."""
    releases = [build_upstream(HERE / f"project{number}", 12, 12 * number) for number in range(5 * times)]
    collect(upstreams=[str(release.with_name("upstream")) for release in releases], home=HERE / "store")
    scan(build_tree(HERE / "tree", releases[0], 0), home=HERE / "store")
    for name, commit in zip(("own", "other"), fix_commits(HERE / "project0" / "upstream"), strict=False):
        Path(name).write_text(commit)


def for_explain(times: int) -> None:
    vendored(12 * times, 0)


def for_repair(times: int) -> None:
    """`hopeless` has no repair, and `tasks/flipped` has one wrong operator, in the first of its functions."""
    write_task(HERE / "hopeless", 2 * times)
    write_suites(HERE, 2 * times)
    tree = Path(shutil.copytree(HERE / "hopeless", HERE / "tasks" / "flipped" / "tree"))
    subprocess.run(["gcc", tree / "a.c", "-o", "sound"], check=True)
    for case in (tree / "cases").rename(tree.with_name("cases")).glob("*.in"):
        case.with_suffix(".out").write_bytes(subprocess.check_output("./sound", input=case.read_bytes()))
    (tree / "a.c").write_text((tree / "a.c").read_text().replace("return a - b", "return a + b", 1))
    tree.with_name("task.json").write_text(json.dumps({"build": "gcc a.c -o a"}))


def for_vqr(times: int) -> None:
    for seed, (name, count) in enumerate((("train", 40), ("test", 4))):
        Path(f"{name}.jsonl").write_bytes(
            subprocess.check_output([sys.executable, PLANTED, str(count * times), str(seed)])
        )


def for_naturalness(times: int) -> None:
    for_vqr(times)
    for name in ("train", "test"):
        Path(name).mkdir()
        for number, line in enumerate(Path(f"{name}.jsonl").read_text().splitlines()):
            Path(name, f"{number}.c").write_text(json.loads(line)["after"])


def for_start(_: int) -> None:
    pass


if __name__ == "__main__":
    globals()[f"for_{sys.argv[1]}"](int(sys.argv[2]))
    for cache in HERE.glob("*/cache.sqlite"):  # or a scan would only recall its result
        cache.unlink()
