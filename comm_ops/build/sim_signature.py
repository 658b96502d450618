"""What the ranks of a simulated call must agree on, in the OpDef's names."""

from dataclasses import dataclass

from comm_ops.build.sim_agreement import filled_outputs, is_named
from comm_ops.build.sim_opdef import OpDef, SocConfig
from comm_ops.declaration.agreement import agreement_of
from comm_ops.declaration.operator import Operator

_ANY_SHAPE = 0xFFFFFFFF


@dataclass(frozen=True)
class SignatureRule:
    free_axes: dict[str, int]  # of each input that is compared, as Signature::tensor takes them
    attributes: tuple[str, ...]
    filled_outputs: tuple[str, ...] = ()  # those that hold the caller's values at the start


def signature_rule(operator: Operator, opdef: OpDef, config: SocConfig) -> SignatureRule:
    agreement = agreement_of(operator)
    free_axes = {
        defined: _ANY_SHAPE if agreed.any_shape else sum(1 << ~axis for axis in {*agreed.free_axes})
        for declared, defined in _input_names(operator, config).items()
        if (agreed := agreement.tensors.get(declared)) is not None
    }
    values = [p for p in (*operator.attributes, *operator.scalars) if p.name in agreement.values]
    attributes = [a.name for a in opdef.attributes if any(is_named(p, a.name) for p in values)]
    filled = filled_outputs(operator, config).values()
    return SignatureRule(free_axes, tuple(attributes), tuple(filled))


def _input_names(operator: Operator, config: SocConfig) -> dict[str, str]:
    """The OpDef's name for each declared input that it has."""
    names = {
        declared.name: defined.name
        for declared in operator.inputs
        for defined in config.inputs
        if is_named(declared, defined.name)
    }
    # Hand-written op_api code may rename its parameters, but seldom reorders them.
    inputs = [each for each in operator.inputs if each.name not in filled_outputs(operator, config)]
    for declared, defined in zip(inputs, config.inputs, strict=False):
        if defined.name not in names.values():
            names.setdefault(declared.name, defined.name)
    return names
