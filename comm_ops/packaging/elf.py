"""Reads what a shared library exports and needs, without loading it."""

import mmap
import struct
from dataclasses import dataclass
from pathlib import Path

_SECTION = struct.Struct("<4xI16xQQI")  # type, offset, size, linked section
_SYMBOL = struct.Struct("<I2xH16x")  # name, section (0 if undefined)
_DYNAMIC = struct.Struct("<qQ")  # tag, value
_SHT_DYNAMIC, _SHT_DYNSYM, _DT_NEEDED = 6, 11, 1


@dataclass(frozen=True)
class LibraryInterface:
    aclnn_exports: frozenset[str] = frozenset()
    needed: tuple[str, ...] = ()


def exports_of(path: Path) -> frozenset[str]:
    return read_interface(path, b"").aclnn_exports


def read_interface(path: Path, prefix: bytes = b"aclnn") -> LibraryInterface:
    """Empty unless the file is a little-endian 64-bit ELF. Loading it would say what is wrong."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            return _parse(data, prefix) if data[:6] == b"\x7fELF\x02\x01" else LibraryInterface()
    except (OSError, ValueError, IndexError, OverflowError, struct.error):
        return LibraryInterface()


def _parse(data: mmap.mmap, prefix: bytes) -> LibraryInterface:
    table, entry_size, count = struct.unpack_from("<Q10xHH", data, 0x28)
    sections = [_SECTION.unpack_from(data, table + i * entry_size) for i in range(count)]

    def text(at: int) -> str:
        return data[at : data.find(b"\0", at)].decode(errors="replace")

    exports: set[str] = set()
    needed: list[str] = []
    for kind, offset, size, linked in sections:
        if kind == _SHT_DYNSYM:
            symbols = _SYMBOL.iter_unpack(data[offset : offset + size])
            starts = (sections[linked][1] + name for name, section in symbols if section)
            exports.update(text(at) for at in starts if data[at : at + len(prefix)] == prefix)
        elif kind == _SHT_DYNAMIC:
            entries = _DYNAMIC.iter_unpack(data[offset : offset + size])
            needed += [text(sections[linked][1] + at) for tag, at in entries if tag == _DT_NEEDED]
    return LibraryInterface(frozenset(exports), tuple(needed))
