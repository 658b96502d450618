"""How a declaration appears in Python. It is read during `import torch`, so it imports little."""

from comm_ops.declaration import Attribute, Group, Operator, Output

BACKWARD = "all_reduce_backward"


def other_groups(operator: Operator) -> dict[str, Group]:
    """By keyword, the groups after the first that can have ranks."""
    return {f"group_{each.name.lower()}": each for each in operator.groups[1:] if any(each.sizes)}


def group_positions(operator: Operator) -> dict[str, int]:
    """By keyword, where the groups of an operator that communicates stand among its arguments."""
    names = ["group", *other_groups(operator)] if operator.communicates else []
    first = len(operator.inputs) + len(operator.attributes)
    return {name: index for index, name in enumerate(names, first)}


def returned_outputs(operator: Operator) -> list[Output]:
    """What is written in place is not returned."""
    return [output for output in operator.outputs if not output.overwrites]


def is_ordinary(operator: Operator) -> bool:
    """Whether it takes single tensors on one group, and returns new ones."""
    return (
        any(not each.optional for each in operator.inputs)
        and 0 < len(operator.outputs) == len(returned_outputs(operator))
        and all(each.count is None for each in operator.tensors)
        and not all(each.only_if for each in operator.outputs)
        and not other_groups(operator)
    )


def follows_shapes(attribute: Attribute) -> bool:
    """Whether it is a count or a list of counts, which may change from call to call as sizes do."""
    return attribute.item_type is int and attribute.choose is not None


def options_of(operator: Operator) -> dict[str, tuple[str, ...]]:
    """The keywords that only derivatives read, and the values of each, with the default first."""
    is_all_reduce = operator.collective == "all_reduce" and operator.communicates
    shared = is_all_reduce and is_ordinary(operator) and all(e.shared for e in operator.outputs)
    taken = any(each.name == BACKWARD for each in (*operator.inputs, *operator.attributes))
    return {BACKWARD: ("sum", "identity")} if shared and not taken else {}
