"""One model is trained by the command on planted faults, then measured and used."""

import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from planted import planted_pairs, write_pairs
from safetensors.torch import load_file
from support import needs, upfix, upfix_json, write_files
from typer.testing import CliRunner

from upfix.api.vqr import cross_attention, evaluate_vqr, train_vqr
from upfix.cli.app import build
from upfix.code.languages import C
from upfix.errors import InputError
from upfix.learn.vqr.evaluation import _figures
from upfix.learn.vqr.examples import Example
from upfix.learn.vqr.pairs import Pair
from upfix.learn.vqr.proposals import Inquiry
from upfix.learn.vqr.proposer import load_proposer
from upfix.learn.vqr.runtime import Runtime
from upfix.learn.vqr.search import beam_search
from upfix.learn.vqr.source import Source
from upfix.learn.vqr.tiny.learners import PointerRepairerLearner
from upfix.report.vqr import attention_svg

TRAINING, UNSEEN = planted_pairs(200, 1, easy=True), planted_pairs(60, 2, easy=True)
SUM = """int sum(char *data, int size, int extra)
{
\tint at, result = 0;
\tresult += 7; /* the header */
\tfor (at = 0; at <= size; at++)
\t\tresult += data[at];
\treturn result;
}"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vqr")
    pairs = write_pairs(folder / "pairs.jsonl", TRAINING)
    options = ["--preset", "tiny", "--epochs", "4", "--locator-epochs", "4"]
    done = CliRunner().invoke(build(), ["train", "vqr", str(pairs), "--out", str(folder / "model"), *options])
    assert done.exit_code == 0, done.exception
    assert "repairer: epoch 4 of 4" in done.stderr
    assert "200 pairs of pairs.jsonl" in done.stdout
    return folder / "model"


def test_tiny_repairs_unseen_planted_faults_with_no_location(model, tmp_path):
    pairs, predictions = write_pairs(tmp_path / "test.jsonl", UNSEEN), tmp_path / "predictions.jsonl"
    found = upfix_json("eval", "vqr", pairs, "--model", model, "--predictions", predictions, status=0)

    lines = [json.loads(line) for line in predictions.read_text().splitlines()]
    assert [line["id"] for line in lines] == [pair["id"] for pair in UNSEEN]
    assert sum(line["candidates"][0] == pair["after"] for line, pair in zip(lines, UNSEEN, strict=True)) >= 54
    assert found["unlocated"]["exact_1"]["mean"] >= 90 > found["nearest_fix"]["exact_1"]["mean"]
    assert found["located"]["exact_5"]["mean"] >= 90
    assert found["locator"]["top_1"]["mean"] >= 90 > 5 * found["locator"]["chance_1"]["mean"]
    assert found["longest_lines"]["top_1"]["mean"] == 0  # the signature is the longest line
    assert found["mask_active"]["mean"] == found["unlocated"]["parses"]["mean"] == 100
    assert sum(row["pairs"] for row in found["by_cwe"]) == 60


def test_predictions_do_not_depend_on_the_true_fix(model, tmp_path):
    misleading = [pair | {"after": pair["before"].replace("return", "goto")} for pair in UNSEEN[:5]]
    for name, pairs in (("true", UNSEEN[:5]), ("false", misleading)):
        evaluate_vqr(write_pairs(tmp_path / "test.jsonl", pairs), [model], predictions=tmp_path / name)
    assert (tmp_path / "true").read_text() == (tmp_path / "false").read_text()


@pytest.mark.parametrize(
    ("leak", "counts"),
    [
        (UNSEEN[0] | {"id": TRAINING[5]["id"]}, "1 share an id and 0 a function"),
        (TRAINING[5] | {"id": "new", "before": " ".join(TRAINING[5]["before"].split())}, "0 share an id and 1 a"),
    ],
)
def test_a_test_set_that_leaks_is_refused(model, tmp_path, leak, counts):
    with pytest.raises(InputError, match=counts):
        evaluate_vqr(write_pairs(tmp_path / "test.jsonl", [UNSEEN[1], leak]), [model])


def test_the_report_owns_up_to_leaks_and_near_duplicates_and_the_map_keeps_text_as_text(model, tmp_path):
    near = {key: str(text).replace("return", 'f("<b>&"); return') for key, text in TRAINING[5].items() if key != "cwes"}
    pairs = write_pairs(tmp_path / "test.jsonl", [UNSEEN[0], near])
    options = ("--allow-overlap", "--attention", tmp_path / "map.svg", "--attention-of", near["id"])
    report = upfix("eval", "vqr", pairs, "--model", model, "--model", model, *options, status=0).stdout
    for expected in ("50.0% are near-duplicates", "inflated: 1 share an id", "± 0.0", "without stems or synonyms"):
        assert expected in report
    assert '"<b>&"' in ElementTree.parse(tmp_path / "map.svg").getroot().itertext()


def test_several_models_give_a_mean_and_a_standard_deviation():
    figure = _figures([{"exact_1": 10}, {"exact_1": 20}, {"exact_1": 30}])["exact_1"]
    assert (figure.mean, figure.spread) == (20, 10)


def test_the_first_query_attends_to_the_vulnerable_line(model, tmp_path):
    attention = cross_attention(write_pairs(tmp_path / "test.jsonl", UNSEEN), model)
    first = attention.weights[0]
    assert attention.vulnerable[first.index(max(first))]
    assert attention_svg(attention).count("<text") == len(attention.words) + len(attention.queries)


def test_onnx_gives_the_likelihoods_of_the_masked_torch_model(model):
    runtime = Runtime(model)
    learner = PointerRepairerLearner(runtime.repairer.lexicon, runtime.card.settings)
    learner.network.eval().load_state_dict(load_file(model / "repairer/model.safetensors"))
    (site,) = Inquiry(runtime, Source(SUM.encode(), C), [5]).suspicions[0].sites
    best = beam_search(site, 5)[0]

    samples = learner.samples([Example(Pair("sum", "c", SUM, SUM.replace("<=", "<")))], training=False)
    loss = learner.network(**learner.collate(samples, None)).item()
    assert [*map(site.label, best.ids)] == ["at <=", "at size", "<", "<end>"]
    assert best.score == pytest.approx(-loss * len(best.ids) ** 0.5, rel=0.01, abs=1e-5)


def test_a_long_function_goes_through_in_windows_and_given_lines_bound_the_edits(model):
    filler = "\tresult += 3;\n" * 150
    loop = SUM[SUM.index("\tfor") : SUM.index("\treturn")]
    long = SUM.replace(loop, filler + loop + filler + loop + filler).encode()
    propose = load_proposer(model)
    assert propose(long, C)[0] == long.replace(b"<=", b"<")
    commented = long.replace(b"\tfor", b"\t/* all of it */\n\tfor", 1)
    assert propose(commented, C, [155])[0] == commented.replace(b"<=", b"<", 1)
    located = propose(long, C, [155])
    assert located[0] == long.replace(b"<=", b"<", 1)
    assert all(candidate.splitlines()[:153] == long.splitlines()[:153] for candidate in located)


@needs("gcc")
def test_repair_lists_untested_candidates_and_writes_only_a_tested_one(model, tmp_path):
    main = '\nint main(void) { return sum("\\1\\2\\4", 2, 0) != 10; }\n'
    tree = write_files(tmp_path / "tree", {"sum.c": SUM + main})
    command = ("repair", tree, "--at", "sum.c:sum", "--model", model)

    listed = upfix(*command, status=1)
    assert "+\tfor (at = 0; at < size; at++)" in listed.stdout
    assert "untested" in (listed.stdout + listed.stderr).lower()
    upfix(*command, "--write", status=2)
    assert (tree / "sum.c").read_text() == SUM + main

    upfix(*command, "--build", "gcc sum.c -o sum", "--test", "./sum", "--write", "--jobs", 1, status=0)
    assert (tree / "sum.c").read_text() == SUM.replace("<=", "<") + main


def test_a_model_holds_no_pickle_and_nothing_overwrites_it_or_an_input(model, tmp_path):
    assert {path.suffix for path in model.rglob("*.*")} == {".json", ".jsonl", ".onnx", ".safetensors"}
    pairs = write_pairs(tmp_path / "test.jsonl", UNSEEN)
    for out, message in ((model, "already holds a model"), (tmp_path, "is not empty")):
        with pytest.raises(InputError, match=message):
            train_vqr(pairs, out)
    for output in (pairs, model / "card.json"):
        with pytest.raises(InputError, match="would be overwritten"):
            evaluate_vqr(pairs, [model], predictions=output)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("card.json", None, "is not a model"),
        ("card.json", '{"format": 3}', "needs a newer upfix"),
        ("card.json", "[]", "not the card of a VQR model"),
        ("repairer/decoder.onnx", "cut", "is damaged"),
        ("locator/lexicon.json", "[]", "is damaged"),
    ],
)
def test_a_folder_that_is_no_usable_model_is_refused(model, tmp_path, file, content, message):
    with pytest.raises(InputError, match=message):
        load_proposer(write_files(shutil.copytree(model, tmp_path / "copy"), {file: content}))


@pytest.mark.parametrize("command", [("train", "--out"), ("eval", "--model")])
def test_without_the_extra_the_commands_say_how_to_install_it(tmp_path, command):
    bare = "import sys; sys.modules.update(numpy=None, torch=None, nltk=None); from upfix.cli.app import main; main()"
    arguments = [command[0], "vqr", write_pairs(tmp_path / "pairs.jsonl", UNSEEN), command[1], tmp_path / "model"]
    done = subprocess.run([sys.executable, "-c", bare, *arguments], capture_output=True, text=True)
    assert (done.returncode, "needs the 'learn' extra" in done.stderr) == (2, True)
