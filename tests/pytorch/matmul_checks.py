"""Run on three ranks by test_moe.py: the grouped and the quantised matmuls from PyTorch."""

import os
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torch._dynamo.testing import CompileCounterWithBackend

import comm_ops
from comm_ops.declaration import find_operator
from comm_ops.declaration.catalog import load_unfused
from comm_ops.pytorch import eager
from comm_ops.pytorch.connection import connection_of

GROUPED = THERE, BACK = ("allto_allv_grouped_mat_mul", "grouped_mat_mul_allto_allv")
QUANT = "quant_matmul_all_reduce"
BACKEND = os.environ.get("COMPILE_BACKEND", "aot_eager")


def drawn(seed, dtype, *shapes):
    generator = torch.Generator().manual_seed(10 * seed + dist.get_rank())
    return [torch.randint(-3, 4, each, generator=generator).to(dtype) for each in shapes]


def grouped_call(name, seed=0, *, idle=False, local=False, **flags):
    """The name, the inputs and all attributes. With `idle`, rank 1 sends nothing."""
    counts = torch.randint(0, 6, (3, 3, 2), generator=torch.Generator().manual_seed(seed))
    counts[1] *= not idle
    sent, received = (
        e.flatten().tolist() for e in (counts[dist.get_rank()], counts[:, dist.get_rank()])
    )
    inputs = drawn(seed, torch.bfloat16, (sum(sent), 8), (2, 8, 5), (3, 4), (4, 7))
    if flags.get("trans_gmm_weight"):
        inputs[1] = inputs[1].mT.contiguous()
    attributes = {each.name: each.default for each in find_operator(name).attributes}
    attributes |= {"send_counts": sent, "recv_counts": received, **flags}
    return name, inputs if local else [*inputs[:2], None, None], attributes


def quant_call(rows, dtype=torch.bfloat16):
    x1, x2 = drawn(0, torch.int8, (rows, 4), (4, 6))
    scale = torch.full((6,), 0.5, dtype=torch.float32 if dtype == torch.float16 else dtype)
    bias, x3 = *drawn(1, torch.int32, (6,)), *drawn(2, dtype, (rows, 6))
    return QUANT, [x1, x2, scale, bias, x3, torch.full((rows,), 2.0)], {}


def calls():
    return [
        grouped_call(THERE),
        grouped_call(THERE, idle=True, permute_out_flag=True),
        grouped_call(BACK, idle=True, local=True, trans_gmm_weight=True),
        quant_call(3),
        quant_call(0, torch.float16),
    ]


def assert_is_unfused(actual, name, inputs, attributes):
    expected = load_unfused(find_operator(name))(*inputs, group=None, **attributes)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def like(result):
    if isinstance(result, torch.Tensor):
        return torch.ones_like(result)
    return tuple(None if each is None else torch.ones_like(each) for each in result)


def check_every_form_of_the_matmuls():
    for call in 2 * calls():
        name, inputs, attributes = call
        function = getattr(comm_ops, name)
        assert_is_unfused(result := function(*inputs, **attributes), *call)
        function(*inputs, **attributes, out=(out := like(result)))
        assert_is_unfused(out, *call)
        assert_is_unfused(getattr(torch.ops.comm_ops, name)(*inputs, *attributes.values()), *call)
        launch = comm_ops.plan(name, *inputs, **attributes, out=like(result))
        launch()
        inputs[0].neg_()
        assert_is_unfused(launch(), *call)


def check_out_has_a_place_for_every_output():
    _, inputs, attributes = call = grouped_call(THERE)
    function = comm_ops.allto_allv_grouped_mat_mul
    y, _, _ = function(*inputs, **attributes)
    for _ in range(2):
        assert_is_unfused(function(*inputs, **attributes, out=(y, torch.ones(1), None)), *call)
        version = y._version
        function(*inputs, **attributes, out=(y, None, None))
        assert y._version > version
    with pytest.raises(ValueError, match="out must hold 3"):
        function(*inputs, **attributes, out=y)
    with pytest.raises(TypeError, match=r"out \(permute_out\) must be a torch.Tensor"):
        function(*inputs, **attributes | {"permute_out_flag": True}, out=(y, None, None))


def check_opcheck_passes_for_the_matmuls():
    for name, inputs, attributes in calls()[1:4]:
        overload = getattr(torch.ops.comm_ops, name).default
        results = torch.library.opcheck(overload, (*inputs, *attributes.values()))
        assert set(results.values()) == {"SUCCESS"}


def check_the_matmuls_compile():
    """Left to itself, the inductor of torch 2.13 reorders these calls on two of the ranks."""

    def function(calls, out):
        results = [getattr(comm_ops, name)(*inputs, **more) for name, inputs, more in calls]
        comm_ops.allto_allv_grouped_mat_mul(*calls[0][1], **calls[0][2], out=out)
        return results

    out = like(comm_ops.allto_allv_grouped_mat_mul(*calls()[0][1], **calls()[0][2]))
    results = torch.compile(function, fullgraph=True, backend=BACKEND)(calls(), out)
    for result, call in zip([*results, out], [*calls(), calls()[0]], strict=True):
        assert_is_unfused(result, *call)


def check_changing_counts_need_no_new_graph():
    def function(inputs, attributes):
        return comm_ops.allto_allv_grouped_mat_mul(*inputs, **attributes)

    counter = CompileCounterWithBackend(BACKEND)
    compiled = torch.compile(function, fullgraph=True, backend=counter, dynamic=True)
    for seed in range(6):
        call = grouped_call(THERE, seed)
        assert_is_unfused(compiled(*call[1:]), *call)
    assert counter.frame_count == 1


def check_new_counts_are_neither_resolved_nor_kept():
    for name in GROUPED:
        function = getattr(comm_ops, name)

        def run(seed, name=name, function=function):
            _, inputs, attributes = call = grouped_call(
                name, seed, idle=seed % 3 == 2, local=name == BACK
            )
            # A transposed weight keeps its strides while the other tensors are resized.
            inputs[1] = inputs[1].mT.contiguous().mT
            assert_is_unfused(result := function(*inputs, **attributes), *call)
            assert_is_unfused(function(*inputs, **attributes, out=like(result)), *call)

        run(0)
        kept = sum(map(len, connection_of(None).calls.values()))
        with mock.patch.object(eager, "CheckedCall", side_effect=AssertionError("resolved again")):
            for seed in range(1, 6):
                run(seed)
        assert sum(map(len, connection_of(None).calls.values())) == kept


def check_new_counts_are_checked_all_the_same():
    _, inputs, attributes = grouped_call(BACK)
    comm_ops.grouped_mat_mul_allto_allv(*inputs, **attributes)
    sent = attributes["send_counts"]
    for message, counts in {
        "must add up to": [sent[0] + 1, *sent[1:]],
        "no count may be negative": [-1, sent[0] + sent[1] + 1, *sent[2:]],
        "has 7 counts": [*sent, 0],
        "must be a list of int, not float": [float(sent[0]), *sent[1:-1], sent[-1] + 1],
        "must be a list of int, not Tensor": torch.tensor(sent),
    }.items():
        with pytest.raises((TypeError, ValueError), match=message):
            comm_ops.grouped_mat_mul_allto_allv(*inputs, **attributes | {"send_counts": counts})
