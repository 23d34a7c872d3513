import json

import pytest

from upfix.errors import InputError
from upfix.learn.vqr.corpus import Corpus
from upfix.learn.vqr.pairs import Pair, PairFile, read_pairs

PAIR = {"id": 7, "language": "C", "before": "f(\u2028a);", "after": "f(b);"}
LINE = json.dumps(PAIR, ensure_ascii=False)
SOURCE = "CWE-787 f ( ) { a = 0 ; g ( ) ; <S2SV_StartBug> a = 0 ; <S2SV_EndBug> h ( 'x<S2SV_blank>' ) ; }"


def read(tmp_path, content):
    (tmp_path / "pairs").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_pairs(tmp_path / "pairs")


def test_line_ends_a_bom_and_empty_lines_change_nothing(tmp_path):
    assert read(tmp_path, f"\ufeff\r\n{LINE}\r\n\r\n{LINE}").pairs == [Pair(**PAIR)] * 2


@pytest.mark.parametrize("given", [{"cwes": ["CWE-787", 787]}, {"cwes": "cwe-787"}, {"cwe": 787, "cwes": None}])
def test_a_weakness_may_be_written_in_any_usual_way(tmp_path, given):
    assert read(tmp_path, json.dumps(PAIR | given)).pairs[0].weaknesses == ("CWE-787",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no pairs"),
        (f"{LINE}\n{LINE[:-9]}", "line 2"),
        ('{"id": 1, "language": "c", "before": ""}', "`after`"),
        (LINE.replace('"C"', '"Cobol"'), "unknown language 'Cobol'"),
        (LINE.encode("utf-16"), "not UTF-8"),
        (json.dumps(PAIR | {"before": "a" * 1_000_001}), "longer than"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_vulrepair_rows_become_whole_functions_without_markers(tmp_path, delimiter):
    targets = [
        "<S2SV_ModStart> a = 0 + 1",
        "<S2SV_ModStart> <S2SV_null> <S2SV_null> <S2SV_null> k <S2SV_ModEnd> ( ) { <S2SV_ModStart> ) ; } ;",
        "<S2SV_ModStart> is not there x",
        "<S2SV_ModStart> a = 0 + ( 1",
    ]
    rows = [["CVE_ID", "Source", "Target"], *(["CVE-2099-1", f'"{SOURCE}"', f'"{target}"'] for target in targets)]
    found = read(tmp_path, "\r\n".join(map(delimiter.join, rows)))
    before = "f ( ) {\na = 0 ;\ng ( ) ;\na = 0 ;\nh ( 'x ' ) ;\n}\n"
    assert [(pair.before, pair.after) for pair in found.pairs] == [
        (before, before.replace("0 ;\nh", "0 + 1 ;\nh")),
        (before, "k" + before[1:] + ";\n"),
    ]
    assert (found.unusable, found.pairs[0].cwes, found.pairs[0].vulnerability) == (2, ("CWE-787",), "CVE-2099-1")


def test_validation_takes_whole_vulnerabilities_and_no_pair_without_a_change():
    pairs = [Pair(number, "c", "f(a);", "f(b);", cve_id=f"CVE-2099-{number % 40}") for number in range(120)]
    corpus = Corpus(PairFile("pairs", [*pairs, Pair("same", "c", "f(a);", "f( a );")]), None, None)
    (course,) = corpus.courses
    training, validation = ({example.pair.cve_id for example in part} for part in (course.training, course.validation))
    assert (len(training), len(validation), training & validation) == (37, 3, set())
    assert (corpus.data[0].pairs, corpus.data[0].left_out) == (120, 1)
