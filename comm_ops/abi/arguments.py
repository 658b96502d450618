"""Turns Python values into the C arguments of stage one."""

import ctypes
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from comm_ops.abi.binding import BY_VALUE, SCALAR, STRING, TENSOR, TENSOR_LIST, Binding, Slot
from comm_ops.abi.host_values import ARRAY_DTYPES, read_elements
from comm_ops.abi.library import FORMAT_ND, PARAM_INVALID, Acl
from comm_ops.declaration import Attribute, Scalar
from comm_ops.declaration.dtypes import DTYPES
from comm_ops.declaration.parameters import FromCommunicator
from comm_ops.declaration.shapes import Shape
from comm_ops.errors import CallRefused

_ARRAY_ITEMS: dict[str, Any] = {
    "aclIntArray*": ctypes.c_int64,
    "aclFloatArray*": ctypes.c_float,
    "aclBoolArray*": ctypes.c_bool,
}


@dataclass(frozen=True)
class TensorArgument:
    """A view of the device memory at `address`. Strides and offset count elements."""

    address: int
    shape: Sequence[int]
    dtype: str
    strides: Sequence[int] | None = None
    offset: int = 0
    storage: Sequence[int] | None = None
    """The shape of a contiguous tensor whose leading axes this view folds into one."""


@dataclass(frozen=True)
class GroupArgument:
    """A communicator as this rank sees it. The default is an empty group."""

    name: str | None = ""
    size: int = 0
    rank: int = 0


NO_COMMUNICATOR = GroupArgument(None, 1)


class Arguments:
    """`values` holds one C value per slot. `release` frees the handles among them."""

    def __init__(
        self,
        acl: Acl,
        binding: Binding,
        given: Mapping[str, Any],
        groups: Sequence[GroupArgument],
    ) -> None:
        """`groups` are in the operator's order. Those left out are empty."""
        self._acl, self._groups = acl, groups
        self._containers: list[tuple[str, int]] = []
        self.tensors: dict[str, int] = {}
        try:
            self.values = [self._convert(slot, given) for slot in binding.slots]
        except BaseException:
            self.release()
            raise

    def shape_of(self, name: str) -> tuple[int, ...]:
        """What the tensor's handle says now. An operator may have changed it."""
        sizes, count = ctypes.POINTER(ctypes.c_int64)(), ctypes.c_uint64()
        handle = self.tensors[name]
        self._acl.call("aclGetViewShape", handle, ctypes.byref(sizes), ctypes.byref(count))
        shape = tuple(sizes[: count.value])
        self._acl._ZdaPv(sizes)
        return shape

    def release(self) -> None:
        while self.tensors:
            self._acl.aclDestroyTensor(self.tensors.popitem()[1])
        while self._containers:
            kind, handle = self._containers.pop()
            getattr(self._acl, f"aclDestroy{kind}")(handle)

    def _convert(self, slot: Slot, given: Mapping[str, Any]) -> Any:
        name = slot.declared.name
        value = given[name] if name in given else self._default(slot)
        if value is None:
            return None
        if slot.c.type == TENSOR:
            self.tensors[name] = self._create_tensor(name, value)
            return self.tensors[name]
        if slot.c.type == TENSOR_LIST:
            elements = [f"{name}[{index}]" for index in range(len(value))]
            for element, tensor in zip(elements, value, strict=True):
                self.tensors[element] = self._create_tensor(element, tensor)
            # A list destroys its tensors with itself.
            return self._create_container(
                slot, ctypes.c_void_p, list(map(self.tensors.pop, elements))
            )
        if slot.c.type in BY_VALUE and isinstance(value, TensorArgument):
            return self._pass_by_value(slot, value)
        if slot.c.type in _ARRAY_ITEMS:
            return self._create_container(slot, _ARRAY_ITEMS[slot.c.type], value)
        return value.encode() if slot.c.type == STRING else value

    def _default(self, slot: Slot) -> Any:
        if isinstance(slot.declared, Attribute):
            return slot.declared.default
        if not isinstance(slot.declared, Scalar):
            return None
        value = slot.declared.value
        if not isinstance(value, FromCommunicator):
            return value
        group = self._groups[slot.group] if slot.group < len(self._groups) else GroupArgument()
        return getattr(group, value.name.lower())

    def _pass_by_value(self, slot: Slot, tensor: TensorArgument) -> int:
        kind, count = slot.c.type, math.prod(tensor.shape)
        fits = (
            tensor.dtype in ARRAY_DTYPES[kind] if kind in ARRAY_DTYPES else tensor.dtype != "int4"
        )
        if not fits or (kind == SCALAR and count != 1):
            detail = f"{slot.declared.name} has {count} elements of {tensor.dtype}"
            raise CallRefused(f"aclCreate{kind[3:-1]}", PARAM_INVALID, detail)
        strides = contiguous_strides(tensor.shape) if tensor.strides is None else tensor.strides
        elements = read_elements(self._acl, tensor, tuple(strides))
        if kind in ARRAY_DTYPES:
            values = elements.view(tensor.dtype).tolist()
            return self._create_container(slot, _ARRAY_ITEMS[kind], values)
        code = DTYPES[tensor.dtype].acl_code
        scalars = [self._acl.aclCreateScalar(each.tobytes(), code) for each in elements]
        if kind != SCALAR:
            return self._create_container(slot, ctypes.c_void_p, scalars)
        self._containers.append(("Scalar", scalars[0]))
        return scalars[0]

    def _create_container(self, slot: Slot, item: Any, values: Sequence[Any]) -> int:
        kind = slot.c.type.removeprefix("acl").removesuffix("*")
        handle = getattr(self._acl, f"aclCreate{kind}")((item * len(values))(*values), len(values))
        self._containers.append((kind, handle))
        return handle

    def _create_tensor(self, name: str, tensor: TensorArgument) -> int:
        strides = None if tensor.strides is None else tuple(tensor.strides)
        storage = tuple(tensor.storage or tensor.shape)
        view = _view(tuple(tensor.shape), tensor.dtype, strides, tensor.offset, storage)
        handle = self._acl.aclCreateTensor(*view, tensor.address)
        if not handle:
            detail = f"{name}: {self._acl.recent_error()}"
            raise CallRefused("aclCreateTensor", PARAM_INVALID, detail)
        return handle


def contiguous_strides(shape: Sequence[int]) -> tuple[int, ...]:
    strides, step = [], 1
    for length in reversed(shape):
        strides.append(step)
        step *= max(length, 1)
    return tuple(reversed(strides))


@functools.lru_cache(1024)
def _view(
    shape: Shape, dtype: str, strides: Shape | None, offset: int, storage: Shape
) -> tuple[Any, ...]:
    """The arguments of aclCreateTensor before the address. It copies the arrays."""
    dense = contiguous_strides(shape)
    strides = dense if strides is None else strides
    if (strides != dense or offset) and 0 not in shape:
        last = sum((length - 1) * step for length, step in zip(shape, strides, strict=True))
        storage = (offset + last + 1,)
    return (
        *(_int64s(shape), len(shape), DTYPES[dtype].acl_code, _int64s(strides)),
        *(offset, FORMAT_ND, _int64s(storage), len(storage)),
    )


def _int64s(values: Sequence[int]) -> Any:
    return (ctypes.c_int64 * len(values))(*values)
