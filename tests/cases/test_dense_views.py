"""A kernel that takes transposed views, but none with gaps."""

import pytest

from comm_ops.cases.case import Case
from comm_ops.cases.selection import skip_reason
from comm_ops.declaration import Limits, find_operator

DENSE = find_operator("all_gather_add").variant("dense", limits={"all": Limits(dense=True)})


@pytest.mark.parametrize("layout", ["contiguous", "transposed", "offset", "sliced"])
def test_only_views_with_gaps_skip(layout):
    case = Case(op="dense", level="l1", shape=(8, 16), dtype="float16", layout=layout)
    reason = skip_reason(DENSE, case, device="sim", soc="ascend910b", world_size=2, impl="aclnn")
    assert reason == ("on sim, a view must have no gaps" if layout == "sliced" else None)
