import inspect
import math
import runpy
from pathlib import Path

import pytest

import comm_ops
from comm_ops.declaration import Attribute, find_operator
from comm_ops.pytorch.functions import make_function


def test_the_stub_has_the_declared_signatures():
    stub = runpy.run_path(Path(comm_ops.__file__).with_suffix(".pyi"), run_name="stub")
    operators = {
        name: each
        for name, each in stub.items()
        if getattr(each, "__module__", "") == "stub" and not name.startswith("_")
    }
    assert len(operators) >= 8
    for name, declared in operators.items():
        assert inspect.signature(getattr(comm_ops, name)) == inspect.signature(declared), name


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [((), {}), ((1,), {}), ((1,) * 6, {}), ((1, 2), {"x1": 1}), ((1, 2), {"grop": 1})],
)
def test_arguments_that_do_not_fit_get_pythons_own_error(arguments, keywords):
    def matmul_all_reduce(x1, x2, bias=None, group=None, out=None, *, all_reduce_backward="sum"):
        pass

    matmul_all_reduce.__qualname__ = "matmul_all_reduce"
    messages = []
    for function in (matmul_all_reduce, comm_ops.matmul_all_reduce):
        with pytest.raises(TypeError) as raised:
            function(*arguments, **keywords)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_a_default_need_not_be_finite():
    attributes = (Attribute("low", -math.inf), Attribute("fill", math.nan))
    operator = find_operator("abs").variant("clamp", attributes=attributes)
    low, fill = make_function(operator, lambda *passed: passed[2])(None)
    assert low == -math.inf and math.isnan(fill)
