"""msDebug's `memory read`."""

from __future__ import annotations

from dataclasses import dataclass

import gdb

from . import cores, elements, tensors
from .commands import Parser, add_command, add_prefix

_SPACES = ("GM", *cores.LOCAL_SPACES)
_MOST_BYTES = 1 << 20
_MOST_BYTES_OF_GM = 1 << 30


def install() -> None:
    add_prefix("memory", "Read device memory.")
    add_command("memory read", _read)


@dataclass(frozen=True)
class Place:
    space: str
    address: int
    """As the device knows it."""
    memory: cores.Memory | None = None
    """None in GM."""

    def __str__(self) -> str:
        return f"{self.space} {self.address:#x}"

    def read(self, skipped: int, size: int) -> bytes:
        start = self.address + skipped
        if self.memory and start + size > self.memory.size:
            raise gdb.GdbError(
                f"{size} bytes at {start:#x} end outside {self.space} ({self.memory.size} bytes)."
            )
        if size > _MOST_BYTES_OF_GM:
            raise gdb.GdbError(f"{size} bytes are too many to read at once.")
        host = start + (self.memory.host if self.memory else 0)
        return bytes(gdb.selected_inferior().read_memory(host, size))


def add_place_arguments(parser: Parser) -> None:
    parser.add_argument("-m", dest="space", type=str.upper, metavar="|".join(_SPACES))
    parser.add_argument("-f", dest="format", metavar="TYPE[]")
    parser.add_argument("address", nargs="+", metavar="ADDR")


def place_of(expression: str, space: str | None) -> tuple[Place, str | None]:
    """Where a tensor, a pointer or an offset in `space` leads, and a tensor's dtype."""
    if space not in (None, *_SPACES):
        raise gdb.GdbError(f"-m {space}: the memories are {', '.join(_SPACES)}.")
    value = gdb.parse_and_eval(expression)
    tensor = tensors.as_tensor(value)
    if tensor and not tensor.has_memory:
        raise gdb.GdbError(f"{expression} has no buffer.")
    address = tensor.address if tensor else int(value)
    if address < 0:
        raise gdb.GdbError("The address is negative.")
    known = tensor.space if tensor else None
    core = cores.focused_core()
    offset = core.ub_offset(address) if core and not tensor else None
    if offset is not None:
        known, address = "UB", offset
    if known and space and known != space:
        raise gdb.GdbError(f"That address is in {known}; use -m {known}.")
    space = known or space or "GM"
    memory = None if space == "GM" else cores.require_focus().require_memory(space)
    return Place(space, address, memory), tensor.dtype if tensor else None


def dtype_named(text: str) -> str:
    name = text.lower().replace("[]", "").replace("_t", "")
    name = elements.OTHER_NAMES.get(name, name)
    if name not in elements.DTYPES:
        known = ", ".join(f"{each}[]" for each in elements.DTYPES)
        raise gdb.GdbError(f"Unknown format {text}. Known: {known}")
    return name


def _read(words: list[str]) -> None:
    """Show device memory: memory read -m UB -f float16[] ADDR -c LINES -s BYTES -E SKIP.
    -m is GM, or the focused core's UB, L1, L0A, L0B, L0C, BT (bias table) or FB (fixpipe buffer).
    ADDR is an offset there, a pointer into UB or GM, or a tensor, which needs no -m and no -f.
    -s is the bytes on each line (32), and -E the elements to skip first."""
    parser = Parser("memory read")
    add_place_arguments(parser)
    parser.add_argument("-c", dest="lines", type=int, default=1)
    parser.add_argument("-s", dest="line_bytes", type=int, default=32, metavar="BYTES")
    parser.add_argument("-E", "--offset", dest="skip", type=int, default=0)
    asked = parser.parse_args(words)
    size = asked.lines * asked.line_bytes
    if asked.lines < 1 or not 0 < size <= _MOST_BYTES or asked.skip < 0:
        parser.error(f"-c and -s must be positive and cover at most {_MOST_BYTES} bytes, -E >= 0")
    place, own_dtype = place_of(" ".join(asked.address), asked.space)
    dtype = dtype_named(asked.format) if asked.format else own_dtype or "uint8"
    bits = elements.bits_of(dtype)
    if asked.line_bytes * 8 % bits:
        parser.error(f"-s must be a multiple of {bits // 8}, the size of {dtype}")
    skipped, rest = divmod(asked.skip * bits, 8)
    if rest:
        parser.error(f"-E must skip whole bytes of {dtype}")
    content = place.read(skipped, size)
    for offset in range(0, size, asked.line_bytes):
        values = elements.decode(dtype, content[offset : offset + asked.line_bytes])
        numbers = " ".join(elements.spell(dtype, value) for value in values)
        print(f"{place.address + skipped + offset:#010x}: {{{numbers}}}")
