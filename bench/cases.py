"""What `everything.py` times, by part.

A case runs in the folder that `inputs.py` filled for its part. `out` is empty then, and the store is a fresh copy.
"""

import shlex
from dataclasses import dataclass

from example import SUITES
from peers import PYDRILLER


@dataclass(frozen=True)
class Case:
    name: str
    command: str = ""
    """A line of shell."""
    call: str = ""
    """The same job as a Python expression."""
    peers: tuple["Case", ...] = ()
    page: str = ""
    """In place of a command: a path to ask `upfix serve` for, and any options of that."""
    status: int = 0
    store: str = "store"
    """The folder that the store is copied from. With none, it is empty."""
    before: str = ""
    """A line of shell that prepares each run."""
    setup: str = ""
    """Python that prepares the call."""
    needs: str = ""
    """A line of shell that fails where a peer is not installed."""


@dataclass(frozen=True)
class Part:
    sizes: str
    cases: tuple[Case, ...]
    times: tuple[int, ...] = (1, 10)
    with_endpoint: bool = False


def _peer(name: str, command: str) -> Case:
    return Case(name, command, before=_COPY_TREE * ("out/tree" in command), needs=f"command -v {name.split()[0]}")


def _fix(options: str, arguments: str, status: int, *peers: Case) -> Case:
    command, call = f"upfix fix out/tree {options}", f"upfix.api.fix.fix('out/tree', {arguments})"
    return Case(f"fix {options.split(' ')[0]}", command, call, peers, status=status, before=_COPY_TREE)


def _by_hand(options: str, call: str, status: int = 0) -> Case:
    command, before = f"upfix fix out/tree {options}", f"{_FORK_TREE}; {_STOP}; {_RESOLVE}"
    return Case(f"fix {options}", command, f"upfix.api.resume.{call}", status=status, before=before)


def _collect(name: str, source: str, *upstreams: str) -> Case:
    options = "".join(f" --upstream {upstream} --listed-only" for upstream in upstreams)
    call = f"upfix.api.collect.collect([{source!r}], upstreams={upstreams!r}, listed_only={bool(upstreams)})"
    return Case(f"collect {name}", f"upfix collect {source}{options}", call, store="")


def _export(form: str, level: str | None = None, split: str | None = None) -> Case:
    options = f"--format {form}" + f" --level {level}" * bool(level) + f" --split {split}" * bool(split)
    call = f"upfix.api.export.export(Path('out/set'), format={form!r}, level={level!r}, split={split!r})"
    return Case(f"export {form} {level or split or ''}", f"upfix export {options} -o out/set", call)


def _correct(options: str, call: str, before: str = "") -> Case:
    command, setup = f"upfix correct {_ID} {options}", "own, other = (Path(n).read_text() for n in ('own', 'other'))"
    return Case(f"correct {options.split()[0]}", command, f"upfix.api.corrections.{call}", before=before, setup=setup)


_ID = "CVE-2099-1000"
_COPY_TREE = "cp -a tree out"
_ADD_PATCH = f"upfix correct {_ID} --add $(cat other)"
_SCAN = "upfix.api.scan.scan('tree')"
_CLONE = "https://example.org/bench/upstream=upstream"
_BUILD = "gcc a.c -o a"

_TAR = _peer("tar | gzip -1", "tar -c tree | gzip -1")
_UNTAR = _peer("tar -x", "tar -xf packed/tree.tar.gz -C out")
_DRY_RUN = _peer("patch --dry-run", "for p in patches/*; do patch -l -p1 -d tree/vendor --dry-run <$p || exit; done")
_PATCH = _peer("patch", "for p in patches/*; do patch -l -p1 -d out/tree/vendor <$p || exit; done")
_WIGGLE = _peer(  # status 1 is a conflict, which the copy's indentation causes
    "wiggle",
    "cd out/tree/vendor; for p in ../../../patches/*; do wiggle -rp $p; [ $? -le 1 ] && rm *.porig || exit; done",
)
_PICK = _peer("git cherry-pick", "git -C out/tree cherry-pick -Xsubtree=vendor -Xignore-all-space v1.0..upstream")
_PYDRILLER = Case(
    "PyDriller",
    f'"$PEER_PYTHON" -c {shlex.quote(PYDRILLER)} upstream $(git -C upstream rev-list v1.0..)',
    needs='"$PEER_PYTHON" -c "import pydriller"',
)
_GCC_LOOP = Case("a gcc loop", call=f"peers.build_loop(Path('hopeless'), Path('out/work'), {_BUILD!r}) / 1000")

