"""Optional outputs that some calls must leave out."""

import pytest

from comm_ops.cases.levels import other_forms
from comm_ops.declaration import Attribute, Input, Operator, Output
from comm_ops.declaration.resolved import Request, resolve
from comm_ops.errors import UsageError


def declare(only_if):
    return Operator(
        name="toy",
        inputs=(Input("x", "N"), Input("extra", "N", optional=True)),
        attributes=(Attribute("keep", False),),
        outputs=(Output("y", "N"), Output("z", "N", optional=True, only_if=only_if)),
        sample=(4,),
    )


def outputs_of(operator, keep=False, absent=()):
    request = Request(
        sizes=operator.sizes_of((4,), 1), dtype="float16", attributes={"keep": keep}, absent=absent
    )
    return [output.name for output in resolve(operator, request).outputs]


def test_an_output_can_follow_an_attribute_or_an_input():
    by_flag, by_input = declare(lambda keep: keep), declare(lambda extra: extra)
    assert (outputs_of(by_flag), outputs_of(by_flag, keep=True)) == (["y"], ["y", "z"])
    assert (outputs_of(by_input, absent=("extra",)), outputs_of(by_input)) == (["y"], ["y", "z"])


def test_no_case_leaves_it_out_against_its_rule():
    assert (other_forms(declare(None)), other_forms(declare(lambda keep: keep))) == (["z"], [])


def test_mistakes_are_named():
    with pytest.raises(UsageError, match="needs optional=True"):
        Output("z", "N", only_if=lambda keep: keep)
    with pytest.raises(UsageError, match="kept"):
        declare(lambda kept: kept)
