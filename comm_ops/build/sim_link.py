"""Links an operator's host code, with those of its spare files that the linker asks for."""

import contextlib
import dataclasses
import json
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from comm_ops.build.cache import digest, generated_folder, locked, store_record
from comm_ops.build.cache_place import name_in_cache
from comm_ops.build.cache_records import read_record
from comm_ops.build.cache_users import hold
from comm_ops.build.compiler import BuildError
from comm_ops.build.digests import content_of
from comm_ops.build.sim_host import HostFiles
from comm_ops.build.toolchain import Source, Target, build, known_outcomes

CHOICE_FORMAT = 3
_UNDEFINED = re.compile(r"undefined (?:reference to `(.+)'|symbol: (.+))$", re.MULTILINE)
_VTABLE_SLOTS = 256
Traps = dict[str, Sequence[str]]  # by symbol: its name in the source, and the file that defines it


@dataclass
class HostLinker:
    files: HostFiles
    generated_headers: Sequence[Path] = ()
    added: list[Path] = field(default_factory=list)
    """The spare files that the last link took."""
    traps: Traps = field(default_factory=dict)
    """The symbols that it replaced by a failure."""
    broken: list[Source] = field(default_factory=list)
    """After a failed link, the files that define a missing symbol and do not compile."""
    undefined: list[str] = field(default_factory=list)
    """After a failed link, the missing names that no file defines."""
    _tried: set[Path] = field(default_factory=set)

    def link(self, target: Target, jobs: int | None = None) -> Path:
        """`target` has the required files already. What a search finds is kept for the next run."""
        self.broken, self.undefined = [], []
        self._tried = set(self.added)
        key = self._key(target)
        record = hold("links", key)
        if built := self._as_remembered(record, target, jobs):
            return built
        if not self.files.spare:
            return self._search(target, jobs)[0]
        with locked(f"links-{key}"):
            if built := self._as_remembered(record, target, jobs):
                return built
            built, self.traps = self._search(target, jobs)
            tried = sorted(map(str, self._tried))
            grounds = self._grounds(target, tried)
            store_record(record, [list(map(str, self.added)), self.traps, tried, grounds])
            return built

    def _as_remembered(self, record: Path, target: Target, jobs: int | None) -> Path | None:
        if remembered := read_record(record):
            names, traps, tried, grounds = remembered
            if grounds == self._grounds(target, tried):
                with contextlib.suppress(BuildError):
                    built = build(self._with(target, list(map(Path, names)), traps), jobs)
                    self.added, self.traps = list(map(Path, names)), traps
                    return built
        return None

    def _grounds(self, target: Target, tried: Sequence[str]) -> str:
        """All that a search went by. One that needed no spare file holds as long as it links."""
        if not tried:
            return ""
        outcomes = known_outcomes(self._with(target, list(map(Path, tried)), {}))
        return digest(outcomes, [content_of(path) for path in self.files.spare])

    def _search(self, target: Target, jobs: int | None) -> tuple[Path, Traps]:
        try:
            return self._complete(target, jobs, compile_optional=True)
        except BuildError:
            # Another chip's file may compile, and still need what nothing here defines.
            if not any(map(self.files.is_optional, self.added)):
                raise
        self.added = [path for path in self.added if not self.files.is_optional(path)]
        return self._complete(target, jobs, compile_optional=False)

    def _complete(
        self, target: Target, jobs: int | None, *, compile_optional: bool
    ) -> tuple[Path, Traps]:
        present = {each.path if isinstance(each, Source) else each for each in target.sources}
        spare = sorted({*self.files.spare} - present, key=self._preference)
        self.added = [path for path in self.added if path not in present]
        broken: dict[Path, BuildError] = {}
        tried: set[tuple[Path, str]] = set()
        asked: dict[Path, set[str]] = {}  # by file just added, the symbols that it should define
        definers: dict[str, list[Path]] = {}
        while True:
            try:
                return build(self._with(target, self.added, {}), jobs), {}
            except BuildError as error:
                failure = error
            missing = undefined_symbols(failure.output)
            if at_fault := next((p for p in asked if failure.summary.startswith(f"{p} ")), None):
                broken[at_fault] = failure
                del asked[at_fault]
                self.added.remove(at_fault)
                continue
            if not missing:
                raise failure
            useless = [path for path, symbols in asked.items() if symbols <= {*missing}]
            self.added = [path for path in self.added if path not in useless]
            asked = {}
            if useless:
                continue
            for symbol in missing:
                if symbol not in definers:
                    definers[symbol] = [path for path in spare if defines(path, symbol)]
                for path in definers[symbol]:
                    allowed = compile_optional or not self.files.is_optional(path)
                    if (
                        allowed
                        and (path, symbol) not in tried
                        and path not in (*broken, *self.added)
                    ):
                        tried.add((path, symbol))
                        asked.setdefault(path, set()).add(symbol)
                        break
            if not asked:
                break
            self.added += asked
            self._tried.update(asked)
        return self._with_traps(target, jobs, {s: definers[s] for s in missing}, broken)

    def _preference(self, path: Path) -> tuple[bool, int]:
        return self.files.is_optional(path), self.files.spare.index(path)

    def _with_traps(
        self,
        target: Target,
        jobs: int | None,
        definers: dict[str, list[Path]],
        broken: dict[Path, BuildError],
    ) -> tuple[Path, Traps]:
        """What only an optional file defines becomes a function that fails when it is called."""
        optional = {
            symbol: path
            for symbol, paths in definers.items()
            for path in reversed(paths)
            if self.files.is_optional(path) and ("(" in symbol or " for " in symbol)
        }
        traps: Traps = {}
        self._tried.update(optional.values())
        if optional:
            for mangled, symbol in self._mangled_names(target, jobs).items():
                if symbol in optional:
                    traps[mangled] = (_name_in(symbol), str(optional[symbol]))
        try:
            return build(self._with(target, self.added, traps), jobs), traps
        except BuildError as error:
            left = {s: definers.get(s, []) for s in undefined_symbols(error.output)}
            needed = list(dict.fromkeys(p for paths in left.values() for p in paths if p in broken))
            self.broken = [self._source(path) for path in needed]
            self.undefined = [_name_in(s) for s in left if not {*left[s]} & {*needed}]
            raise broken[needed[0]] if needed else error from None

    def _mangled_names(self, target: Target, jobs: int | None) -> dict[str, str]:
        """The readable form of each missing symbol, by its name in the object files."""
        raw = dataclasses.replace(target, link_flags=[*target.link_flags, "-Wl,--no-demangle"])
        try:
            build(self._with(raw, self.added, {}), jobs)
        except BuildError as error:
            names = undefined_symbols(error.output)
            # c++filt comes in one package with the linker.
            done = subprocess.run(["c++filt", "-i", *names], capture_output=True, text=True)
            return dict(zip(names, done.stdout.splitlines(), strict=False))
        return {}

    def _with(self, target: Target, added: Sequence[Path], traps: Traps) -> Target:
        more = [self._source(path) for path in added]
        if traps:
            more.append(Source(generated_folder({"traps.cpp": _trap_code(traps)}) / "traps.cpp"))
        return dataclasses.replace(target, sources=[*target.sources, *more])

    def _source(self, path: Path) -> Source:
        return self.files.source(path, self.generated_headers if path in self.files.op_api else ())

    def _key(self, target: Target) -> str:
        sources = [each.path if isinstance(each, Source) else each for each in target.sources]
        paths = [name_in_cache(path) for path in (*sources, *target.libraries)]
        recipe = [target.name, paths, target.debug, repr(self.files.sources)]
        return digest(CHOICE_FORMAT, recipe, self.files.spare)


