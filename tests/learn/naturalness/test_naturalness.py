import random

import pytest
from support import needs, upfix_json, write_files

from upfix.api.naturalness import evaluate_naturalness, load_naturalness, train_naturalness
from upfix.api.repair import repair
from upfix.code.edits import Edit
from upfix.code.languages import PYTHON, C
from upfix.errors import InputError

pytest.importorskip("gensim")

STEPS = ("sum += i;", "sum = sum * 2 + i;", "if (i % 2 == 0) sum++;", 'printf("%d ", i);')


def program(seed):
    steps = "\n        ".join(random.Random(seed).choices(STEPS, k=3))
    return f"""#include <stdio.h>
int main(void) {{
    int i, n, sum = 0, unused{seed};
    scanf("%d", &n);
    for (i = 0; i < n; i++) {{
        {steps}
    }}
    printf("%d\\n", sum);
    return 0;
}}
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("naturalness")
    corpus = write_files(folder / "corpus", {f"{n}.c": program(n) for n in range(40)} | {"copy.c": program(0)})
    assert train_naturalness(corpus, folder / "model", epochs=3).programs == 40
    return folder


def test_the_usual_loop_is_more_natural_than_an_odd_one(trained):
    model, source = load_naturalness(trained / "model"), program(99).replace("i < n", "i >= n").encode()
    at = source.index(b">=")
    mended, spoiled = model.gains(source, C, [Edit(at, at + 2, b"<"), Edit(at, at + 2, b"== 7 && - 3 >=")])
    assert mended > 0 > spoiled
    assert model.gains(b"x = 1", PYTHON, [Edit(0, 1, b"y")]) == [0]


def test_similarity_falls_with_the_size_of_a_change(trained):
    model, source = load_naturalness(trained / "model"), program(99).encode()
    near, far = (model.similarity(source, other, C) for other in (source.replace(b"<", b"<="), source[:90]))
    assert model.similarity(source, source + b"\n", C) == pytest.approx(1, abs=1e-5)
    assert 1 > near > far


def test_eval_gives_the_table_and_the_plot_without_the_programs_trained_on(trained, tmp_path):
    corpus = write_files(tmp_path / "corpus", {f"loops/{n}.c": program(n) for n in range(38, 44)})
    report = upfix_json(
        "eval", "naturalness", corpus, "--model", trained / "model", "--plot", tmp_path / "p.svg", status=0
    )
    assert (report["programs"], report["left_out"]) == (4, 2)
    table = {(row["tokens_in"], row["tokens_out"]): row for row in report["table"]}
    assert len(table) == 9 and table[10, 30]["acc"] >= table[10, 10]["acc"] > 0.5
    assert len(report["similarity"]["loops"]) == 5 and "<svg" in (tmp_path / "p.svg").read_text()
    with pytest.raises(InputError, match="not trained on"):
        evaluate_naturalness(trained / "corpus", trained / "model")


@needs("gcc")
def test_a_guided_search_repairs(trained, tmp_path):
    source = (
        program(1).replace("i < n", "i > n").split("{\n        ")[0]
        + '{\n        sum += i;\n    }\n    printf("%d", sum);\n}\n'
    )
    tree = write_files(tmp_path, {"a.c": source, "t/1.in": "4", "t/1.out": "6", "t/2.in": "3", "t/2.out": "3"})
    (edit,) = repair(tree, build="gcc a.c", cases=tree / "t", naturalness=trained / "model", jobs=1).edits
    assert edit.after.decode() == source.replace("i > n", "i < n")


def test_a_missing_or_damaged_model_is_named(trained, tmp_path):
    with pytest.raises(InputError, match="holds no naturalness model"):
        load_naturalness(tmp_path)
    (file,) = (trained / "model").iterdir()
    write_files(tmp_path, {file.name: file.read_bytes()[:5000]})
    with pytest.raises(InputError, match="damaged"):
        load_naturalness(tmp_path)
