"""What the simulator's build refuses, and what it rebuilds."""

import dataclasses
import logging
import os
import re

import numpy as np
import pytest
from support.sim_calls import PROJECT, copy_operators, edited, simulated

from comm_ops.build.settings import BuildSettings
from comm_ops.build.sim_opdef import read_opdef
from comm_ops.build.sim_operator import build_sim_operator
from comm_ops.build.sim_scan import KernelScan, macro_calls
from comm_ops.declaration import GROUP, Attribute, Input, Limits, Scalar
from comm_ops.declaration.catalog import find_operator
from comm_ops.errors import UsageError

KERNEL, HOST = "op_kernel/abs.cpp", "op_host/abs.cpp"


def build(operator, soc="ascend910b"):
    return build_sim_operator(operator, BuildSettings("sim", soc))


@pytest.fixture(scope="module")
def own_abs(tmp_path_factory):
    project = tmp_path_factory.mktemp("a 项目's")
    copy_operators(project, "math/abs")
    # One dtype keeps each of the many builds short.
    limits = {"all": Limits(dtypes=("float32",))}
    return dataclasses.replace(find_operator("abs", project), limits=limits)


def test_an_edit_recompiles_only_its_side_and_takes_effect(own_abs, caplog):
    def compiled():
        caplog.clear()
        build(own_abs)
        return [line.rpartition("/")[2] for line in caplog.messages if "compiling" in line]

    build(own_abs)
    caplog.set_level(logging.INFO, "comm_ops.build")
    assert compiled() == []
    with edited(own_abs.directory / HOST, "= 4096", "= 2048"):
        assert compiled() == ["abs.cpp"]
    with edited(own_abs.directory / KERNEL, "Abs(y, x, count)", "Muls(y, x, T(3), count)"):
        assert compiled() == ["comm_ops_unit.cpp"]
        x, y = np.arange(-3, 5, dtype=np.float32), np.zeros(8, np.float32)
        with simulated(own_abs) as tripled:
            tripled(x=x, y=y)
    assert y.tolist() == (3 * x).tolist()


@pytest.mark.parametrize(
    ("file", "old", "new", "name"),
    [
        (KERNEL, "Abs(y, x, count)", "Bessel(y, x, count)", "Bessel"),
        (KERNEL, "Abs(y, x, count)", "AscendC::Bessel(y, x, count)", "AscendC::Bessel"),
        (KERNEL, "yQueue_.EnQue(y)", "y.Wobble()", "AscendC::LocalTensor::Wobble"),
        (KERNEL, "using namespace", '#include "lib/fft.h"\nusing namespace', "lib/fft.h"),
        (HOST, "GetRawTilingData", "GetCookedData", "gert::TilingContext::GetCookedData"),
    ],
)
def test_a_missing_api_is_named_once_with_the_operators_line(own_abs, file, old, new, name):
    path = own_abs.directory / file
    with edited(path, old, new) as line, pytest.raises(UsageError) as error:
        build(own_abs)
    summary, _, output = str(error.value).partition("\n")
    assert summary.startswith(f"{path} does not compile. {name} is unknown")
    assert len(re.findall(rf"{re.escape(str(path))}:{line}:(\d+:)? (fatal )?error", output)) >= 1
    assert output.count("error: ") <= 2
    assert "comm_ops_unit" not in output.splitlines()[0]


def test_what_the_chip_lacks_is_refused_at_the_operators_line(own_abs):
    path = own_abs.directory / KERNEL
    cast = "x.template ReinterpretCast<bfloat16_t>()"
    add = f"Add({cast}, {cast}, {cast}, count, 1, BinaryRepeatParams())"
    with edited(path, "Abs(y, x, count)", add) as line, pytest.raises(UsageError) as error:
        build(own_abs)
    assert error.value.summary.endswith(f"because of {path}:{line}")
    assert str(error.value).count("Add does not take this element type") == 1
    assert "T = bfloat16_t" in error.value.output


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        (KERNEL, "void abs(", "void magnitude(", r"no __global__ function abs\(x, y, workspace"),
        (KERNEL, "GM_ADDR x, GM_ADDR y, [[", "GM_ADDR x, [[", "3 parameters, but the OpDef gives"),
        (KERNEL, "KERNEL_TYPE_AIV_ONLY", "KERNEL_TYPE_VECTOR", "no task type KERNEL_TYPE_VECTOR"),
        (KERNEL, "TPipe pipe;", "TPipe pipe; TILING_KEY_IS(kKey);", "needs a number.*not kKey"),
        (HOST, 'Output("y")', 'Output("y").InitValue(1)', "lacks InitValue of a .*, which y has"),
        (HOST, "formats(types.size(),", "formats(2,", "Format of x has 2 entries"),
        (HOST, "AICore().SetTiling(optiling::TileAbs);", "", "no tiling function for Abs"),
    ],
)
def test_a_source_that_cann_would_not_take_is_explained(own_abs, file, old, new, words):
    with edited(own_abs.directory / file, old, new), pytest.raises(UsageError, match=words):
        build(own_abs)


