"""Times `upfix scan` of a large generated tree against a large generated store, and against a tenth of that store.

    python bench/scale.py FOLDER [--upstreams 5000] [--files 100000]

Each upstream has six fixes, in six files. As in real code, a fifth of all statements are common, some far more than
others, and so are a fifth of the names of files. The tree vendors three of the upstreams.
What FOLDER already has is used again.
"""

import argparse
import random
import subprocess
import sys
from itertools import accumulate
from pathlib import Path

from timing import UPFIX, timed

_FIXES, _VENDORED = 6, 3
_FORMS = (
    *("@->next = make_@(#);", "total_@ += size_@[#];", "if (@ > #) return -#;", "free_@(@, #, NULL);"),
    *("while (*@ != #) @++;", "@.flags |= 1 << #;", "copy_@(&@, (char *) source, sizeof(@) * #);"),
)
_OWN = [f"    {form.replace('#', str(number))}\n" for form in _FORMS for number in range(1000)]
_COMMON = [f"    status = helper_{number}(state);\n" for number in range(20_000)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_COMMON) + 1)))
_CALL, _GUARD = "    copy_packet(packet, size);\n", "    if (size > packet->room)\n        return -1;\n"


def source(name: str, functions: int) -> tuple[str, bytes]:
    """A file's name and content, with twenty statements a function."""
    chance, parts = random.Random(name), []
    for number in range(functions):
        common = chance.choices(_COMMON, cum_weights=_ZIPF, k=4)
        lines = [*chance.choices(_OWN, k=16), *common, _CALL * (number == 0)]
        parts.append(f"int @_{number}(struct packet *packet, size_t size)\n{{\n{''.join(lines)}}}\n\n")
    stem = f"util{int(chance.paretovariate(0.5))}" if chance.random() < 0.2 else name
    return f"{stem}.c", "".join(parts).replace("@", name).encode()


def upstream_file(upstream: int, number: int) -> tuple[str, bytes]:
    name, content = source(f"u{upstream}f{number}", 15)
    return f"part{number}/{name}", content


def write_store(home: Path, upstreams: int) -> None:
    from upfix.history import blob_id
    from upfix.model import Advisory, FileChange, Fix, Patch
    from upfix.store.database import open_store
    from upfix.store.fixes import put_fix

    with open_store(home) as store, store.transaction():
        for upstream, number in (divmod(each, _FIXES) for each in range(upstreams * _FIXES)):
            path, before = upstream_file(upstream, number)
            after = before.replace(_CALL.encode(), (_GUARD + _CALL).encode())
            old, new = blob_id(before), blob_id(after)
            url, change = f"https://example.org/bench/{upstream}", FileChange(path, path, old, new)
            patch = Patch(new, url, (old,), "Test <test@example.org>", "2030-01-01T00:00:00Z", 0, "Fix", (change,))
            fix = Fix(Advisory(f"CVE-2099-{10_000 + upstream * _FIXES + number}"), (patch,))
            put_fix(store, fix, [(old, before), (new, after)])


def write_tree(tree: Path, count: int) -> None:
    for number in range(count):
        name, content = source(f"own{number}", 4)
        path = tree / f"src/{number // 2000}/{number // 20}/{name}"
        _write(path.with_stem(f"own{number}") if path.exists() else path, content)
    for upstream, number in (divmod(each, _FIXES) for each in range(_VENDORED * _FIXES)):
        path, content = upstream_file(upstream, number)
        _write(tree / f"lib{upstream}" / path, content)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--upstreams", type=int, default=5000)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--only-write", action="store_true")
    options = parser.parse_args()
    tree = options.folder / f"tree-{options.files}"
    homes = {count: options.folder / f"store-{count}" for count in (options.upstreams // 10, options.upstreams)}
    if options.only_write:
        for count, home in homes.items():
            if not home.exists():
                write_store(home, count)
        if not tree.exists():
            write_tree(tree, options.files)
        return
    subprocess.run([sys.executable, *sys.argv, "--only-write"], check=True)  # apart, as children inherit peak memory
    for count, home in homes.items():
        print(f"{count * _FIXES:,} fixes of {count:,} upstreams")
        (home / "cache.sqlite").unlink(missing_ok=True)
        runs = {"one copy, which indexes the store": tree / "lib0", "the tree": tree, "the tree again": tree}
        for name, folder in runs.items():
            print(f"  {name:36}{timed(*UPFIX, 'scan', folder, home=home, statuses=(1,))}", flush=True)


if __name__ == "__main__":
    main()
