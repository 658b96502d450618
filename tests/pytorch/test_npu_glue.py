import json
import sys
from pathlib import Path

import pytest
from support.cann_stand_in import stand_in_environment
from support.packages import succeed


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    program = Path(__file__).with_name("torch_npu_stand_in.py")
    output = succeed(
        [sys.executable, program], stand_in_environment(tmp_path_factory.mktemp("npu"))
    )
    return json.loads(output.splitlines()[-1])


def test_the_call_order_against_a_stand_in_for_torch_npu(seen):
    assert seen["calls"] == 2 * [
        "select the device",
        "name the communicator of rank 0",
        "stage one",
        "allocate the workspace",
        "read the stream",
        "stage two",
    ]
    # Each launch saw the input that was still in the task queue when it was called.
    assert seen["sums"] == [8.0, 16.0]


@pytest.mark.parametrize(("name", "number"), [("b", 29), ("c", 29), ("a", 3), ("a", 50)])
def test_a_private_format_is_refused_before_stage_one(seen, name, number):
    text = seen["formats"][f"{name} {number}"]
    assert text.startswith(f"{name} is stored in the private NPU format {number}")
    assert f"torch_npu.npu_format_cast({name}, 2)" in text


def test_plain_formats_other_than_nd_are_taken(seen):
    assert seen["formats"]["a 0"] is seen["formats"]["a 30"] is None


def test_a_group_on_two_hosts_is_refused_on_ascend910b(seen):
    refused = "group: on ascend910b, all_gather_add needs its 2 cards in one host, not in 2"
    assert seen["hosts"] == [None, refused]


def test_a_kernel_is_built_for_the_cards_own_chip(seen):
    assert seen["built for"] == "ascend910_93"
