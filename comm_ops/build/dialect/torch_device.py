"""Makes host code that asks torch for NPU tensors take and make CPU tensors.

Registrations keep their key, so a source's own CPU implementation is never taken for its kernel.
"""

from comm_ops.build.dialect.unit import Unit

_REGISTERING = ("impl", "dispatch")


def rewrite_torch_device(unit: Unit) -> None:
    tokens = unit.tokens
    for index, token in enumerate(tokens):
        is_member_call = tokens[index - 1] in (".", "->") and tokens[index + 1 : index + 2] == ["("]
        names_type = token == "PrivateUse1" and tokens[index - 2 : index] == ["DeviceType", "::"]
        if (token == "kPrivateUse1" or names_type) and not _registers(unit, index):
            unit.replace(index, index + 1, "CPU" if names_type else "kCPU")
        elif token == "is_privateuseone" and is_member_call:
            unit.replace(index, index + 1, "is_cpu")
        elif token == "pin_memory" and is_member_call and tokens[index + 2] == ")":
            unit.replace(index, index + 1, "clone")
        elif token == "pinned_memory" and is_member_call and tokens[index + 2] == "true":
            unit.replace(index + 2, index + 3, "false")
        elif token == "from_blob" and tokens[index - 2] in ("at", "torch"):
            _make_reachable(unit, index)


def _registers(unit: Unit, index: int) -> bool:
    """Whether it is a whole argument, as in `m.impl("add", torch::kPrivateUse1, add)`."""
    tokens = unit.tokens
    if tokens[index + 1] != ",":
        return False
    while index > 0 and tokens[index] not in ("(", ";", "{"):
        index = (unit.opening(index) or index) - 1 if tokens[index] == ")" else index - 1
    return tokens[index] == "(" and tokens[index - 1] in _REGISTERING


def _make_reachable(unit: Unit, index: int) -> None:
    end = unit.closing(index + 1) if unit.tokens[index + 1] == "(" else None
    if end is not None:
        start = index - 3 if unit.tokens[index - 3] == "::" else index - 2
        unit.insert(start, "::comm_ops::torch_bridge::reachable(")
        unit.insert(end + 1, ")")
