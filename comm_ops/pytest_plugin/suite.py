"""What a test file asks for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pytest

NODE_FIXTURE = "comm_ops_node"
REMARK = "comm_ops_finding"
"""The name of a test's user property that tells of an accepted finding or of its entry."""


@dataclass(frozen=True)
class Suite:
    op: str
    devices: Sequence[str] | None
    ranks: Sequence[int] | None
    soak_ranks: Sequence[int]
    sample: Mapping[str, int]
    options: Mapping[str, Any]


def operator_tests(
    op: str,
    *,
    devices: Sequence[str] | None = None,
    ranks: Sequence[int] | None = None,
    soak_ranks: Sequence[int] = (),
    sample: Mapping[str, int] | None = None,
    **options: Any,
) -> Callable[..., None]:
    """A test function with a node for each case, device and rank count. Give it a `test_` name.

    devices: by default, each that the operator has a kernel for.
    ranks: the rank counts; by default 2, or 1 for an operator that does not communicate.
    soak_ranks: more rank counts, whose nodes are marked `soak`.
    sample: by device, how many L1 cases run by default. The others are marked `soak`.
    options: run options, such as `impl="mine.py:fused"`, `soc="ascend950"` or `cases="big.csv"`.
        Paths are taken from the test file's folder.
    """

    @pytest.mark.comm_ops(Suite(op, devices, ranks, soak_ranks, sample or {}, options))
    def test(comm_ops_node: Any, comm_ops_jobs: Any, request: pytest.FixtureRequest) -> None:
        comm_ops_jobs.check(comm_ops_node, request.node.user_properties)

    return test
