"""`print` of LocalTensor, GlobalTensor, half and bfloat16_t, with their values."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import Any

import gdb
import gdb.xmethod

from . import cores, elements

_TENSOR = re.compile(r"AscendC::(Local|Global)Tensor<.*>")
_SHORT_FLOATS = {"comm_ops::sim::Float16<5>": "float16", "comm_ops::sim::Float16<8>": "bfloat16"}
_INT4 = "comm_ops::sim::Int4"
_SHOWN_WITHOUT_A_SIZE = 16


def install() -> None:
    gdb.pretty_printers.append(_printer_for)
    gdb.xmethod.register_xmethod_matcher(None, _TensorMethods("comm-ops tensors"))


def tensor_address(value: gdb.Value) -> int | None:
    """Where a tensor's elements are on the host; None for anything else."""
    return int(_data(_referent(value))) if _TENSOR.fullmatch(_type_name(value.type)) else None


def _is_local(tensor: gdb.Value) -> bool:
    return _type_name(tensor.type).startswith("AscendC::LocalTensor")


def _data(tensor: gdb.Value) -> gdb.Value:
    """A pointer to the first element. A LocalTensor holds only its offset in the core's UB."""
    if not _is_local(tensor):
        return tensor["data_"]
    core = cores.focused_core()
    offset = int(tensor["address_"]["bufferAddr"])
    address = core.ub + offset if core and offset < core.ub_bytes else 0
    return gdb.Value(address).cast(tensor.type.strip_typedefs().template_argument(0).pointer())


def _size(tensor: gdb.Value) -> int:
    if not _is_local(tensor):
        return int(tensor["size_"])
    element = tensor.type.strip_typedefs().template_argument(0)
    per_unit = 2 if _type_name(element) == _INT4 else 1
    return int(tensor["address_"]["dataLen"]) * per_unit // int(element.sizeof)


def _referent(value: gdb.Value) -> gdb.Value:
    is_reference = value.type.strip_typedefs().code == gdb.TYPE_CODE_REF
    return value.referenced_value() if is_reference else value


def _type_name(kind: gdb.Type) -> str:
    kind = kind.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_REF:
        kind = kind.target().strip_typedefs()
    return kind.tag or ""


def _element(data: gdb.Value, index: int) -> gdb.Value:
    if _type_name(data.type.strip_typedefs().target()) != _INT4:
        return data[index]
    half = int(data[index // 2]["bits"]) >> index % 2 * 4 & 15
    return gdb.Value((half ^ 8) - 8)


def _printer_for(value: gdb.Value) -> Any:
    name = _type_name(value.type)
    if name in _SHORT_FLOATS:
        return _ShortFloat(_SHORT_FLOATS[name], _referent(value))
    if str(value.type) == "uint8_t *":
        return _Address(value)
    found = _TENSOR.fullmatch(name)
    return _Tensor(found[1], _referent(value)) if found else None


class _Address:
    """A GM_ADDR, which gdb would take for a string."""

    def __init__(self, value: gdb.Value) -> None:
        self._value = value

    def to_string(self) -> str:
        return f"{int(self._value):#x}"


class _ShortFloat:
    def __init__(self, dtype: str, value: gdb.Value) -> None:
        self._dtype = dtype
        self._value = value

    def to_string(self) -> str:
        (number,) = elements.decode(self._dtype, struct.pack("H", int(self._value["bits"])))
        return elements.spell(self._dtype, number)


class _Tensor:
    def __init__(self, scope: str, value: gdb.Value) -> None:
        self._scope = scope
        self._data = _data(value)
        self._size = _size(value)
        self._place = self._find_place()

    def _find_place(self) -> str | None:
        """None for a tensor that points nowhere, as one does before its line has run."""
        address = int(self._data)
        if self._scope == "Local":
            core = cores.focused_core()
            if core and 0 <= address - core.ub < core.ub_bytes and self._size <= core.ub_bytes:
                return f"UB {address - core.ub:#x}"
            return None
        try:
            gdb.selected_inferior().read_memory(address, 1)
        except (gdb.error, OverflowError):
            return None
        return f"GM {address:#x}"

    def to_string(self) -> str:
        element = self._data.type.strip_typedefs().target().strip_typedefs().unqualified()
        dtype = {"float16": "half", "bfloat16": "bfloat16_t"}.get(
            _SHORT_FLOATS.get(_type_name(element), ""), element
        )
        name = f"{self._scope}Tensor<{dtype}>"
        if self._place is None:
            return f"{name} with no buffer"
        sized = self._size or self._scope == "Local"
        return f"{name} at {self._place}, " + (f"{self._size} elements" if sized else "no size set")

    def display_hint(self) -> str:
        return "array"

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        unsized = _SHOWN_WITHOUT_A_SIZE if self._scope == "Global" else 0
        for index in range(self._size or unsized) if self._place else ():
            yield f"[{index}]", _element(self._data, index)


class _TensorMethods(gdb.xmethod.XMethodMatcher):
    """Calling the real ones would run the simulator's scheduler from inside the debugger."""

    def match(self, class_type: gdb.Type, method_name: str) -> _TensorMethod | None:
        known = method_name in ("GetValue", "GetSize")
        return _TensorMethod(method_name) if known and _TENSOR.match(class_type.tag or "") else None


class _TensorMethod(gdb.xmethod.XMethodWorker):
    def __init__(self, name: str) -> None:
        self._name = name

    def get_arg_types(self) -> gdb.Type | None:
        return None if self._name == "GetSize" else gdb.lookup_type("unsigned long")

    def __call__(self, tensor: gdb.Value, *index: gdb.Value) -> gdb.Value:
        if tensor.type.strip_typedefs().code == gdb.TYPE_CODE_PTR:
            tensor = tensor.dereference()
        return _element(_data(tensor), int(index[0])) if index else gdb.Value(_size(tensor))
