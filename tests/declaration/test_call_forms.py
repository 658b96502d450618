"""The order of a C call, transposing attributes, sizes that only a case makes up, and mistakes."""

import pytest

from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.invalid import mistakes_in
from comm_ops.declaration import Attribute, Input, Operator, Output, Scalar
from comm_ops.errors import ShapeError, UsageError

TOY = {
    "name": "toy",
    "inputs": (
        Input("x", "S, K"),
        Input("w", "K, N", transposable=True),
        Input("extra", "P", optional=True),
    ),
    "attributes": (
        Attribute("rows", 0, choose=lambda M: 2 * M),
        Attribute("turned", False, transposes="w"),
    ),
    "scalars": (Scalar("unused", None, tensor=True),),
    "outputs": (Output("y", "S, N"),),
    "shape": "M, K, N",
    "sample": (2, 3, 5),
    "case_sizes": {"S": lambda rows: rows, "P": lambda N: N + 2},
}


def call_of(operator, **fields):
    case = Case(op="toy", level="l1", shape=(2, 3, 5), dtype="float16", **fields)
    return calls_of(operator, case, (0,))[0]


def shapes_of(**fields):
    return {name: t.shape for name, t in call_of(Operator(**TOY), **fields).on(0).tensors.items()}


def test_a_case_makes_up_the_sizes_that_its_shape_lacks():
    assert shapes_of() == {"x": (4, 3), "w": (3, 5), "extra": (7,), "y": (4, 5)}
    assert call_of(Operator(**TOY), absent=("extra",)).sizes["P"] == 0


def test_a_real_call_shows_them_in_its_tensors():
    sizes = Operator(**TOY).match_inputs({"x": (9, 3), "w": (3, 5), "extra": (1,)}, 1)
    assert sizes.values == {"R": 1, "S": 9, "K": 3, "N": 5, "P": 1}


def test_an_attribute_swaps_the_axes_of_its_input():
    assert shapes_of(attributes={"turned": True})["w"] == (5, 3)
    operator, turned = Operator(**TOY), {"turned": True}
    assert operator.match_inputs({"x": (9, 3), "w": (5, 3)}, 1, turned)["N"] == 5
    with pytest.raises(ShapeError, match=r"w has shape \(3, 5\), but must be \(N, K\)"):
        operator.match_inputs({"x": (9, 3), "w": (3, 5)}, 1, turned)


def test_the_order_of_the_c_call_holds_until_a_variant_has_other_parameters():
    order = ("x", "unused", "w", "turned", "extra", "rows", "y")
    operator = Operator(**TOY, aclnn_order=order)
    assert tuple(each.name for each in operator.variant("same").parameters) == order
    assert operator.variant("other", scalars=()).parameters[1].name == "w"


def test_l2_makes_the_listed_mistakes():
    def listed(rows, K):
        return {"odd": {"rows": rows + 1}, "short": {"x": (1, K)}, "lacking": {"extra": None}}

    found = mistakes_in(call_of(Operator(**TOY, mistakes=listed)), 0)
    assert (found["odd"].values, found["short"].shapes) == ({"rows": 5}, {"x": (1, 3)})
    assert 161001 in found["lacking"].codes and 161001 not in found["short"].codes


@pytest.mark.parametrize(
    ("listed", "words"), [(["odd"], "must return a dict"), ({"odd": {"z": 1}}, "must change")]
)
def test_mistakes_that_are_not_listed_properly(listed, words):
    with pytest.raises(UsageError, match=words):
        mistakes_in(call_of(Operator(**TOY, mistakes=lambda: listed)), 0)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"aclnn_order": ("x", "w")}, "aclnn_order must list extra once"),
        ({"aclnn_order": ("z",)}, "unknown name in aclnn_order"),
        ({"attributes": (Attribute("rows", 0, transposes="w"),)}, "must be a bool"),
        ({"attributes": (Attribute("rows", False, transposes="x"),)}, "one transposable tensor"),
        ({"requires": lambda M: None}, "unknown name 'M'"),
        ({"case_sizes": {**TOY["case_sizes"], "Q": lambda: 1}}, "an input must have it"),
        ({"case_sizes": {"S": lambda: 1}}, "size P must appear"),
    ],
)
def test_a_faulty_declaration_is_refused(changes, words):
    with pytest.raises(UsageError, match=words):
        Operator(**{**TOY, **changes})


def test_a_null_tensor_has_no_value():
    with pytest.raises(UsageError, match="its one value is None"):
        Scalar("unused", 0, tensor=True)
