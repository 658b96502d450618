import ast
import math
from pathlib import Path

import comm_ops
from comm_ops.declaration import Attribute, find_operator
from comm_ops.pytorch.functions import make_function, signature_text


def test_the_stub_has_the_declared_signatures():
    stub = ast.parse(Path(comm_ops.__file__).with_suffix(".pyi").read_text())
    functions = [node for node in stub.body if isinstance(node, ast.FunctionDef)]
    operators = [node for node in functions if not node.name.startswith("_")]
    assert len(operators) >= 8
    for node in operators:
        declared = ast.parse(f"def {node.name}{signature_text(find_operator(node.name))}: ...")
        assert ast.unparse(node) == ast.unparse(declared)


def test_a_default_need_not_be_finite():
    attributes = (Attribute("low", -math.inf), Attribute("fill", math.nan))
    operator = find_operator("abs").variant("clamp", attributes=attributes)
    low, fill = make_function(operator, lambda *passed: passed[2])(None)
    assert low == -math.inf and math.isnan(fill)
