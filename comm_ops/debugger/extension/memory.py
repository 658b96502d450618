"""msDebug's `memory read`."""

from __future__ import annotations

import gdb

from . import cores, elements
from .commands import Parser, add_command, add_prefix
from .tensors import tensor_address

_MOST_BYTES = 1 << 20


def install() -> None:
    add_prefix("memory", "Read device memory.")
    add_command("memory read", _read)


def _read(words: list[str]) -> None:
    """Show device memory: memory read -m UB|GM -f float16[] ADDR -c LINES -s BYTES -E SKIP.
    ADDR is an offset into the focused core's UB, a GM address, or a tensor.
    -s is the bytes on each line (32), and -E the elements to skip first."""
    parser = Parser("memory read")
    parser.add_argument("-m", dest="space", type=str.upper, metavar="UB|GM")
    parser.add_argument("-f", dest="format", default="uint8[]", metavar="TYPE[]")
    parser.add_argument("-c", dest="lines", type=int, default=1)
    parser.add_argument("-s", dest="line_bytes", type=int, default=32, metavar="BYTES")
    parser.add_argument("-E", dest="skip", type=int, default=0)
    parser.add_argument("address", nargs="+", metavar="ADDR")
    asked = parser.parse_args(words)
    dtype = _dtype(asked.format)
    item = elements.size_of(dtype)
    size = asked.lines * asked.line_bytes
    if asked.lines < 1 or not 0 < size <= _MOST_BYTES or asked.skip < 0:
        parser.error(f"-c and -s must be positive and cover at most {_MOST_BYTES} bytes, -E >= 0")
    if asked.line_bytes % item:
        parser.error(f"-s must be a multiple of {item}, the size of {dtype}")
    value = gdb.parse_and_eval(" ".join(asked.address))
    address = tensor_address(value)
    start = (int(value) if address is None else address) + asked.skip * item
    shown, host = _locate(asked.space, start, size)
    content = bytes(gdb.selected_inferior().read_memory(host, size))
    for offset in range(0, size, asked.line_bytes):
        values = elements.decode(dtype, content[offset : offset + asked.line_bytes])
        print(f"{shown + offset:#010x}: {{{' '.join(elements.spell(dtype, v) for v in values)}}}")


def _dtype(text: str) -> str:
    name = text.lower().replace("[]", "").replace("_t", "")
    name = {"half": "float16", "float": "float32", "double": "float64"}.get(name, name)
    if name not in elements.FORMATS:
        known = ", ".join(f"{each}[]" for each in elements.FORMATS)
        raise gdb.GdbError(f"Unknown format {text}. Known: {known}")
    return name


def _locate(space: str | None, start: int, size: int) -> tuple[int, int]:
    """The address as the device knows it, and as the host does."""
    if space not in (None, "UB", "GM"):
        raise gdb.GdbError(f"-m {space}: the simulator has only UB and GM.")
    if start < 0:
        raise gdb.GdbError("The address is negative.")
    core = cores.require_focus() if space == "UB" else cores.focused_core()
    of_pointer = core.ub_offset(start) if core else None
    in_ub = of_pointer is not None
    if space == "GM" and in_ub:
        raise gdb.GdbError("That address is in UB; use -m UB.")
    if core is None or not (in_ub or space == "UB"):
        return start, start
    offset = start if of_pointer is None else of_pointer
    if offset + size > core.ub_bytes:
        raise gdb.GdbError(f"{size} bytes at {offset:#x} end outside UB ({core.ub_bytes} bytes).")
    return offset, core.ub + offset