ECHO = find_operator("echo", PROJECT)
X, SKIPPED, LAST = ECHO.inputs


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"inputs": (X, LAST)}, r"\(x, skipped, last\) in the OpDef, but \(x, last\) in op.py"),
        ({"inputs": (X, LAST, SKIPPED)}, r"but \(x, last, skipped\) in op.py"),
        ({"inputs": (X, Input("skipped", "N"), LAST)}, "skipped is optional only in the OpDef"),
        ({"scalars": ECHO.scalars[:1]}, "attribute axes is in the OpDef, but not in op.py"),
        ({"scalars": (*ECHO.scalars, Scalar("more", 1))}, "more is in op.py, but is no attribute"),
        ({"attributes": (Attribute("key", 0.5),)}, "key is int in the OpDef, but float in op.py"),
        ({"scalars": (*ECHO.scalars, GROUP)}, r"lacks MC2\(\).HcclGroup"),
        ({"dtypes": (*ECHO.dtypes, "bfloat16")}, "op.py allows bfloat16, but"),
        ({"dtypes": ("float32",)}, "the OpDef allows int16, but op.py does not"),
        ({"op_type": "Ohce"}, r"no OP_ADD\(Ohce\). It has Echo"),
        ({"include_dirs": ("nowhere",)}, "include_dirs has no folder"),
    ],
)
def test_a_declaration_that_disagrees_with_the_opdef_does_not_build(changes, words):
    with pytest.raises(UsageError, match=words):
        build(dataclasses.replace(ECHO, **changes))


def test_a_soc_without_a_config_lists_the_others():
    with pytest.raises(UsageError, match=r'AddConfig\("ascend910_93"\).*ascend910b, ascend950'):
        build(ECHO, "ascend910_93")


def test_an_opdef_is_read_by_a_python_without_memfd_create(own_abs, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)  # as in conda's Python
    # No earlier run has cached what this one reads.
    monkeypatch.setattr("comm_ops.build.sim_opdef.DESCRIPTION_FORMAT", str(own_abs.directory))
    assert read_opdef(own_abs.source_dir).op_type == "Abs"


def test_read_opdef_expands_lists_of_choices():
    opdef = read_opdef(ECHO.source_dir)
    assert [tensor.dtypes for tensor in opdef.configs[0].tensors] == [
        *[("float32", "int16")] * 3,
        ("float32", "float32"),
    ]
    assert [each.default for each in opdef.attributes] == [0, 1.0, False, "", [-1, -2]]


@pytest.mark.parametrize(
    ("op_type", "name"), [("AllGatherAdd", "all_gather_add"), ("MC2TestV2", "mc2_test_v2")]
)
def test_file_names_follow_the_op_type_as_in_cann(op_type, name):
    assert dataclasses.replace(read_opdef(ECHO.source_dir), op_type=op_type).snake_name == name


@pytest.mark.parametrize(
    ("code", "task_type"),
    [
        ("Add(a, b);", "AIV_ONLY"),
        ("SyncAll();", "MIX_AIV_1_0"),
        ("MatmulImpl<A, B, C> mm;", "AIC_ONLY"),
        ("REGIST_MATMUL_OBJ(&pipe, w, mm);", "MIX_AIC_1_2"),
        ("SyncAll(); KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);", "AIV_ONLY"),
        ("KERNEL_TASK_TYPE(0x10UL, KERNEL_TYPE_MIX_AIC_1_1);", "MIX_AIC_1_1"),
        ("KERNEL_TASK_TYPE(3, KERNEL_TYPE_MIX_AIC_1_1);", "AIV_ONLY"),
    ],
)
def test_the_task_type_is_read_or_inferred(tmp_path, code, task_type):
    assert KernelScan(tmp_path, code, code).task_type(16) == f"KERNEL_TYPE_{task_type}"


def test_macro_arguments_split_as_the_preprocessor_splits_them():
    code = 'F("a, \\")", g(1, 2), x) NOT_F(3) F (\n4)'
    assert macro_calls(code, "F") == [['"a, \\")"', "g(1, 2)", "x"], ["4"]]
