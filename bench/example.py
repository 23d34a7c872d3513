"""Generated data: upstreams with any number of fixes, trees that vendor them, advisories, and programs to repair."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

_FUNCTIONS = 60
_WORDS = ("buffer", "length", "offset", "count", "limit", "cursor", "state", "flags", "header", "packet", "table")
_STATEMENTS = (
    "context->{} = update_{}(context, {} + {});",
    "if ({} >= {} && !context->{}) context->errors |= 1 << {};",
    "context->{}[{}++] ^= (unsigned char) ~{} % {};",
    "while (*{} != {}.last.next) {} -= sizeof(long) * {};",
    "context->options.{} = is_{} ? &{} : NULL; /* see section {} */",
)
_PROSE = "a the in allows remote attacker overflow buffer heap parser header request crafted file denial service"
_CASES = 8
_STEP = """static int step{n}(int a, int b) {{
    int sum = 0, i;
    if (a > b && b > {n})
        return a - b;
    for (i = 0; i < a % 7; i++) {{
        if (i % 2 == 0)
            sum += b;
        else
            sum -= 1;
    }}
    return sum + a;
}}
"""
_PYTHON_STEP = """def step{n}(a, b):
    total = 0
    for i in range(a % 7):
        total += b if i % 2 == 0 else -1
    return total + a - {n}

