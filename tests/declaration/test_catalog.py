import json
import re

import pytest

from comm_ops.cli.main import main
from comm_ops.declaration import Attribute, Input, Limits, Operator, Output, find_operator
from comm_ops.declaration.catalog import golden_file
from comm_ops.errors import UsageError

DECLARATION = """from comm_ops.declaration import Input, Operator, Output
OPERATOR = Operator(
    name="{name}", summary="mine",
    inputs=(Input("x", "N"),), outputs=(Output("y", "{y}"),), sample=(4,)
)
"""


def write_operator(project, folder, name=None, y="N"):
    path = project / "experimental" / "math" / folder / "op.py"
    path.parent.mkdir(parents=True)
    path.write_text(DECLARATION.format(name=name or folder, y=y))
    return path


def test_an_unknown_name_gets_the_nearest(capsys):
    with pytest.raises(UsageError, match="Did you mean all_gather_add"):
        find_operator("allgather_add")
    assert main(["lst"]) == 2
    assert "Did you mean list?" in capsys.readouterr().err


def test_a_project_hides_a_bundled_operator(tmp_path):
    write_operator(tmp_path, "abs")
    operator = find_operator("abs", tmp_path)
    assert (operator.summary, operator.bundled) == ("mine", False)
    assert find_operator("abs").bundled


def test_list_shows_bundled_and_project_operators(tmp_path, capsys):
    write_operator(tmp_path, "negate")
    assert main(["list", "--project", str(tmp_path)]) == 0
    table = capsys.readouterr().out
    assert re.search(r"^all_gather_add +npu, sim, cpu ", table, re.MULTILINE)
    assert re.search(r"^negate +mine$", table, re.MULTILINE)
    assert main(["list", "--json"]) == 0
    assert "abs" in [each["name"] for each in json.loads(capsys.readouterr().out)["operators"]]


def test_a_missing_golden_says_where_to_write_it(tmp_path):
    write_operator(tmp_path, "negate")
    with pytest.raises(UsageError, match=re.escape(str(tmp_path / "golden" / "negate.py"))):
        golden_file(find_operator("negate", tmp_path))


def test_a_bad_declaration_is_reported_by_line(tmp_path):
    path = write_operator(tmp_path, "negate", y="Q")
    with pytest.raises(UsageError, match=re.escape(f"{path}:2: size Q must appear")):
        find_operator("negate", tmp_path)


def test_the_name_must_be_that_of_the_folder(tmp_path):
    write_operator(tmp_path, "negate", name="other")
    with pytest.raises(UsageError, match="declares other, but its folder is negate"):
        find_operator("negate", tmp_path)


def test_a_project_in_the_current_folder_is_pointed_out(tmp_path, monkeypatch):
    write_operator(tmp_path, "negate")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=r"add --project \."):
        find_operator("negate")


def test_limits_apply_by_device_and_chip():
    operator = Operator(
        name="limited",
        inputs=(Input("x", "N"),),
        outputs=(Output("y", "N"),),
        sample=(4,),
        limits={"npu": Limits(multiples={"N": 16}), "npu/ascend950": Limits(ranks=(2, 4))},
    )

    def reason(device, soc, length, ranks):
        return operator.excludes(device, soc, "float16", operator.sizes_of((length,), ranks))

    assert reason("cpu", None, 7, 3) is None
    assert reason("npu", "ascend910b", 16, 3) is None
    assert reason("npu", "ascend910b", 7, 3) == "N must be a multiple of 16, not 7"
    assert reason("npu", "ascend950", 16, 3) == "the rank count must be 2 or 4, not 3"
    assert reason("cpu", None, 7, 65) == "the rank count must be 1 to 64, not 65"


@pytest.mark.parametrize("name", ["group", "group_name", "out", "lambda"])
def test_names_that_the_python_call_needs_are_refused(name):
    with pytest.raises(UsageError, match=f"name it {name}_"):
        find_operator("abs").variant("mine", attributes=(Attribute(name, 1),))


def test_an_unknown_collective_is_refused():
    with pytest.raises(UsageError, match="Did you mean all_reduce"):
        find_operator("abs").variant("mine", collective="allreduce")
