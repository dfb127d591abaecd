"""The class names of `vkops run`: the right one, or an error that says what to mend."""

import io
from pathlib import Path

import numpy as np
import pytest
from model_files import one_op
from run_harness import SCORES, run_fixture, same  # noqa: F401

cases = pytest.mark.parametrize


def best(run, data, name="labels.txt", options=""):
    Path(name).write_bytes(data)
    (report,) = run(same(SCORES), f"scores.npy --labels {name} --top 1 --json {options}")["runs"]
    (top,) = report["outputs"][0]["top"]
    assert (top["index"], top["score"]) == (1, float(SCORES[0, 1]))
    return top["label"]


@cases(
    "text",
    [
        "ant\nbée\ncat",
        "\ufeffant \r\n\r\nbée\r\ncat\r\n\r\n",
        "ant\rbée\rcat\r",
        "\nbée\ncat\n",
        "0 ant\n1  bée\n2\tcat",
        "2: cat\n1: bée\n",
        "3: cat\n1: ant\n2: bée\n",
        'id,name\n0,"ant, red"\n1,"bée"\n2,cat\n',
        '"id";"name";\n"0";"ant";\n"1";"bée";\n"2";"cat";\n',
    ],
)
def test_labels_as_people_save_them(run, text):
    assert best(run, text.encode()) == "bée"


@cases("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_encodings(run, encoding):
    assert best(run, "ant\r\nbée\r\ncat\r\n".encode(encoding)) == "bée"


def test_another_encoding_is_named(run):
    assert best(run, "a\nщит\nc".encode("cp1251"), options="--encoding cp1251") == "щит"
    run(same(SCORES), "scores.npy --labels labels.txt", fails="--encoding cp1252")
    run(same(SCORES), "scores.npy --labels labels.txt --encoding no", fails="no text encoding")


@cases("text", ['[\n"a",\n"n1 b",\n"c"\n]', '{"2": ["n2", "c"], "0": "a", "1": ["n1", "b"]}'])
def test_json(run, text):
    assert best(run, text.encode(), "labels.json") == "n1 b"
    Path("labels.json").write_text('{"cat": null}')
    run(same(SCORES), "scores.npy --labels labels.json", fails="is not JSON such as")


@cases(
    ("text", "message"),
    [
        ("bee\ncat\n", "2 labels, but the model has 3 classes; if class 0 is the background"),
        (
            "0: bee\n1: cat\n",
            "ends at index 1, but the model has 3 classes; if class 0 is the back",
        ),
        ("0: ant\n", "use the file that came with the model"),
        ("name\nant\nbee\ncat\n", "if the first line, 'name', is no class"),
        ("", "0 labels"),
    ],
)
def test_labels_that_do_not_fit(run, text, message):
    Path("labels.txt").write_text(text)
    run(same(SCORES), "scores.npy --labels labels.txt", fails=message)


def test_labels_must_fit_the_classes_that_indices_were_chosen_from(run):
    Path("labels.txt").write_text("bee\ncat\n")
    model = one_op("ARG_MAX", [SCORES, 1], "int32", output_type="INT32")
    run(model, "scores.npy --labels labels.txt", fails="the model has 3 classes")


def test_a_blank_line_is_ambiguous_where_the_classes_are_not_counted(run):
    np.save("x.npy", x := np.int32([2]))
    Path("labels.txt").write_text("ant\n\ncat\ndog\n")
    run(same(x), "x.npy --labels labels.txt", fails="line 2 of labels.txt is blank")


def test_imagenet_labels_without_the_background(run, public_data):
    models = public_data / "models"
    names = (models / "imagenet_labels.txt").read_text().splitlines()
    data = (models / "mobilenet_v1_0.25_128_quant.tflite").read_bytes()
    line = f"{models}/chelsea.png --labels labels.txt"
    Path("labels.txt").write_text("".join(f"{i}: {name}\n" for i, name in enumerate(names[1:])))
    run(data, line, fails="if class 0 is the background, add 1 to each index")
    Path("labels.txt").write_text("".join(f"{i}: {name}\n" for i, name in enumerate(names[1:], 1)))
    assert "286  Egyptian cat" in run(data, line)


def test_names_print_as_plain_text(run):
    joined = "\u0645\u06cc\u200c\u0631\u0648\u062f"  # Persian, with a zero-width non-joiner
    Path("labels.txt").write_text(f"{joined}\n\x1b[2Jb\nc\n", encoding="utf-8")
    model = same(SCORES)
    model.graph.tensors[-1].name = "\x1b]0;title\x07\n"
    out = run(model, "scores.npy --labels labels.txt")
    assert joined in out
    assert out.replace("\n", "").replace(joined, "").isprintable()
    assert r"\x1b[2Jb" in out
    assert r"\x1b]0;title\x07\n" in out


def test_names_that_the_terminal_cannot_encode(run, monkeypatch):
    Path("labels.txt").write_text("a\nb\xe9e\xa0b\nc\n", encoding="utf-8")
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stdout", terminal)
    run(same(SCORES), "scores.npy --labels labels.txt")
    assert rb"b\xe9e b" in terminal.buffer.getvalue()


@cases(
    ("name", "text"),
    [
        ("config.json", '{"model_type": "vit", "id2label": {"0": "a", "1": "b, c", "2": "d"}}'),
        ("labels.json", '{"d": 2, "a": 0, "b, c": 1}'),
        ("labels.csv", 'a,0\n"b, c",1\nd,2\n'),
        ("labels.csv", 'index,mid,display_name\n0,/m/1,a\n1,/m/2,"b, c"\n2,/m/3,d\n'),
        ("labels.csv", '0,a,animal\n1,"b, c",animal\n2,d,plant\n'),
        ("labels.txt", "0\ta\t17\n1\tb, c\t17\n2\td\t9\n"),
        ("labels.txt", "0, a, z\n1, b, c\n2, d, e\n"),
    ],
)
def test_tables_and_configurations(run, name, text):
    assert best(run, text.encode(), name) == "b, c"


def test_names_that_start_with_a_number(run):
    Path("stars.txt").write_text("1 star\n2 stars\n3 stars")
    (report,) = run(same(SCORES), "scores.npy --labels stars.txt --top 1 --json")["runs"]
    assert report["outputs"][0]["top"][0]["label"] == "2 stars"