"""
SUITES = {
    "cmake": ("cmake -B b -DCMAKE_C_FLAGS=-fsanitize=address && cmake --build b", "cd b && ctest", "a.c"),
    "pytest": ("", f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q", "a.py"),
}
"""By folder: the build, the tests and the file to repair."""


def _function(chance: random.Random, name: str) -> str:
    def word() -> str:
        return f"{chance.choice(_WORDS)}_{chance.randrange(40)}"

    forms = (chance.choice(_STATEMENTS) for _ in range(12))
    lines = [f"    {form.format(word(), word(), word(), chance.randrange(99))}\n" for form in forms]
    head = f"/* Reads {word()}. */\nint {name}(struct context *context, size_t size)\n{{\n"
    return f"{head}{''.join(lines[:6])}    copy_{name}(context, size);\n{''.join(lines[6:])}    return 0;\n}}\n\n"


def source(seed: object, prefix: str) -> str:
    """About 50 kB of C."""
    chance = random.Random(str(seed))
    return "".join(_function(chance, f"{prefix}_{number}") for number in range(_FUNCTIONS))


def git(folder: Path, *args: object) -> str:
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *identity, *map(str, args)], cwd=folder, text=True)


def build_upstream(folder: Path, fixes: int, first: int = 0) -> Path:
    """Returns a copy of its first release. Each fix, numbered from `first`, adds a guard; there are three to a file."""
    library = folder / "upstream"
    library.mkdir(parents=True)
    for number in range(first // 3, (first + fixes + 2) // 3):
        (library / f"part{number}.c").write_text(source(number, f"part{number}"))
    release = Path(shutil.copytree(library, folder / "release"))
    git(library, "init", "-q")
    git(library, "add", ".")
    git(library, "commit", "-qm", "Release 1.0")
    git(library, "tag", "v1.0")
    for number in range(first, first + fixes):
        path, call = library / f"part{number // 3}.c", f"    copy_part{number // 3}_{7 + number % 3 * 20}(context"
        path.write_text(path.read_text().replace(call, f"    if (size > context->room)\n        return -1;\n{call}"))
        git(library, "commit", "-qam", f"Fix an overflow in part {number // 3} (CVE-2099-{1000 + number})")
    return release


def build_script_upstream(library: Path, fixes: int) -> str:
    """Returns the code of its first release. It has a file for each fix, which adds a guard and is released."""
    library.mkdir()
    chance = random.Random(0)
    for number in range(fixes):
        members = (f"{chance.choice(_WORDS)}{chance.randrange(400)}" for _ in range(1000))
        functions = (f"function f(t){{\nreturn t.{name}(t.{next(members)});\n}}\n" for name in members)
        (library / f"part{number}.js").write_text("".join(functions))
    first = "".join(path.read_text() for path in sorted(library.iterdir()))
    git(library, "init", "-q")
    git(library, "add", ".")
    git(library, "commit", "-qm", "Release 1.0")
    git(library, "tag", "v1.0")
    for number in range(fixes):
        path = library / f"part{number}.js"
        path.write_text(path.read_text().replace("return", "if (t.key === '__proto__') throw t.error;\nreturn", 1))
        git(library, "commit", "-qam", f"Fix prototype pollution in part {number} (CVE-2099-{5000 + number})")
        git(library, "tag", f"v1.{number + 1}")
    return first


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


def write_records(folder: Path, count: int) -> Path:
    """Advisories in CVE JSON 5, of which one in seven links a commit."""
    chance = random.Random(0)
    folder.mkdir()
    for number in range(count):
        links = [f"https://example.org/list/{chance.getrandbits(20)}" for _ in range(3)]
        links += [f"https://example.org/acme/{number % 500}/commit/{chance.getrandbits(160):040x}"] * (number % 7 == 0)
        cna = {
            "descriptions": [{"value": " ".join(chance.choices(_PROSE.split(), k=50))}],
            "references": [{"url": link} for link in links],
            "metrics": [{"cvssV3_1": {"baseScore": chance.randrange(101) / 10}}],
            "problemTypes": [{"descriptions": [{"cweId": f"CWE-{chance.randrange(780, 800)}"}]}],
        }
        record = {"cveMetadata": {"cveId": f"CVE-2030-{10_000 + number}"}, "containers": {"cna": cna}}
        (folder / f"{number}.json").write_text(json.dumps(record))
    return folder


def write_task(tree: Path, functions: int) -> None:
    """A program `a.c` with cases that it cannot meet, so that a search uses its whole budget."""
    calls = "".join(f"    a = step{n}(a, b) % 1000;\n" for n in range(functions))
    main = f'int main(void) {{\n    int a, b;\n    scanf("%d %d", &a, &b);\n{calls}    printf("%d\\n", a);\n}}\n'
    (tree / "cases").mkdir(parents=True)
    (tree / "a.c").write_text("#include <stdio.h>\n" + "".join(_STEP.format(n=n) for n in range(functions)) + main)
    chance = random.Random(0)
    for n in range(_CASES):
        (tree / f"cases/{n}.in").write_text(f"{chance.randrange(99)} {chance.randrange(99)}\n")
        (tree / f"cases/{n}.out").write_text(f"{chance.randrange(10**9)}\n")


def write_suites(folder: Path, functions: int) -> None:
    """The projects of `SUITES`. In each, one test cannot be met and the others pass."""
    names = [f"step{n}" for n in range(functions)]
    cmake = "cmake_minimum_required(VERSION 3.10)\nproject(steps C)\nenable_testing()\nadd_library(steps a.c)\n"
    files = {"cmake/a.c": "".join(_STEP.format(n=n) for n in range(functions)).replace("static ", "")}
    for n in range(_CASES):
        cmake += f"add_executable(t{n} tests/t{n}.c)\ntarget_link_libraries(t{n} steps)\nadd_test(t{n} t{n})\n"
        test = "".join(f"int {name}(int, int);\n" for name in names)
        total = " + ".join(f"{name}({n + 3}, {9 * (n % 2)})" for name in names)
        files[f"cmake/tests/t{n}.c"] = f"{test}int main(void) {{ return {total} {'==' if n else '!='} 987654; }}\n"
    files["cmake/CMakeLists.txt"] = cmake
    files["pytest/a.py"] = "".join(_PYTHON_STEP.format(n=n) for n in range(functions))
    total = " + ".join(f"a.{name}(n, n % 5)" for name in names)
    files["pytest/test_a.py"] = (
        "import pytest\nimport a\n\n@pytest.mark.parametrize('n', range(500))\n"
        f"def test_total(n):\n    assert ({total} == 987654) == (n == 250)\n"
    )
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content)
