"""A gather through windows. Its attribute `fault` plants one; the environment shapes op.py."""

import os

from comm_ops.declaration import (
    GROUP,
    RANK_SIZE,
    Attribute,
    Input,
    Limits,
    Operator,
    Output,
    Scenario,
)

PLAN = os.environ.get("PLANTED_PLAN", "").split()
COUNTERS = ("none", "signed_counter", "ring_of_1000", "host_counter", "no_counter")


def wrapping(R):
    yield Scenario(shape=(1, 8), gate=True)
    for fault in COUNTERS:
        yield Scenario(shape=(1, 8), sequence="wrapping", attributes={"fault": fault})


OPERATOR = Operator(
    name="window_gather",
    inputs=(Input("x", "M, N"),),
    attributes=(
        Attribute("fault", os.environ.get("PLANTED_FAULT", "none")),
        Attribute("layout", 1, between=(0, 4)),
    ),
    scalars=(GROUP, RANK_SIZE),
    outputs=(Output("y", "R*M, N", moved=True, shared=True),),
    dtypes=("float32",),
    collective="all_gather",
    sample=(64, 8),
    scenarios=wrapping if "wrapping" in PLAN else None,
    fixed_per_communicator=() if "shared" in PLAN else ("layout",),
    limits={
        "all": Limits(
            sizes={"M": (0, 64), "N": (1, 8192)},
            window_bytes=lambda R, M, N: 4096 + 4 * R * M * N,
            exact="exact" in PLAN,
        )
    },
    include_dirs=("../../../../../experimental/mc2/window_common",),
)
