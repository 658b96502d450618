from pathlib import Path

import pytest
import torch
from support.sim_calls import PROJECT
from support.torch_ranks import check_names, run_checks
from support.toy_operators import UNARY, declare

from comm_ops.build import cpu_header
from comm_ops.declaration import find_operator
from comm_ops.pytorch import api

CHECKS = Path(__file__).with_name("form_checks.py")


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    return run_checks(CHECKS, 4, tmp_path_factory.mktemp("ranks"))


@pytest.mark.multidevice
@pytest.mark.parametrize("name", check_names(CHECKS))
def test_on_four_ranks(failures, name):
    assert not failures[name], "\n".join(failures[name])


def offered(operator):
    api.register(operator)
    return api.function_of(operator.name)


def with_kernel(operator, body):
    (operator.directory / "op_cpu").mkdir()
    (operator.directory / "op_cpu/kernel.cpp").write_text(
        f'#include "arguments.h"\nvoid comm_ops::cpu::run(const Arguments& args) {{ {body} }}\n'
    )
    return offered(operator)


def test_lists_and_a_tensor_in_place_on_the_simulator():
    xs, rows = [torch.full((2, 3), value) for value in (1.0, 2.0, 3.0)], torch.ones(3)
    ys = offered(find_operator("weigh", PROJECT))(xs, rows, weights=[3, 2, 1])
    assert [y.unique().item() for y in ys] == [3, 4, 3] and rows.tolist() == [3, 3, 3]


def test_a_call_with_no_tensor(tmp_path):
    operator = declare(tmp_path, "toy_trap", 'attributes=(Attribute("trap", False),)', "_", "None")
    function = with_kernel(operator, 'if (args.trap) throw Error(ACLNN_ERR_INNER, "trapped");')
    assert function() is None
    with pytest.raises(RuntimeError, match="trapped"):
        torch.ops.comm_ops.toy_trap(True)


def test_a_type_that_torch_cannot_hold_is_refused_at_the_call(tmp_path):
    declaration = UNARY.replace('"y", "N..."', '"y", "N...", dtype="int4"')
    function = offered(declare(tmp_path, "toy_pack", declaration, "x", "x[rank]"))
    with pytest.raises(TypeError, match="y is int4 in this call"):
        function(torch.ones(2))


def test_the_dtypes_that_a_device_demands_are_followed(tmp_path):
    limits = 'limits={"cpu": Limits(tensor_dtypes={"y": {"float16": "float32"}})}'
    operator = declare(tmp_path, "toy_widen", f"{UNARY}, {limits}", "x", "x[rank]")
    y = with_kernel(operator, "*static_cast<float*>(args.y.data()) = 5;")(torch.ones(1).half())
    assert (y.dtype, y.item()) == (torch.float32, 5)


def test_an_edited_gradient_changes_the_keys_of_cached_graphs(tmp_path):
    config = pytest.importorskip("torch._inductor.config")
    if not hasattr(config, "unsafe_marked_cacheable_functions"):
        pytest.skip("this torch does not cache graphs before it differentiates them")
    keys = []
    for attempt, factor in enumerate((2, 3, 2)):
        operator = declare(tmp_path / str(attempt), "toy_scale", UNARY, "x", "x[rank]")
        (operator.directory / "gradient.py").write_text(f"gradient = lambda d_y: {factor} * d_y")
        offered(operator)(torch.ones(1, device="meta"))
        keys.append(repr(config.save_config_portable()))
    assert keys[0] == keys[2] != keys[1]


def test_a_c_float_reaches_the_kernel(tmp_path, monkeypatch):
    monkeypatch.setitem(cpu_header._C_TYPES, float, "float")
    declaration = f'{UNARY}, attributes=(Attribute("fill", 0.0),)'
    operator = declare(tmp_path, "toy_fill", declaration, "x", "x[rank]")
    function = with_kernel(operator, "*static_cast<float*>(args.y.data()) = args.fill;")
    assert function(torch.ones(1), 2.5).item() == 2.5
