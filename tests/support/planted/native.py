"""Faults behind the C ABI: in a compiled kernel, and in the two stages around it."""

import ctypes
import dataclasses
from pathlib import Path

from support.planted.catalog import CORRECT, FAULTS, Planted

from comm_ops.errors import CallRefused

OPERATOR = "faulty_gather_add"
PROJECT = Path(__file__).parent / "project"
WORKSPACE_BYTES = 1024


def unchanged(stage_one, values):
    return stage_one(values)


def plant(name, finding, says, cases, around=unchanged):
    """`around(stage_one, values)` stands in for stage one. The kernel knows its faults by name."""
    FAULTS[name] = Planted(name, OPERATOR, lambda: around, cases, finding, says)


def fault(finding, says, cases):
    return lambda around: plant(around.__name__, finding, says, cases, around)


CORRECT["the_kernel_without_a_fault"] = Planted(
    "the_kernel_without_a_fault", OPERATOR, lambda: unchanged, "x19_"
)
plant("rounds_its_last_store_up_to_32_bytes", "guard", "past the end of c", "l1_5x19_fp16")
plant("writes_a_flag_before_its_output", "guard", "4 bytes before the start of gather_out", "l0_")
plant("uses_its_input_as_scratch", "input_changed", "input a, first at byte 64", "l0_")
plant("lets_a_peer_go_before_reading_its_input", "late_read", "", "_varied_overwritten")
plant("trusts_the_flag_of_the_last_call", "previous_call", "", "fp16_varied_delayed")


def with_workspace(staged, after_launch):
    launch = staged.launch

    def launch_then(workspace):
        staged.workspace_size = 0
        launch(None)
        after_launch(workspace)

    staged.workspace_size, staged.launch = WORKSPACE_BYTES, launch_then
    return staged


@fault("guard", "16 bytes past the end of the workspace", "l0_")
def asks_for_too_little_workspace(stage_one, values):
    return with_workspace(stage_one(values), lambda at: ctypes.memset(at, 0, WORKSPACE_BYTES + 16))


@fault("workspace_read", "workspace memory that was never written", "l0_")
def takes_the_workspace_to_be_filled(stage_one, values):
    return with_workspace(stage_one(values), lambda at: ctypes.memmove(values["c"].address, at, 64))


@fault("accepted", "accepted a call in which b has shape", "fp16_b_axis1_longer")
def never_checks_the_width_of_b(stage_one, values):
    return stage_one({**values, "b": dataclasses.replace(values["b"], shape=values["c"].shape)})


@fault("wrong_code", "must give 161001", "fp16_a_null")
def has_one_code_for_every_mistake(stage_one, values):
    try:
        return stage_one(values)
    except CallRefused as refusal:
        raise CallRefused(refusal.function, 161002) from None


@fault("unclean_refusal", "wrote to c", "fp16_a_int16")
def clears_its_output_before_checking(stage_one, values):
    ctypes.memset(values["c"].address, 0, 2)
    return stage_one(values)


@fault("refused", "is valid, but was refused", "l1_0x19_fp16")
def refuses_an_empty_tensor(stage_one, values):
    if 0 in values["a"].shape:
        raise CallRefused("stage one", 161002, "a is empty")
    return stage_one(values)
