"""The bundled tiling functions say why they refuse a call."""

import numpy as np
import pytest
from support.sim_calls import call_on_ranks

from comm_ops.declaration import find_operator
from comm_ops.errors import CallRefused


def test_tiling_names_the_rule_that_a_call_breaks():
    x = np.ones((4, 8), np.float32)
    values = {"x1": x, "x2": x, "bias": None, "output": x.copy(), "gather_out": None}
    with pytest.raises(CallRefused, match="x1's last axis must equal x2's first"):
        call_on_ranks(find_operator("tiled_all_gather_matmul"), [values])
