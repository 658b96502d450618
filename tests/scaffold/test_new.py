import shutil
import sys

import pytest
from support.packages import AWKWARD, CHECKOUT, execute, snapshot, succeed, without_packages

from comm_ops.cli.main import main
from comm_ops.declaration import find_operator
from comm_ops.declaration.parameters import FromCommunicator

COMM_OPS = [sys.executable, "-m", "comm_ops"]
HEADER = """
aclnnStatus aclnnScaleV2GetWorkspaceSize(
    const aclTensor* x, const aclTensor* biasOptional, double lambda, const char* group,
    const aclIntArray* axes, const aclTensor* out, uint64_t* size, aclOpExecutor** executor);
"""


@pytest.mark.parametrize(
    "name", ["MyOp", "2x", "a-b", "a__b", "../up", "", "class", "float", "算子", "x" * 65, "ok\n"]
)
def test_a_bad_name_is_refused(tmp_path, capsys, name):
    assert main(["new", "--project", str(tmp_path / "p"), "--", name]) == 2
    assert "the name" in capsys.readouterr().err
    assert snapshot(tmp_path) == {}


@pytest.mark.parametrize("existing", ["golden/mine.py", "experimental/math/mine/op.py", "tests"])
def test_nothing_is_overwritten_or_left_half_made(tmp_path, existing):
    (tmp_path / existing).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / existing).write_text("precious")
    before = snapshot(tmp_path)
    assert main(["new", "mine", "--project", str(tmp_path)]) == 2
    assert snapshot(tmp_path) == before


@pytest.mark.soak
@pytest.mark.multidevice
@pytest.mark.parametrize(("ranks", "soc"), [(2, "910b"), (3, "910_93"), (4, "950")])
def test_it_passes_every_level_as_made(tmp_path, ranks, soc):
    env, project = without_packages(tmp_path), f"--project={tmp_path / AWKWARD}"
    succeed([*COMM_OPS, "new", "x2_sum", project], env)
    flags = ["--level=all", f"--nproc={ranks}", f"--soc=ascend{soc}", "--launcher=mpi"]
    assert "aclnnX2Sum golden compare" in succeed(
        [*COMM_OPS, "run", "x2_sum", project, *flags], env
    )


def test_a_header_alone_gives_a_draft(tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/aclnn_scale_v2.h").write_text(HEADER)
    assert main(["new", "scale", f"--project={tmp_path}", f"--from={tmp_path}/theirs"]) == 0
    operator = find_operator("scale", tmp_path)
    assert (operator.op_type, operator.source_dir) == ("ScaleV2", tmp_path / "theirs")
    assert [(each.name, each.optional) for each in operator.inputs] == [
        ("x", False),
        ("bias", True),
    ]
    assert [each.name for each in operator.outputs] == ["out"]
    assert {each.name: each.default for each in operator.attributes} == {"lambda_": 0.0, "axes": ()}
    assert [each.value for each in operator.scalars] == [FromCommunicator.NAME]
    compile((tmp_path / "golden/scale.py").read_text(), "golden", "exec")


def test_an_adopted_attribute_gives_way_to_the_python_calls_own(tmp_path):
    (tmp_path / "theirs").mkdir()
    header = HEADER.replace("double lambda", "int64_t groupName")
    (tmp_path / "theirs/aclnn_scale_v2.h").write_text(header)
    assert main(["new", "scale", f"--project={tmp_path}", f"--from={tmp_path}/theirs"]) == 0
    operator = find_operator("scale", tmp_path)
    assert (operator.attributes[0].name, operator.scalars[0].name) == ("group_name_", "group")


def test_a_folder_with_no_operator_is_refused(tmp_path, capsys):
    assert main(["new", "none", f"--project={tmp_path}/p", f"--from={tmp_path}"]) == 2
    assert "no aclnn_*.h" in capsys.readouterr().err
    assert snapshot(tmp_path) == {}


@pytest.mark.multidevice
def test_an_adopted_operator_passes_only_once_it_has_a_golden(tmp_path):
    checkout, project = tmp_path / "their checkout", tmp_path / "mine"
    sources = checkout / "math/abs"
    for name in ("op_host", "op_kernel"):
        shutil.copytree(CHECKOUT / "experimental/math/abs" / name, sources / name)
    (checkout / "build.sh").touch()
    (checkout / "common/inc/their").mkdir(parents=True)
    (checkout / "common/inc/their/shared.h").touch()
    (sources / "op_host/uses_shared.cpp").write_text('#include "their/shared.h"\n')
    before = snapshot(checkout)

    env = without_packages(tmp_path)
    succeed([*COMM_OPS, "new", "abs", "--project", project, "--from", sources], env)
    assert find_operator("abs", project).include_dirs == (str(checkout / "common/inc"),)
    run = [*COMM_OPS, "run", "abs", "--project", project, "--nproc=1", "--launcher=mpi"]
    refused = execute(run, env, tmp_path)
    assert (refused.returncode, refused.stdout.count("golden is not written")) == (2, 1)
    shutil.copy(CHECKOUT / "golden/abs.py", project / "golden")
    succeed(run, env, tmp_path)
    assert snapshot(checkout) == before
    assert (
        "another project's build"
        in execute([*COMM_OPS, "build", "--device=npu", "--ops=abs"], env, project).stdout
    )
