"""A generated upstream with any number of fixes, and trees that vendor it."""

import random
import shutil
import subprocess
from pathlib import Path

_FUNCTIONS = 60
_WORDS = ("buffer", "length", "offset", "count", "limit", "cursor", "state", "flags", "header", "packet", "table")


def _function(chance: random.Random, name: str) -> str:
    def word() -> str:
        return f"{chance.choice(_WORDS)}_{chance.randrange(40)}"

    lines = [
        f"    context->{word()} = update_{word()}(context, {word()} + {chance.randrange(99)});\n" for _ in range(12)
    ]
    head = f"/* Reads {word()}. */\nint {name}(struct context *context, size_t size)\n{{\n"
    return f"{head}{''.join(lines[:6])}    copy_{name}(context, size);\n{''.join(lines[6:])}    return 0;\n}}\n\n"


def source(seed: object, prefix: str) -> str:
    """About 50 kB of C."""
    chance = random.Random(str(seed))
    return "".join(_function(chance, f"{prefix}_{number}") for number in range(_FUNCTIONS))


def git(folder: Path, *args: str) -> None:
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True)


def build_upstream(folder: Path, fixes: int) -> Path:
    """Returns a copy of its first release. Each fix adds a guard, and there are three to a file."""
    library = folder / "upstream"
    library.mkdir()
    for number in range(fixes // 3 + 1):
        (library / f"part{number}.c").write_text(source(number, f"part{number}"))
    release = Path(shutil.copytree(library, folder / "release"))
    git(library, "init", "-q")
    git(library, "add", ".")
    git(library, "commit", "-qm", "Release 1.0")
    git(library, "tag", "v1.0")
    for number in range(fixes):
        path, call = library / f"part{number // 3}.c", f"    copy_part{number // 3}_{7 + number % 3 * 20}(context"
        path.write_text(path.read_text().replace(call, f"    if (size > context->room)\n        return -1;\n{call}"))
        git(library, "commit", "-qam", f"Fix an overflow in part {number // 3} (CVE-2099-{1000 + number})")
    return release


def build_tree(folder: Path, release: Path, megabytes: int) -> Path:
    """The release, with other indentation, among unrelated code."""
    shutil.copytree(release, folder / "vendor")
    for path in (folder / "vendor").iterdir():
        path.write_text(path.read_text().replace("    ", "\t"))
    fillers = [source(f"own {number}", "own") for number in range(20)]
    for number in range(megabytes * 1_000_000 // len(fillers[0])):
        (own := folder / "src" / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (own / f"own{number}.c").write_text(fillers[number % 20].replace("context", f"context{number}"))
    return folder
