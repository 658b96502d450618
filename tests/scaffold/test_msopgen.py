"""`new --from` with the operator JSON of msOpGen."""

import json

import pytest

from comm_ops.cli.main import main
from comm_ops.declaration import find_operator

X = {"name": "x", "param_type": "required", "format": ["ND", "ND"], "type": ["fp16", "float"]}
IDS = {"name": "ids", "param_type": "optional", "format": "ND", "type": "int32"}
SCALE = {"name": "scale", "param_type": "optional", "type": "float", "default_value": "2"}
AXES = {"name": "axes", "param_type": "optional", "type": "list_int", "default_value": [0, 1]}
SHIFT = {"op": "ShiftCustom", "input_desc": [X, IDS], "output_desc": [{**X, "name": "y"}]}


def new(folder, document):
    text = document if isinstance(document, str) else json.dumps(document)
    (folder / "ops.json").write_text(text, encoding="utf-8-sig")
    return main(["new", "shift_custom", f"--project={folder}/p", f"--from={folder}/ops.json"])


def test_the_name_picks_the_operator_and_all_its_parameters_are_drafted(tmp_path):
    assert new(tmp_path, [{"op": "Other"}, {**SHIFT, "attr": [SCALE, AXES]}]) == 0
    operator = find_operator("shift_custom", tmp_path / "p")
    assert (operator.op_type, operator.dtypes) == ("ShiftCustom", ("float16", "float32"))
    tensors = [(each.name, each.dtype, each.optional) for each in operator.tensors]
    assert tensors == [("x", None, False), ("ids", "int32", True), ("y", None, False)]
    assert [(a.kind, a.default) for a in operator.attributes] == [("float", 2), ("listInt", (0, 1))]


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ("[{", "nor valid JSON"),
        ([3], "a list of objects"),
        ([{"op": "A"}, {"op": "B"}], "It has: A, B"),
        ({**SHIFT, "inputs": []}, "unknown key 'inputs'"),
        ({**SHIFT, "input_desc": [{**X, "type": ["flaot"]}]}, "Did you mean float"),
        ({**SHIFT, "input_desc": [{**X, "type": ["int8"] * 3}]}, "y has 2 types"),
        ({**SHIFT, "input_desc": [{**X, "name": "a b"}]}, "needs a C name"),
        ({**SHIFT, "input_desc": [X, X]}, "two parameters are named x"),
        ({**SHIFT, "attr": [{**SCALE, "default_value": "big"}]}, "is no float"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, capsys, document, words):
    assert new(tmp_path, document) == 2
    assert words in capsys.readouterr().err and not (tmp_path / "p").exists()
