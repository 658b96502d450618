"""Outputs for which the golden gives only the first rows."""

import tracemalloc

import numpy as np
import pytest
from support.calls import inputs_of, make_call
from support.toy_operators import declare

from comm_ops.checking.compare import compare_outputs
from comm_ops.checking.computed_shapes import wrong_shapes
from comm_ops.checking.standards import Standard
from comm_ops.errors import CodeError, UsageError
from comm_ops.harness.capacity import tensor_bytes

ROWS, COLUMNS = 40, 16


def selecting(project, result="x[rank][x[rank][:, 0] > 0] / 3", room="2*M", more=""):
    """The number of rows depends on values that the bounds and explanations alter."""
    declaration = (
        f'inputs=(Input("x", "M, N"),), sample=({ROWS}, {COLUMNS}), dtypes=("float16",), '
        f'outputs=(Output("y", "{room}, N", partly_filled=True),), {more}'
    )
    operator = declare(project, "toy", declaration, "x", result)
    call = make_call(operator, (ROWS, COLUMNS), ranks=1)
    x = inputs_of(call, 0)["x"]
    return call, x[x[:, 0] > 0] * np.float16(1 / 3)


def mismatches(call, y, **keywords):
    return compare_outputs(call, 0, {"y": y}, Standard(), **keywords)


def test_the_rows_after_the_goldens_may_hold_anything_or_be_missing(tmp_path):
    call, right = selecting(tmp_path)
    assert mismatches(call, right) == []
    assert mismatches(call, np.resize(right, (2 * ROWS, COLUMNS))) == []


def test_a_computed_shape_must_be_that_of_the_goldens_rows(tmp_path):
    call, right = selecting(tmp_path)
    assert wrong_shapes(call, 0, {"y": right.shape}) == []
    for shape in (right.shape[::-1], (len(right) - 1, COLUMNS), (2 * ROWS, COLUMNS)):
        (problem,) = wrong_shapes(call, 0, {"y": shape})
        assert f"{shape} for y, but the golden has {right.shape}" in problem.text


def test_a_wrong_element_is_found_at_its_place(tmp_path):
    call, y = selecting(tmp_path)
    y[-1, 5] += 1
    (found,) = mismatches(call, np.resize(y, (2 * ROWS, COLUMNS)))
    assert (found.count, found.total, found.index) == (1, y.size, [len(y) - 1, 5])


def test_a_defined_row_that_was_left_unread_counts_as_never_written(tmp_path):
    call, right = selecting(tmp_path)
    (found,) = mismatches(call, right[:-2])
    assert (found.count, found.patterns) == (2 * COLUMNS, ["never_written"])


def test_the_result_of_another_call_is_recognised(tmp_path):
    call, _ = selecting(tmp_path)
    others = (make_call(call.operator, (ROWS, COLUMNS), ranks=1, seed=seed) for seed in range(1, 9))
    other = max(others, key=lambda each: (inputs_of(each, 0)["x"][:, 0] > 0).sum())
    x = inputs_of(other, 0)["x"]
    stale = x[x[:, 0] > 0] * np.float16(1 / 3)
    (found,) = mismatches(call, stale, other_calls=[("the previous call", other)])
    assert found.patterns == ["previous_call"]


def test_checking_costs_no_memory_for_the_undefined_rows(tmp_path):
    call, right = selecting(tmp_path, room="100000*M")
    assert mismatches(call, right) == []
    tracemalloc.start()
    assert mismatches(call, right) == []
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tensor_bytes(call.operator, call.case, 1) / 100


@pytest.mark.parametrize("result", ["np.vstack([x[0]] * 3)", "x[0][:, 1:]", "x[0][0]", "1.0"])
def test_more_rows_or_another_shape_is_a_mistake_in_the_golden(tmp_path, result):
    with pytest.raises(CodeError, match="which is declared as"):
        mismatches(*selecting(tmp_path, result))


@pytest.mark.parametrize(
    ("fields", "words"),
    [({"room": "M..."}, "needs a first axis"), ({"more": "separable=('N',)"}, "cannot go with")],
)
def test_it_needs_a_first_axis_and_a_whole_golden(tmp_path, fields, words):
    with pytest.raises(UsageError, match=words):
        selecting(tmp_path, **fields)
