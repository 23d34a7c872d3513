"""Generated C functions, each with one planted fault. As a program: planted.py COUNT SEED > PAIRS."""

import json
import random
import sys

FAULTS = {
    "CWE-193": (
        "for ({i} = 0; {i} <= {n}; {i}++)\n        {total} += {text}[{i}];",
        "for ({i} = 0; {i} < {n}; {i}++)\n        {total} += {text}[{i}];",
    ),
    "CWE-134": ("printf({text});", 'printf("%s", {text});'),
    "CWE-369": ("{x} = {a} / {b};", "if ({b} == 0) {{\n        return 0;\n    }}\n    {x} = {a} / {b};"),
    "CWE-120": ("strcpy({buffer}, {text});", "strncpy({buffer}, {text}, sizeof({buffer}) - 1);"),
    "CWE-476": (
        "{p} = malloc({a});\n    {p}[0] = {b};",
        "{p} = malloc({a});\n    if (!{p})\n        return -1;\n    {p}[0] = {b};",
    ),
    "CWE-787": (
        "memcpy({buffer}, {text}, {a});",
        "if ({a} > {size})\n        return -1;\n    memcpy({buffer}, {text}, {a});",
    ),
    "CWE-416": ("free({p});\n    {total} = {p}[{a}];", "{total} = {p}[{a}];\n    free({p});"),
    "CWE-129": ("{buffer}[{b}] = 0;", "if ({b} < sizeof({buffer}))\n        {buffer}[{b}] = 0;"),
}
FILLERS = ("{total} += {k};", "{x} = {n} * {k};", "{other}({x});", "if ({x} > {k})\n        {total} = {n};")


def planted_pairs(count, seed, *, easy=False):
    """Unless `easy`, there are eight kinds of fault, among the mended forms of other kinds."""
    rng = random.Random(seed)
    return [{"id": f"{seed}-{number}", "language": "c", **_pair(rng, easy)} for number in range(count)]


def write_pairs(path, pairs):
    path.write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    return path


def _pair(rng, easy):
    names = {role: _name(rng) for role in ("function", "buffer", "text", "n", "p", "i", "total", "x", "other")}
    names["a"], names["b"] = rng.sample([names["total"], names["x"], names["n"]], 2)
    names |= {"size": rng.randint(8, 999), "k": rng.randint(2, 500)}
    cwe, *mended = rng.sample(list(FAULTS)[:3], 1) if easy else rng.sample(list(FAULTS), rng.randint(1, 3))
    sound = [*(FAULTS[other][1] for other in mended), *rng.sample(FILLERS, rng.randint(1, 2 if easy else 4))]
    body = [FAULTS[cwe], *((statement, statement) for statement in sound)]
    rng.shuffle(body)
    parameters = ", ".join(rng.sample(["char *{text}", "int {n}", "int {x}"], 3))
    variables = ["int {i}, {total} = 0;"] + ([] if easy else ["char {buffer}[{size}];", "char *{p};"])
    rng.shuffle(variables)

    def function(statements):
        lines = "".join(f"    {line}\n" for line in [*variables, *statements, "return {total};"])
        return ("int {function}(" + parameters + ")\n{{\n" + lines + "}}").format(**names)

    before, after = map(function, zip(*body, strict=True))
    return {"before": before, "after": after, "cwes": [cwe]}


def _name(rng):
    return "".join(rng.choice("bcdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3))


if __name__ == "__main__":
    for pair in planted_pairs(int(sys.argv[1]), int(sys.argv[2])):
        print(json.dumps(pair))
