import pytest

from comm_ops.declaration import find_operator
from comm_ops.declaration.shapes import parse_shape
from comm_ops.errors import ShapeError


def shapes_of(name, shape, ranks):
    operator = find_operator(name)
    sizes = operator.sizes_of(shape, ranks)
    return {tensor.name: tensor.rule.shape(sizes) for tensor in operator.tensors}


@pytest.mark.parametrize(
    "text",
    ["240x256", "240X256", "240×256", "240*256", "(240, 256)", "[240,256,]", " ２４０ x 256 "],
)
def test_spellings_of_a_shape(text):
    assert parse_shape(text) == (240, 256)


@pytest.mark.parametrize(
    "text", ["", "x", "240x", "-1x2", "2.5x2", "2**8", "1e3", "(2,3", "9" * 30]
)
def test_what_is_not_a_shape(text):
    with pytest.raises(ShapeError, match="is not a shape"):
        parse_shape(text)


def test_the_rank_count_multiplies_and_divides():
    assert shapes_of("all_gather_add", (3, 0), 5)["c"] == (15, 0)
    assert shapes_of("matmul_reduce_scatter", (6, 4, 5), 3)["output"] == (2, 5)
    with pytest.raises(ShapeError, match="M = 7 must be a multiple of R = 3"):
        shapes_of("matmul_reduce_scatter", (7, 4, 5), 3)


def test_leading_axes_fold_and_unfold():
    assert shapes_of("abs", (2, 3, 4), 1)["y"] == (2, 3, 4)
    assert shapes_of("matmul_all_reduce", (2, 3, 4, 5), 2)["output"] == (2, 3, 5)
    assert shapes_of("matmul_all_reduce_add_rms_norm", (6, 4, 5), 2)["residual"] == (1, 6, 5)


def test_outputs_take_the_most_detailed_leading_axes():
    operator = find_operator("matmul_all_reduce_add_rms_norm")
    shapes = {"x1": (6, 4), "x2": (4, 5), "residual": (2, 3, 5), "gamma": (5,)}
    assert operator.outputs[0].rule.shape(operator.match_inputs(shapes, 2)) == (2, 3, 5)
    with pytest.raises(ShapeError, match=r"residual has shape \(2, 3, 5\)"):
        operator.match_inputs({**shapes, "x1": (3, 2, 4)}, 2)


def test_a_mismatch_names_the_argument_and_the_rule():
    operator = find_operator("all_gather_add")
    with pytest.raises(
        ShapeError, match=r"b has shape \(5, 4\), but must be \(R\*M, N\) with R = 2"
    ):
        operator.match_inputs({"a": (3, 4), "b": (5, 4)}, 2)
    with pytest.raises(ShapeError, match=r"a has shape \(3,\), but must have 2 dimensions"):
        operator.match_inputs({"a": (3,), "b": (6, 4)}, 2)
