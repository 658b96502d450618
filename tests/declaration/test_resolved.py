"""What one rank's call comes to, and which declarations are refused."""

import pytest

from comm_ops.declaration import (
    GROUP,
    Attribute,
    FromCommunicator,
    Group,
    Input,
    Limits,
    Operator,
    Output,
    Scalar,
    find_operator,
)
from comm_ops.declaration.agreement import AgreedTensor, agreement_of
from comm_ops.declaration.chains import whole_of
from comm_ops.declaration.groups import group_parts
from comm_ops.declaration.resolved import Request, resolve
from comm_ops.errors import ShapeError, UsageError

DISPATCH = find_operator("moe_distribute_dispatch_v2")
COMBINE = find_operator("moe_distribute_combine_v2")


def declare(**fields):
    usual = {"inputs": (Input("x", "M, N"),), "outputs": (Output("y", "M, N"),), "sample": (4, 8)}
    return Operator(name="toy", **{**usual, **fields})


def dispatch(shape, ranks, rank=0, soc=None, absent=("scales", "x_active_mask"), **attributes):
    defaults = {each.name: each.default for each in DISPATCH.attributes}
    request = Request(
        sizes=DISPATCH.sizes_of(shape, ranks),
        dtype="bfloat16",
        attributes={**defaults, "moe_expert_num": shape[3], **attributes},
        rank=rank,
        absent=absent,
        soc=soc,
    )
    return resolve(DISPATCH, request)


def test_sizes_follow_from_attributes_a_minimum_and_the_rank():
    shared = {"shared_expert_num": 1, "shared_expert_rank_num": 2, "global_bs": 8 * 10}
    first, later = (dispatch((7, 1024, 4, 18), 8, rank, **shared).tensors for rank in (1, 2))
    assert (first["expand_x"].shape, first["expert_token_nums"].shape) == ((10 * 4, 1024), (1,))
    assert (later["expand_x"].shape, later["expert_token_nums"].shape) == ((80 * 3, 1024), (3,))


def test_an_attribute_picks_the_row_of_dtypes():
    plain, quantised = (dispatch((8, 1024, 2, 8), 2, quant_mode=mode) for mode in (0, 2))
    assert (plain.tensors["expand_x"].dtype, plain.outputs[0].moved) == ("bfloat16", True)
    assert (quantised.tensors["expand_x"].dtype, quantised.outputs[0].moved) == ("int8", False)


def test_the_window_is_that_of_the_vendors_example():
    call = dispatch((128, 7168, 8, 256), 16, soc="ascend910_93")
    assert call.window_bytes("npu", "ascend910_93") == 956 * 2**20


@pytest.mark.parametrize(
    ("shape", "ranks", "soc", "reason"),
    [
        ((8, 512, 2, 8), 2, "ascend910_93", "H must be at least 1024, not 512"),
        ((8, 1040, 2, 8), 8, "ascend910b", "H must be a multiple of 32, not 1040"),
        (
            (8, 1024, 2, 8),
            4,
            "ascend910b",
            "the rank count must be a multiple of 8 up to 64, not 4",
        ),
        ((300, 1024, 2, 8), 8, "ascend910b", "Bs must be at most 256, not 300"),
    ],
)
def test_each_chip_has_its_limits(shape, ranks, soc, reason):
    assert dispatch(shape, ranks, soc=soc).excluded("sim", soc).startswith(reason)
    assert dispatch(shape, ranks).excluded("cpu", None) is None


def test_a_rule_of_the_operator_is_told_before_a_size_can_fail():
    with pytest.raises(ShapeError, match="shared_expert_rank_num must be less than the rank count"):
        dispatch((8, 1024, 2, 8), 2, shared_expert_rank_num=2)


def test_sizes_are_solved_over_all_inputs_in_any_order():
    inputs = (Input("flat", "M*N"), Input("joined", "S, N"), Input("b", "P"), Input("a", "M, 2"))
    operator = declare(
        inputs=inputs, sizes={"S": lambda M, P: M + P}, shape="M, N, P", sample=(1, 1, 1)
    )
    shapes = {"flat": (12,), "joined": (8, 4), "b": (5,), "a": (3, 2)}
    assert operator.match_inputs(shapes, 1).values == {"R": 1, "M": 3, "N": 4, "P": 5, "S": 8}
    with pytest.raises(ShapeError, match=r"joined has shape \(9, 4\), but must be \(S, N\)"):
        operator.match_inputs({**shapes, "joined": (9, 4)}, 1)


def test_combine_finds_its_sizes_though_its_first_input_depends_on_the_later_ones():
    shapes = {"expand_x": (40, 64), "expert_ids": (8, 2), "expert_scales": (8, 2)}
    shapes |= {"assist_info_for_combine": (128 * 32,), "ep_send_counts": (8,)}
    sizes = COMBINE.match_inputs({**shapes, "x_active_mask": (8, 2)}, 2, {"moe_expert_num": 8})
    assert (sizes["A"], sizes["H"], sizes["Bs"]) == (32, 64, 8)
    with pytest.raises(ShapeError, match=r"must be at least \(A, H\)"):
        COMBINE.match_inputs({**shapes, "expand_x": (31, 64)}, 2, {"moe_expert_num": 8})