_START = (
    Case("--help", "upfix --help"),
    Case("demo", "upfix demo"),
    Case("demo: its example", call="upfix.api.demo.build_example(Path('out/example'))"),
)
_SCANNING = (
    Case("scan, the first", "upfix scan tree", _SCAN, status=1, store="unscanned"),
    Case("scan", "upfix scan tree", _SCAN, (_TAR, _DRY_RUN), status=1),
    *(Case(f"scan, as {form}", f"upfix scan tree --format {form}", status=1) for form in ("json", "sarif", "openvex")),
    Case("scan --explain", "upfix scan tree --explain", "upfix.api.scan.scan('tree', explain=True)", status=1),
    Case("scan, as html", "upfix scan tree --format html", status=1),
)
_FORMS = (
    Case("scan of a tar.gz", "upfix scan packed", "upfix.api.scan.scan('packed')", (_UNTAR,), status=1),
    Case("scan of a minified script", "upfix scan built", "upfix.api.scan.scan('built')", status=1),
    Case("scan of nested archives", "upfix scan nested", "upfix.api.scan.scan('nested')", status=1),
    Case("scan of a submodule", "upfix scan pinned", "upfix.api.scan.scan('pinned')", status=1),
    Case("identify in nested archives", "upfix identify nested", "upfix.api.identify.identify('nested')"),
)
_PART = "out/tree/vendor/part0.c"
_TAKE_LOCK = "-e '/^.copy_part0_7(/a unlock(context);' -e '/^int part0_7(/{n;a lock(context);' -e '}'"
_FORK_TREE = f"{_COPY_TREE}; sed -i {_TAKE_LOCK} {_PART}"
_STOP = "upfix fix out/tree --conflicts --write"
_RESOLVE = f"sed -i '/^[<|>=]\\{{7\\}}/d; s/return -1;/{{ unlock(context); return -1; }}/' {_PART}"
_RESOLVER = _RESOLVE.replace(_PART, "$MERGED")
_UPSTREAMS = (
    Case("scan, with fixes to index", "upfix scan tree", _SCAN, status=1, store="unscanned"),
    Case("scan of a new tree", "upfix scan tree", _SCAN, status=1),
    Case("the same again", "upfix scan tree", _SCAN, status=1, before="upfix scan tree || true"),
)
_INVENTORY = (
    Case("identify", "upfix identify tree", "upfix.api.identify.identify('tree')"),
    Case("scan", "upfix scan tree", _SCAN, status=1),
    Case("scan, as cyclonedx", "upfix scan tree --format cyclonedx", status=1),
    Case(
        "identify --catalogue",
        "upfix identify tree --catalogue own.toml",
        "upfix.api.identify.identify('tree', catalogues=['own.toml'])",
    ),
    *(
        Case(f"identify {name}", f"upfix identify {name}", f"upfix.api.identify.identify({name!r})")
        for name in ("wheels", "jars", "sbom")
    ),
)
_MIRRORING = Case(
    "scan --mirror",
    "upfix scan tree --mirror clones",
    "upfix.api.scan.scan('tree', mirror='clones')",
    status=1,
    store="",
)
_FIXING = (
    _fix("", "", 1),
    _fix("--no-compilers", "compilers=False", 1),
    _fix("--write", "write=True", 0, _PATCH, _WIGGLE),
    _fix("--commit", "commit=True", 0, _PICK),
    _fix("--series out/series", "series=Path('out/series')", 1),
    _fix("--check true", "check='true'", 1),
    _fix("--upgrade --write", "upgrade=True, write=True", 0),
    Case("fix by hand: the stop", _STOP, status=1, before=_FORK_TREE),
    _by_hand("--continue", "continue_fix('out/tree')"),
    _by_hand("--continue --accept", "continue_fix('out/tree', accept=True)"),
    _by_hand("--skip", "skip_fix('out/tree')", status=1),
    _by_hand("--abort", "abort_fix('out/tree')"),
    Case(
        "fix --resolver",
        f"upfix fix out/tree --write --resolver {shlex.quote(_RESOLVER)}",
        f"upfix.api.fix.fix('out/tree', write=True, resolver={_RESOLVER!r})",
        before=_FORK_TREE,
    ),
    Case("fix, each one separately", call="upfix.api.fix.fix('tree', separately=True)"),
)
_CHAINS = (
    Case("fix, with prerequisites", "upfix fix tree", "upfix.api.fix.fix('tree')", status=1),
    _fix("--all-prerequisites", "all_prerequisites=True", 1),
)
_COLLECTING = (
    Case(
        "collect --upstream",
        "upfix collect --upstream upstream",
        "upfix.api.collect.collect(upstreams=['upstream'])",
        store="",
    ),
    Case("the same again", "upfix collect --upstream upstream", "upfix.api.collect.collect(upstreams=['upstream'])"),
    Case(
        "collect --listed-only",
        f"upfix collect list.csv --upstream {_CLONE} --listed-only",
        f"upfix.api.collect.collect(['list.csv'], upstreams=[{_CLONE!r}], listed_only=True)",
        (_PYDRILLER,),
        store="",
    ),
    _collect("a patch folder", "patches", _CLONE),
    Case(
        "eval relations",
        "upfix eval relations labels.jsonl --clones .",
        "upfix.api.relate.evaluate_relations(Path('labels.jsonl'), Path())",
    ),
)
_FEED = (
    Case("collect FOLDER", "upfix collect feed", "upfix.api.collect.collect(['feed'])", store=""),
    Case("the same again", "upfix collect feed", "upfix.api.collect.collect(['feed'])"),
    _collect("Debian's tracker", "debian/list"),
    _collect("Ubuntu's tracker", "ubuntu"),
    _collect("a spreadsheet", "list.xlsx"),
    Case(
        "serve: a search",
        page="search?q=heap+overflow",
        call="upfix.api.search.search(upfix.api.search.Search('heap overflow'))",
    ),
)
_STORE = (
    Case("scan of a small tree", "upfix scan tree", _SCAN, status=1),
    Case("show", f"upfix show {_ID}", f"upfix.api.show.show({_ID!r})"),
    _correct("--add $(cat other)", f"add_patches({_ID!r}, [other])"),
    _correct("--confirm $(cat own)", f"confirm_patches({_ID!r}, [own])"),
    _correct("--drop $(cat other)", f"drop_patches({_ID!r}, [other])", _ADD_PATCH),
    _correct("--role optional $(cat own)", f"set_role({_ID!r}, [own], upfix.model.Role('optional'))"),
    _correct(
        "--relation mirror $(cat own) $(cat other)",
        f"set_relation({_ID!r}, upfix.model.RelationType('mirror'), [own, other])",
        _ADD_PATCH,
    ),
    _correct("--undo $(cat other)", f"undo({_ID!r}, [other])", _ADD_PATCH),
    _correct("--reset", f"reset({_ID!r})", _ADD_PATCH),
    Case("review --accept", f"upfix review {_ID} --accept", f"upfix.api.review.review([{_ID!r}], 'accepted')"),
    Case("review, listing all", "upfix review --format json", "list(upfix.api.review.review_queue())"),
    Case("stats, the first", "upfix stats", "upfix.api.stats.stats()"),
    Case("stats", "upfix stats", "upfix.api.stats.stats()", before="upfix stats"),
    *map(_export, ("reef", "parquet", "pairs", "pack")),
    _export("pairs", split="random"),
    Case(
        "export, all that there is",
        "upfix export --level function --format jsonl --inferred --min-confidence low -o out/set",
    ),
    Case("export, one part", "upfix export --level function --format jsonl --part flaw -o out/set"),
    *(_export("jsonl", level) for level in ("file", "function", "hunk", "statement", "line")),
    Case("export site", "upfix export --format site -o out/site", "upfix.web.export.export_site(Path('out/site'))"),
    *(
        Case(
            f"import {form}",
            f"upfix import set.{form}",
            f"upfix.api.import_.import_files(['set.{form}'])",
            store="",
            before=f"test -e set.{form} || UPFIX_HOME=store upfix export --format {form} -o set.{form}",
        )
        for form in ("pack", "reef")
    ),
    Case("serve: the list", page="fixes"),
    Case("serve: a fix", page=f"fixes/{_ID}"),
    Case("serve: a fix, as JSON", page=f"api/fixes/{_ID}"),
    Case("serve: the dataset", page="dataset"),
    Case("serve: a tree's report", page="scans/1 --tree tree"),
)
_EXPLAINING = (
    Case("explain", "upfix explain", "upfix.api.explain.explain()", setup="import openai"),
    Case(
        "eval explanations",
        "upfix eval explanations --sample 1000",
        "upfix.api.explain.compare_prompts(sample=1000)",
        setup="import openai",
    ),
)
_REPAIRING = (
    Case(
        "repair",
        f"upfix repair out/tree --build {_BUILD!r} --cases tasks/flipped/cases --write",
        f"upfix.api.repair.repair(Path('out/tree'), build={_BUILD!r}, cases=Path('tasks/flipped/cases'), write=True)",
        before="cp -a tasks/flipped/tree out",
    ),
    Case(
        "repair --sandbox none",
        f"upfix repair tasks/flipped/tree --build {_BUILD!r} --cases tasks/flipped/cases --sandbox none",
        status=1,
    ),
    Case("eval repair", "upfix eval repair tasks", "upfix.api.repair_tasks.evaluate_repair(Path('tasks'))"),
    Case(
        "repair: 1,000 variants",
        call=f"upfix.api.repair.repair(Path('hopeless'), build={_BUILD!r}, cases=Path('hopeless/cases'), budget=4, "
        "jobs=1).variants / 1000",
        peers=(_GCC_LOOP,),
    ),
    *(
        Case(
            f"repair: 100 variants, {name}",
            call=f"upfix.api.repair.repair(Path({name!r}), build={build!r}, test={test!r}, budget=15, jobs=1)"
            ".variants / 100",
            peers=(Case("a loop", call=f"peers.suite_loop(Path({name!r}), Path('out/work')) / 100"),),
        )
        for name, (build, test, _) in SUITES.items()
    ),
)
_VQR = (
    Case(
        "train vqr, an epoch",
        "upfix train vqr train.jsonl --out model --epochs 1 --locator-epochs 1",
        "upfix.api.vqr.train_vqr(Path('train.jsonl'), Path('model'), epochs=1, locator_epochs=1)",
        before="rm -rf model",
        setup="import upfix.learn.vqr.training",
    ),
    Case(
        "eval vqr",
        "upfix eval vqr test.jsonl --model model",
        "upfix.api.vqr.evaluate_vqr(Path('test.jsonl'), [Path('model')])",
        setup="import upfix.learn.vqr.evaluation",
    ),
)
_NATURALNESS = (
    Case(
        "train naturalness, an epoch",
        "upfix train naturalness train --out model --epochs 1",
        "upfix.api.naturalness.train_naturalness(Path('train'), Path('model'), epochs=1)",
        before="rm -rf model",
        setup="import upfix.learn.naturalness.model",
    ),
    Case(
        "eval naturalness",
        "upfix eval naturalness test --model model",
        "upfix.api.naturalness.evaluate_naturalness(Path('test'), Path('model'))",
        setup="import upfix.learn.naturalness.measures",
    ),
)

PARTS = {
    "start": Part("one size", _START, times=(1,)),
    "scan": Part("6 fixes and a tree of 10 MB", _SCANNING),
    "forms": Part("6 fixes and an archive of 10 MB; 3 fixes and a script of 60 kB", _FORMS),
    "upstreams": Part("300 fixes of 50 upstreams; the tree has 1,000 files at both sizes", _UPSTREAMS),
    "inventory": Part("6 fixes, and 100 packages with no advisory", _INVENTORY),
    "mirror": Part("3 copies with 3 fixes each, nothing named, and an empty store", (_MIRRORING,)),
    "fix": Part("6 fixes", _FIXING),
    "chains": Part("8 fixes, of which 2 have a prerequisite", _CHAINS),
    "collect": Part("20 fixes of one upstream", _COLLECTING),
    "feed": Part("2,000 advisories", _FEED),
    "store": Part("60 fixes of 5 upstreams", _STORE),
    "explain": Part("12 fixes, with an endpoint that answers at once", _EXPLAINING, with_endpoint=True),
    "repair": Part("a program of 2 functions", _REPAIRING),
    "vqr": Part("40 pairs to train on and 4 to test", _VQR),
    "naturalness": Part("40 programs to train on and 4 to test", _NATURALNESS),
}
