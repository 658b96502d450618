"""A call on an unwritten operand is reported once its garbage can no longer be followed."""

import pytest
from support.sim_bench import launch, marked_line

ON_ONE_CORE = (
    *("selected", "mixed_with_padding", "compared", "gathered", "transposed"),
    *("sorted_as_indices", "in_the_mask_register", "in_a_result_register"),
)
ON_TWO_RANKS = ("in_a_window", "sent_by_hccl")


@pytest.mark.parametrize("kernel", ON_ONE_CORE + ON_TWO_RANKS)
def test_the_call_that_made_lost_garbage_is_reported(kernel):
    options = {"ranks": 2} if kernel in ON_TWO_RANKS else {}
    assert launch(f"lost_garbage.{kernel}", **options).texts == []
    outcome = launch(f"lost_garbage.{kernel}", variant=1, **options)
    assert outcome.at_lines() == {("uninitialized", marked_line("lost_garbage", "adds"))}
    assert all(text.startswith("error") for text in outcome.texts)


def test_garbage_that_is_followed_to_its_end_is_no_fault():
    assert launch("lost_garbage.dropped", variant=1).texts == []
