"""leading_axes, autocast and placements: what a declaration may say, and what a variant keeps."""

import pytest

from comm_ops.declaration import GROUP, Input, Operator, Output, find_operator
from comm_ops.errors import UsageError

TOY = {
    "name": "toy",
    "inputs": (Input("x", "M, K"), Input("w", "K, N")),
    "scalars": (GROUP,),
    "outputs": (Output("y", "R*M, N"),),
    "shape": "M, K, N",
    "sample": (2, 3, 5),
}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"leading_axes": "N"}, "first axis of a required input, not 'N'"),
        ({"leading_axes": True}, "first axis of a required input, not True"),
        ({"leading_axes": "K"}, r"x can have it only as a factor of its first axis"),
        ({"leading_axes": "M", "per_rank": ("M",)}, "differs by rank"),
        ({"leading_axes": "M", "sizes": {"T": lambda M: M + 1}}, "it is in sizes"),
        ({"leading_axes": "M", "outputs": (Output("y", "M, N", longer=True),)}, "y cannot have"),
        ({"autocast": ("x",)}, "True or False"),
        ({"placements": ("x",)}, "must be a dict"),
        ({"placements": {"z": 0}}, "unknown tensor in placements"),
        ({"placements": {"x": 2}}, r'an axis of \(M, K\) or "partial", not 2'),
        ({"placements": {"y": "partial"}}, r"an axis of \(R\*M, N\), not 'partial'"),
    ],
)
def test_a_wrong_field_is_named(fields, message):
    with pytest.raises(UsageError, match=message):
        Operator(**TOY | fields)


def test_a_variant_keeps_only_what_was_said_of_its_shapes():
    shipped = find_operator("all_gather_matmul")
    same = shipped.variant("mine", dtypes=("float16",))
    assert (same.leading_axes, same.autocast, same.placements) == ("M", True, shipped.placements)
    for changes in ({"inputs": shipped.inputs[:2]}, {"per_rank": ("M",), "separable": ()}):
        other = shipped.variant("mine", **changes)
        assert (other.leading_axes, other.autocast, other.placements) == (None, True, {})
