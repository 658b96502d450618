"""An output that its caller fills first is not unwritten memory, if op.py says so."""

import dataclasses

import numpy as np
import pytest
from support.c_calls import Program
from support.sim_calls import PROJECT

from comm_ops.declaration import Output, find_operator


@pytest.mark.parametrize(("declared", "rules"), [(True, set()), (False, {"uninitialized"})])
def test_adding_to_an_output_needs_its_first_values_declared(declared, rules):
    operator = find_operator("tally", PROJECT)
    if not declared:
        outputs = (Output("total", "N"),)
        operator = dataclasses.replace(operator, inputs=operator.inputs[:1], outputs=outputs)
    call, total = Program(operator), np.full(8, 10, np.int32)
    call(np.arange(8, dtype=np.int32), total)
    assert total.tolist() == list(range(10, 18))
    assert {finding["rule"] for finding in call.simulator.take_findings()} == rules
