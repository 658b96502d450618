"""Reads an object file's symbols, and which of its sections refer to which."""

import struct
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_SYMBOL_TABLE, _RELOCATIONS, _ZEROS, _LONG_INDICES = 2, 4, 8, 18
_INDEX_IS_ELSEWHERE = 0xFFFF
_SECTION = struct.Struct("<IIQQQQIIQQ")


class Symbol(NamedTuple):
    name: str
    section: int  # 0 if another file defines it
    offset: int
    size: int
    is_global: bool


class _Section(NamedTuple):
    name_at: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class ObjectFile:
    """Of x86-64 or aarch64. With -ffunction-sections, its sections give the graph of calls."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._data = path.read_bytes()
        (table,) = struct.unpack_from("<Q", self._data, 0x28)
        count, names = struct.unpack_from("<HH", self._data, 0x3C)
        # Numbers that need more than 16 bits are in the first section's header.
        first = _Section(*_SECTION.unpack_from(self._data, table))
        headers = self._data[table : table + (count or first.size) * _SECTION.size]
        self._sections = [_Section(*each) for each in _SECTION.iter_unpack(headers)]
        self._section_names = self._sections[first.link if names == _INDEX_IS_ELSEWHERE else names]
        self._relocations = {s.info: s for s in self._sections if s.kind == _RELOCATIONS}
        self.symbols = self._read_symbols()
        self.defined = {each.name: each for each in self.symbols if each.section and each.name}
        self._in_section: dict[int, list[Symbol]] = defaultdict(list)
        for symbol in self.defined.values():
            self._in_section[symbol.section].append(symbol)

    def section_name(self, index: int) -> str:
        return self._text(self._section_names, self._sections[index].name_at)

    def starts_as_zeros(self, symbol: Symbol) -> bool:
        known = 0 < symbol.section < len(self._sections)
        return known and self._sections[symbol.section].kind == _ZEROS

    def used_by(self, section: int) -> list[Symbol]:
        """A reference to a section stands for all that it defines."""
        if section not in self._relocations:
            return []
        entries = struct.iter_unpack("<QIIq", self._content(self._relocations[section]))
        targets = (self.symbols[index] for index in {entry[2] for entry in entries})
        return [
            each
            for target in targets
            for each in ([target] if target.name else self._in_section[target.section] or [target])
        ]

    def reached_from(self, roots: Iterable[Symbol]) -> set[Symbol]:
        reached = set(roots)
        pending = [symbol.section for symbol in reached]
        visited = {0}
        while pending:
            if (section := pending.pop()) not in visited:
                visited.add(section)
                used = self.used_by(section)
                reached.update(used)
                pending += (symbol.section for symbol in used)
        return reached

    def _read_symbols(self) -> list[Symbol]:
        by_kind = {section.kind: section for section in self._sections}
        table = by_kind[_SYMBOL_TABLE]
        symbols = []
        for number, entry in enumerate(struct.iter_unpack("<IBBHQQ", self._content(table))):
            name_at, info, _, section, offset, size = entry
            if section == _INDEX_IS_ELSEWHERE:
                place = by_kind[_LONG_INDICES].offset + 4 * number
                (section,) = struct.unpack_from("<I", self._data, place)
            name = self._text(self._sections[table.link], name_at)
            symbols.append(Symbol(name, section, offset, size, is_global=info >> 4 != 0))
        return symbols

    def _content(self, section: _Section) -> bytes:
        return self._data[section.offset : section.offset + section.size]

    def _text(self, strings: _Section, at: int) -> str:
        start = strings.offset + at
        return self._data[start : self._data.index(0, start)].decode(errors="surrogateescape")
