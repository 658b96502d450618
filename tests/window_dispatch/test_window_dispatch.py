import numpy as np
import pytest
from support.sim_calls import call_on_ranks

from comm_ops.declaration import find_operator
from comm_ops.errors import CallRefused, DeviceError
from comm_ops.pytest_plugin import operator_tests

test_window_dispatch = operator_tests(
    "window_dispatch", soak_ranks=(1, 3, 4, 8), sample={"sim": 8}, strict=True
)


def dispatch_on_one_rank(x, expert_ids, experts, mask=None):
    """Quantises, and returns the arguments after the call."""
    operator, rows = find_operator("window_dispatch"), expert_ids.size
    values = {attribute.name: attribute.default for attribute in operator.attributes}
    values |= {"moe_expert_num": experts, "quant_mode": 2, "scales": None, "expert_scales": None}
    values |= {
        "x": x.astype(np.float16),
        "expert_ids": expert_ids.astype(np.int32),
        "x_active_mask": mask,
        "expand_x": np.ones((rows, x.shape[1]), np.int8),
        "dynamic_scales": np.ones(rows, np.float32),
        "assist_info_for_combine": np.zeros(128 * rows, np.int32),
        "expert_token_nums": np.zeros(experts, np.int64),
        "ep_recv_counts": np.zeros(experts, np.int32),
        "tp_recv_counts": np.zeros(0, np.int32),
        "expand_scales": np.zeros(rows, np.float32),
    }
    assert call_on_ranks(operator, [values]) == []
    return values


def test_ties_go_to_even_and_a_row_of_zeros_gets_scale_zero():
    x = np.array([[0.5, 1.5, -2.5, 127], [0, 0, 0, 0]])
    after = dispatch_on_one_rank(x, np.array([[1], [0]]), 2)
    assert after["expand_x"].tolist() == [[0, 0, 0, 0], [0, 2, -2, 127]]
    assert after["dynamic_scales"].tolist() == [0, 1]


def test_an_expert_that_does_not_exist_stops_the_kernel():
    with pytest.raises(DeviceError, match="Trap"):
        dispatch_on_one_rank(np.ones((1, 4)), np.array([[2]]), 2)


def test_the_tiling_refuses_a_window_that_is_too_small(monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")
    with pytest.raises(CallRefused, match="at least 2 MB, but it is 1"):
        dispatch_on_one_rank(np.ones((128, 8192)), np.zeros((128, 1)), 1)


@pytest.mark.soak
def test_the_largest_sizes_fit_in_ub():
    mask = np.zeros((512, 16), bool)
    mask[511, 15] = True
    expert_ids = np.arange(mask.size).reshape(mask.shape) % 1024
    after = dispatch_on_one_rank(np.full((512, 8192), -3), expert_ids, 1024, mask)
    assert np.flatnonzero(after["expert_token_nums"]).tolist() == [1023]
    assert (after["expand_x"][0] == -127).all()
