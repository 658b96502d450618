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
_CPP_NAMES = {"float16": "half", "bfloat16": "bfloat16_t", "int4": "int4b_t"}
_SHOWN_WITHOUT_A_SIZE = 16
# By the value of AscendC::TPosition, as `space_of` in sim/views.h. The others are in UB.
_SPACE_OF_POSITION = {2: "L0A", 4: "L0B", 6: "BT", 7: "L0C", 14: "FB"}
_SPACE_OF_POSITION.update(dict.fromkeys((1, 3, 5, 12, 13), "L1"))


def install() -> None:
    gdb.pretty_printers.append(_printer_for)
    gdb.xmethod.register_xmethod_matcher(None, _TensorMethods("comm-ops tensors"))


def as_tensor(value: gdb.Value) -> Tensor | None:
    found = _TENSOR.fullmatch(_type_name(value.type))
    return Tensor(found[1], _referent(value)) if found else None


class Tensor:
    """A kernel's tensor, and gdb's printer of it."""

    def __init__(self, scope: str, value: gdb.Value) -> None:
        self._scope = scope
        self._element = value.type.strip_typedefs().template_argument(0).strip_typedefs()
        self.dtype = _dtype_of(self._element)
        if scope == "Global":
            self.space, self.address, self.size = "GM", int(value["data_"]), int(value["size_"])
            self._host = self.address
            self.has_memory = _is_readable(self.address)
            return
        # A LocalTensor holds only its position, and its offset in that memory of the core.
        place, core = value["address_"], cores.focused_core()
        self.space = _SPACE_OF_POSITION.get(int(place["logicPos"]), "UB")
        self.address, length = int(place["bufferAddr"]), int(place["dataLen"])
        memory = core.memory(self.space) if core else cores.Memory(0, 0)
        self._host = memory.host + self.address
        self.has_memory = self.address < memory.size and length <= memory.size
        # A kernel may take the tensor of a whole memory, and move its start.
        length = min(length, memory.size - self.address) if self.has_memory else length
        self.size = length * (2 if self.dtype == "int4" else 1) // int(self._element.sizeof)

    def element(self, index: int) -> gdb.Value:
        if not self.has_memory:
            raise gdb.GdbError("The tensor has no buffer.")
        data = gdb.Value(self._host).cast(self._element.pointer())
        if self.dtype != "int4":
            return data[index]
        pair = bytes([int(data[index // 2]["bits"]) & 255])
        return gdb.Value(elements.pick("int4", pair, index % 2))

    def to_string(self) -> str:
        name = _CPP_NAMES.get(self.dtype or "", self._element.unqualified())
        kind = f"{self._scope}Tensor<{name}>"
        if not self.has_memory:
            return f"{kind} with no buffer"
        size = f"{self.size} elements" if self.size or self._scope == "Local" else "no size set"
        return f"{kind} at {self.space} {self.address:#x}, {size}"

    def display_hint(self) -> str:
        return "array"

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        unsized = _SHOWN_WITHOUT_A_SIZE if self._scope == "Global" else 0
        for index in range(self.size or unsized) if self.has_memory else ():
            value = self.element(index)
            # gdb would show an 8-bit number as a character.
            yield f"[{index}]", gdb.Value(int(value)) if self.dtype in ("int8", "uint8") else value


def _is_readable(address: int) -> bool:
    """A tensor points nowhere before its line has run."""
    try:
        gdb.selected_inferior().read_memory(address, 1)
    except (gdb.error, OverflowError):
        return False
    return True


def _dtype_of(element: gdb.Type) -> str | None:
    """None for a structure of the kernel's own."""
    bits = 8 * int(element.sizeof)
    if element.code == gdb.TYPE_CODE_FLT:
        return f"float{bits}"
    if element.code == gdb.TYPE_CODE_INT:
        return f"uint{bits}" if "unsigned" in str(element) else f"int{bits}"
    return "int4" if _type_name(element) == _INT4 else _SHORT_FLOATS.get(_type_name(element))


def _referent(value: gdb.Value) -> gdb.Value:
    is_reference = value.type.strip_typedefs().code == gdb.TYPE_CODE_REF
    return value.referenced_value() if is_reference else value


def _type_name(kind: gdb.Type) -> str:
    kind = kind.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_REF:
        kind = kind.target().strip_typedefs()
    return kind.tag or ""


def _printer_for(value: gdb.Value) -> Any:
    name = _type_name(value.type)
    if name in _SHORT_FLOATS:
        return _ShortFloat(_SHORT_FLOATS[name], _referent(value))
    if str(value.type) == "uint8_t *":
        return _Address(value)
    return as_tensor(value)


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
        known = as_tensor(tensor)
        assert known
        return known.element(int(index[0])) if index else gdb.Value(known.size)