def undefined_symbols(linker_output: str) -> list[str]:
    return list(dict.fromkeys(gnu or llvm for gnu, llvm in _UNDEFINED.findall(linker_output)))


def defines(path: Path, symbol: str) -> bool:
    """Whether the file's text looks as if it defines the symbol. Only the linker can be sure."""
    *scopes, name = _name_in(symbol).split("::")
    text = path.read_text(errors="replace")
    # The outer scopes may come from a header's macro or `using namespace`.
    if not all(word in text for word in (*scopes[-1:], name)):
        return False
    name = re.escape(name)
    if " for " in symbol:
        return re.search(rf"\b{name}(<[^;{{}}()]*>)?::~?\w+\s*\(", text) is not None
    parameters = r"\((?:[^;{}]|\{\s*\})*\)"
    function = rf"(?<![\w.])(?<!->){name}\s*(<[^;{{}}()]*>\s*)?{parameters}(\s|\w|//.*)*[{{:]"
    variable = rf"^[ \t]*\w[^;(){{}}\n]*[\s*&:]{name}\s*[=\[{{;(]"
    pattern = function if "(" in symbol else f"{function}|{variable}"
    return re.search(pattern, text, re.MULTILINE) is not None


def _name_in(symbol: str) -> str:
    """`a::B`, from `int a::B<int>[abi:cxx11](long)` or `vtable for a::B`."""
    while (shorter := re.sub(r"<[^<>]*>|\[abi:\w+\]", "", symbol)) != symbol:
        symbol = shorter
    return symbol.partition("(")[0].rpartition(" ")[2]


def _trap_code(traps: Traps) -> str:
    lines = ["#include <stdexcept>", "#pragma GCC visibility push(hidden)"]
    for number, (mangled, (name, file)) in enumerate(traps.items()):
        message = f"{name} was called, but the simulator could not build {file}"
        message += ", which is for graph mode or another chip"
        body = f"{{ throw std::runtime_error({json.dumps(message, ensure_ascii=False)}); }}"
        if mangled.startswith(("_ZTV", "_ZTI")):
            slots = ", ".join([f"Trap{number}"] * _VTABLE_SLOTS)
            lines += [f"static void Trap{number}() {body}"]
            lines += [f'void (*table{number}[])() asm("{mangled}") = {{{slots}}};']
        else:
            lines += [f'void Trap{number}() asm("{mangled}");', f"void Trap{number}() {body}"]
    return "\n".join(lines) + "\n"
