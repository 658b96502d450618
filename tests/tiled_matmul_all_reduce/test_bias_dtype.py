"""CANN hands an optional tensor of any dtype to the tiling, which must refuse a wrong one."""

import contextlib
import threading

import pytest
from support.sim_calls import copy_operators, edited
from support.thread_ranks import ThreadEngine

from comm_ops.abi.arguments import TensorArgument
from comm_ops.cases.calls import calls_of
from comm_ops.cases.invalid import mistakes_in
from comm_ops.cases.selection import select_cases
from comm_ops.declaration import find_operator
from comm_ops.devices import AclnnOperator, open_device
from comm_ops.devices.communicator import connect_by_engine
from comm_ops.errors import CallRefused
from comm_ops.options import RunOptions
from comm_ops.packaging.providers import find_provider

NAME = "tiled_matmul_all_reduce"


def test_the_tiling_refuses_a_bias_that_the_opdef_lets_through(tmp_path):
    copy_operators(tmp_path, f"mc2/{NAME}", "mc2/tiled_matmul_common")
    folder = tmp_path / "experimental/mc2"
    with contextlib.ExitStack() as stack:
        header = folder / "tiled_matmul_common/tiled_matmul_host.h"
        stack.enter_context(edited(header, "AutoContiguous(), ge::DT_FLOAT)", "AutoContiguous())"))
        rule = ", tensor_dtypes=FLOAT32_BIAS_FOR_BFLOAT16"
        stack.enter_context(edited(folder / NAME / "op.py", rule, ""))
        operator = find_operator(NAME, tmp_path)
        provider = find_provider(operator, "sim", kernels_on_first_use=True)
        device = open_device("sim", RunOptions(op=NAME, device="sim"), 0)
        stack.callback(device.acl.commOpsSetSimulation, False)
        stack.callback(device.close)
        communicator = connect_by_engine(device.acl, ThreadEngine(0, [None], threading.Barrier(1)))
        stack.callback(communicator.destroy)
        address = device.allocate(4096).address
        shapes = {"x1": (16, 16), "x2": (16, 16), "bias": (16,), "output": (16, 16)}
        tensors = {name: TensorArgument(address, each, "bfloat16") for name, each in shapes.items()}
        with pytest.raises(CallRefused, match="bias must be float16 with float16") as refusal:
            AclnnOperator(device, operator, provider).stage_one(tensors, communicator)
    assert refusal.value.code == 561002


def test_l2_takes_the_tilings_code_only_for_an_optional_tensor():
    operator = find_operator(NAME)
    case = select_cases(operator, RunOptions(op=NAME, level="l2"), "sim", 2)[0]
    mistakes = mistakes_in(calls_of(operator, case, (0, 1))[0], 0)
    assert mistakes["bias_int16"].codes_on("npu") == (161002, 561002)
    assert mistakes["bias_int16"].codes_on("cpu") == mistakes["x1_int16"].codes == (161002,)
