"""One call of an operator with its inputs and golden, with no device and no other process."""

from comm_ops.cases.blocks import Block
from comm_ops.cases.calls import calls_of
from comm_ops.cases.case import Case
from comm_ops.cases.inputs import make_input
from comm_ops.checking.reference import Reference
from comm_ops.declaration import find_operator


def make_call(operator, shape, dtype="float16", data="uniform", ranks=2, **fields):
    operator = find_operator(operator) if isinstance(operator, str) else operator
    case = Case(op=operator.name, level="l1", shape=shape, dtype=dtype, data=data, **fields)
    return calls_of(operator, case, tuple(range(ranks)))[0]


def inputs_of(call, rank):
    return {tensor.name: make_input(call, tensor, rank) for tensor in call.inputs}


def whole_reference(call, rank=0):
    return Reference(call, Block(call.sizes, {}), rank)
