import json
import sys
from pathlib import Path

import pytest
from support.cann_stand_in import stand_in_environment
from support.packages import succeed

LAUNCH = [
    "select the device",
    "name the communicator of rank 0",
    "stage one",
    "allocate the workspace",
    "read the stream",
    "stage two",
]
NEW_CALL = ["check the call", "select the device", *LAUNCH]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    program = Path(__file__).with_name("torch_npu_stand_in.py")
    output = succeed(
        [sys.executable, program], stand_in_environment(tmp_path_factory.mktemp("npu"))
    )
    return json.loads(output.splitlines()[-1])


@pytest.mark.parametrize(
    ("name", "ran", "total"),
    [
        ("first", NEW_CALL, 8),
        ("second", LAUNCH, 16),
        ("other addresses", LAUNCH, 24),
        ("first without out", ["check the call", *LAUNCH], 32),
        ("without out", LAUNCH, 40),
        ("other stream", LAUNCH, 48),
        ("other shape", NEW_CALL, 32),
    ],
)
def test_a_call_is_checked_once_and_launched_in_order(seen, name, ran, total):
    assert seen[name]["ran"] == ran
    # Each launch saw the input that was still in the task queue when it was called.
    assert seen[name]["sum"] == total


def test_a_remembered_call_follows_the_stream_and_the_communicator(seen):
    assert (seen["second"]["stream"], seen["other stream"]["stream"]) == (0, 1)
    *earlier, last = seen["names"]
    assert len(set(earlier)) == 1 and last == "made again"


def test_a_remembered_call_notices_an_overlap(seen):
    assert seen["overlap"]["error"].startswith("out (c) overlaps b")
    assert "stage one" not in seen["overlap"]["ran"]


def test_new_sizes_and_counts_reach_the_card_without_a_full_check(seen):
    *right, wrong = seen["counts"]
    assert ["check the call" in each["ran"] for each in right] == [True, False, False]
    assert [each["sum"] for each in right] == [16 * 5, 16 * 4, 16 * 11]
    assert "no count may be negative" in wrong["error"]


def test_without_a_compiler_each_call_is_checked(seen):
    assert [(each["ran"][0], each["sum"]) for each in seen["no compiler"]] == [
        ("check the call", 8),
        ("check the call", 16),
    ]


def test_a_plan_only_launches(seen):
    assert [each["ran"] for each in seen["plan"]] == [LAUNCH, LAUNCH]


def test_a_destroyed_group_is_refused_and_not_kept(seen):
    for each in seen["destroyed"]:
        assert "was destroyed" in each["error"] and "stage one" not in each["ran"]
    assert seen["group is freed"]


@pytest.mark.parametrize(("name", "number"), [("b", 29), ("c", 29), ("a", 3), ("a", 50)])
def test_a_private_format_is_refused_before_stage_one(seen, name, number):
    refused = seen["formats"][f"{name} {number}"]
    assert refused["error"].startswith(f"{name} is stored in the private NPU format {number}")
    assert f"torch_npu.npu_format_cast({name}, 2)" in refused["error"] and not refused["ran"]


def test_plain_formats_other_than_nd_are_taken(seen):
    assert seen["formats"]["a 0"]["ran"] == seen["formats"]["a 30"]["ran"] == LAUNCH


def test_a_group_on_two_hosts_is_refused_on_ascend910b(seen):
    one, two = seen["hosts"]
    assert "stage one" in one["ran"] and "stage one" not in two["ran"]
    refused = "group: on ascend910b, all_gather_add needs its 2 cards in one host, not in 2"
    assert two["error"] == refused


def test_a_kernel_is_built_for_the_cards_own_chip(seen):
    assert seen["built for"] == "ascend910_93"


def test_cann_sees_leading_axes_as_one_in_the_view_and_in_the_storage(seen):
    call = seen["leading axes"]
    assert call["views and storages"] == [2 * [e] for e in ([6, 256], [256, 4], [6, 4], [6, 256])]
    assert call["sum"] == 6 * 4 * 256
