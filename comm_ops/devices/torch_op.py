"""An operator that a simulated library registers with PyTorch, bound by its schema."""

import ctypes
from collections.abc import Iterator
from typing import Any

import torch

from comm_ops.abi.binding import plain
from comm_ops.abi.direct_binding import Origin, Wanted, origins_of, unpassed
from comm_ops.declaration import Attribute, Input, Operator, Scalar
from comm_ops.declaration.parameters import FromCommunicator, Tensor
from comm_ops.errors import DeviceError, UsageError, unknown_name
from comm_ops.packaging.provider import Provider

_ACCEPTED_VALUES: dict[str, tuple[type, ...]] = {
    "int": (int, bool),
    "float": (float, int),
    "bool": (bool,),
    "str": (str,),
}


def load_torch_library(provider: Provider) -> ctypes.CDLL:
    library = provider.load()
    if not hasattr(library, "comm_ops_torch_operators"):
        raise UsageError(
            f"{provider.operator.written_at}: its files include no header of torch, so they "
            "register no operator. For a plain function, use HostFunction"
        )
    library.comm_ops_torch_operators.restype = ctypes.c_char_p
    return library


class LoadedTorchOp:
    def __init__(self, operator: Operator, library: ctypes.CDLL, name: str) -> None:
        self.name, self._library = name, library
        served = sorted(library.comm_ops_torch_operators().decode(errors="replace").split())
        if name not in served:
            told = unknown_name("operator", name, served) if served else f"nothing is {name}"
            raise UsageError(
                f"{operator.written_at}: among what its files implement for the NPU, {told}. If a "
                'macro gives the namespace, set it as in macros=("NAME=my_ops",)'
            )
        namespace, _, rest = name.partition("::")
        packet, _, overload = rest.partition(".")
        try:
            self.function: Any = getattr(
                getattr(getattr(torch.ops, namespace), packet), overload or "default"
            )
        except AttributeError:
            raise UsageError(
                f"{operator.written_at}: {name} has an implementation, but no schema. Add the file "
                "with its m.def(...) to the files"
            ) from None
        self.origins = _bind(operator, self.function._schema)

    def raise_if_a_kernel_failed(self, message: str | None) -> None:
        """That is no refusal, though it reaches Python as the same kind of exception."""
        if code := self._library.comm_ops_torch_take_failure():
            raise DeviceError(self.name, code, (message or "").removeprefix("RuntimeError: "))


def _bind(operator: Operator, schema: Any) -> dict[str, Origin]:
    """By name, what fills each argument. One with a default may be left out."""
    assert operator.direct
    arguments = schema.arguments
    origins = origins_of(operator, [Wanted(a.name, "Tensor" in str(a.type)) for a in arguments])
    pairs = list(zip(arguments, origins, strict=True))
    problems = [
        f"nothing declared is named {argument.name}"
        for argument, origin in pairs
        if not origin and not argument.has_default_value()
    ]
    missing = (each for each in unpassed(operator, origins) if isinstance(each, Input))
    problems += [f"it has no argument for {each.name}" for each in missing]
    if len(operator.direct.names) == 1:
        taken = {plain(argument.name) for argument in arguments}
        unused = (name for name in operator.direct.arguments if plain(name) not in taken)
        problems += [f"it has no argument {name}" for name in unused]
    problems += [text for a, origin in pairs if origin for text in _type_problems(a, origin)]
    if problems:
        raise UsageError(
            f"{schema} does not fit the declaration: {'; '.join(problems)}. In "
            f"{operator.directory / 'op.py'}, give a tensor more names with aclnn=(...), or an "
            'argument its value as in arguments={"dim": -1}'
        )
    return {argument.name: origin for argument, origin in pairs if origin}


def _type_problems(argument: Any, origin: Origin) -> Iterator[str]:
    written = str(argument.type)
    kind = written.removeprefix("Optional[").removesuffix("]" * written.startswith("Optional["))
    if isinstance(origin, Tensor):
        fits = kind.startswith("List[") == (origin.count is not None)
        if origin.optional and isinstance(origin, Input) and kind == written:
            yield f"{origin.name} is optional, but {argument.name} cannot be None"
    elif isinstance(origin, Attribute | Scalar):
        value: Any = origin.default if isinstance(origin, Attribute) else origin.value
        if isinstance(value, FromCommunicator):
            value = "" if value is FromCommunicator.NAME else 0
        accepted = _ACCEPTED_VALUES.get(kind, (type(value),))
        fits = value is None or (type(value) in accepted and "Tensor" not in kind)
    else:
        return
    if not fits:
        yield f"{origin.name} cannot be passed as {written}"