def test_the_last_group_holds_neighbours():
    assert group_parts({"EP": 3, "TP": 2}, "EP") == [(0, 2, 4), (1, 3, 5)]
    assert group_parts({"EP": 3, "TP": 2}, "TP") == [(0, 1), (2, 3), (4, 5)]
    assert group_parts({"EP": 3, "TP": 0}, "EP") == [(0, 1, 2)]
    assert group_parts({"EP": 3, "TP": 0}, "TP") == []


def test_ranks_agree_on_all_that_is_not_listed():
    agreement = agreement_of(DISPATCH)
    assert agreement.tensors["x"] == AgreedTensor(free_axes=(-2,))
    assert agreement.tensors["scales"] == AgreedTensor()
    assert "x_active_mask" not in agreement.tensors and "global_bs" in agreement.values
    assert list(agreement_of(find_operator("matmul_all_reduce")).tensors) == ["x1", "x2"]


def test_a_rank_number_that_is_a_plain_attribute_need_not_agree():
    names = ("ep_rank_id", "rank_", "rank_size", "top_k")
    attributes = tuple(Attribute(name, 0) for name in names)
    assert agreement_of(declare(attributes=attributes)).values == ("rank_size", "top_k")
    assert agreement_of(declare(attributes=attributes, per_rank=())).values == names


def test_a_chain_takes_the_inputs_that_no_step_provides():
    inputs = {each.name: each.optional for each in whole_of(COMBINE).inputs}
    assert inputs == {
        "x": False,
        "expert_ids": False,
        "scales": True,
        "x_active_mask": True,
        "expert_scales": False,
        "shared_expert_x": True,
    }


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: declare(outputs=(Output("y", "A, N"),)), "size A must appear"),
        (lambda: declare(inputs=Input("x", "M, N")), "inputs must be a tuple of Input"),
        (lambda: declare(sizes={"A": lambda M, topk: M}), "takes an unknown name 'topk'"),
        (lambda: declare(sizes={"A": lambda B: B, "B": lambda A: A}), "depends on itself"),
        (lambda: declare(sizes={"A": "count"}), "must be a function or name an int attribute"),
        (lambda: declare(sizes={"M": lambda N: N}), "is given by shape="),
        (lambda: declare(per_rank=("x",)), "unknown name in per_rank 'x'"),
        (lambda: declare(per_rank=("M",), separable=("M",)), "separable cannot go with"),
        (lambda: declare(attributes=(Attribute("k", 0, choose=lambda rank: rank),)), "per_rank"),
        (lambda: declare(dtype_rows=({"x": "fp16", "z": "int8"},)), "name in dtype_rows 'z'"),
        (lambda: declare(dtype_rows=({"y": "int8"},)), "must give the dtype of x"),
        (lambda: declare(dtype_rows=({"x": "fp16"},), dtypes=("fp32",)), "none of dtype_rows"),
        (lambda: declare(outputs=(Output("y", "N", overwrites="x"),)), "needs its shape and dtype"),
        (lambda: declare(inputs=(Input("x", "M, N", taken_from="y"),)), "after= must name"),
        (lambda: declare(groups=(Group("EP"), Group("TP")), scalars=(GROUP,)), "TP needs sizes"),
        (lambda: declare(scalars=(Scalar("g", FromCommunicator.NAME, group="TP"),)), "group 'TP'"),
        (lambda: declare(limits={"all": Limits(attributes={"k": (1,)})}), "attribute 'k'"),
        (
            lambda: declare(scenarios=lambda R: [], shapes=((1, 2),)),
            "shapes and tiles have no effect",
        ),
        (lambda: Output("y", "N", opaque=True, atol=1), "opaque, so atol would have no effect"),
        (lambda: Output("y", "N", moved=True, rtol=0.1), "moved, so atol and rtol would have no"),
        (lambda: Output("y", "N", atol=-1), "must be finite, and at least 0"),
        (lambda: Input("x", "M, N", or_shape="N, M"), "another, fixed number of axes"),
        (lambda: Input("x", "N", or_shape=("1", "M, N", "1")), "or only numbers"),
        (lambda: declare(dtype_from="z"), "tensor with no fixed dtype 'z'"),
        (lambda: declare(dtype_rows=({"x": "fp16", "y": None},)), "y is no optional input"),
        (lambda: Attribute("k", None), "must be a bool, int, float, str or a tuple"),
    ],
)
def test_a_declaration_that_cannot_be_followed_is_refused(make, message):
    with pytest.raises(UsageError, match=message):
        make()
