"""Finds what an operator needs from the rest of its checkout, by trying to build it."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from comm_ops.build.cache import generated_folder
from comm_ops.build.compiler import BuildError, find_compiler
from comm_ops.build.runtime import runtime_library
from comm_ops.build.sim_entry import AclnnEntry
from comm_ops.build.sim_host import HOST_LINK_FLAGS, HostFiles, defines, undefined_symbols
from comm_ops.build.sim_kernels import KernelFiles, find_kernel_file, generate_kernels
from comm_ops.build.sim_library import simulator_library
from comm_ops.build.sim_opdef import GE_TYPES, OpDef, SocConfig, read_host_code, read_opdef
from comm_ops.build.sim_scan import type_definition
from comm_ops.build.toolchain import Source, Target, build
from comm_ops.declaration.socs import SOCS
from comm_ops.errors import UsageError
from comm_ops.scaffold.includes import Checkout

_UNDECLARED = re.compile(
    r"error: '(\w+)' (?:has not been declared|was not declared|does not name a type)"
)


@dataclass
class BuildNeeds:
    include_dirs: list[Path]
    shared_sources: list[Path] = field(default_factory=list)
    include_first: list[Path] = field(default_factory=list)
    problem: str = ""  # why the search ended early


def find_build_needs(sources: Path, given_include_dirs: Sequence[Path]) -> BuildNeeds:
    """Never fails: an operator that the simulator cannot build may still run on an NPU."""
    checkout = Checkout(sources)
    needs = BuildNeeds(checkout.include_dirs(given_include_dirs))
    if not (sources / "op_kernel").is_dir():
        return needs
    try:
        opdef = read_opdef(sources, needs.include_dirs)
        config = next((each for each in opdef.configs if each.soc in SOCS), None)
        if config:
            _add_shared_sources(checkout, needs, opdef, config)
            _add_first_headers(checkout, needs, opdef, config)
    except UsageError as error:
        needs.problem = error.summary if isinstance(error, BuildError) else str(error)
    return needs


def _add_shared_sources(
    checkout: Checkout, needs: BuildNeeds, opdef: OpDef, config: SocConfig
) -> None:
    """Adds, one at a time, the nearest file that defines a symbol which the linker misses."""
    entry = AclnnEntry(opdef, config, inner=True)
    headers = generated_folder({entry.header_name: entry.header()})

    def missing_with(shared: list[Path], include_dirs: list[Path]) -> list[str]:
        files = HostFiles(checkout.sources, include_dirs, shared)
        api = [files.source(path, [headers]) for path in files.op_api()]
        try:
            files.link(lambda sources: _link([*sources, *api]))
        except BuildError as error:
            if not undefined_symbols(error) or "multiple definition" in error.output:
                raise
            # The real build generates these.
            return [name for name in undefined_symbols(error) if not name.startswith("aclnnInner")]
        return []

    candidates = [
        path
        for path in checkout.nearest_first((".cpp", ".cc"))
        if not path.is_relative_to(checkout.sources) and "op_kernel" not in path.parts
    ]
    missing = missing_with([], needs.include_dirs)
    while missing:
        symbol, causes = missing[0], []
        for path in (each for each in candidates if defines(each, symbol)):
            shared = [*needs.shared_sources, path]
            include_dirs = checkout.include_dirs(needs.include_dirs, shared)
            try:
                remaining = missing_with(shared, include_dirs)
            except BuildError as error:
                causes.append(error.summary)
                continue
            if symbol not in remaining:
                needs.shared_sources, needs.include_dirs, missing = shared, include_dirs, remaining
                candidates.remove(path)
                break
        else:
            cause = causes[0] if causes else "no file in the checkout defines it"
            raise UsageError(f"its host code needs {symbol}, but {cause}")


def _link(sources: list[Source]) -> None:
    libraries = [simulator_library(), runtime_library()]
    flags = ["-Wl,--no-undefined", *HOST_LINK_FLAGS]
    build(Target("host.so", sources, libraries=libraries, link_flags=flags, warnings=False))


def _add_first_headers(
    checkout: Checkout, needs: BuildNeeds, opdef: OpDef, config: SocConfig
) -> None:
    """Adds the header that defines a type which the kernel uses before including that header."""
    host = HostFiles(checkout.sources, needs.include_dirs, needs.shared_sources)
    classes = host.link(read_host_code).tiling_classes
    kernel = find_kernel_file(checkout.sources, opdef, config)
    files = KernelFiles(kernel, [checkout.sources / "op_kernel", *needs.include_dirs])
    rows = list(zip(*(tensor.types for tensor in config.tensors), strict=True)) or [()]
    usable = [index for index, row in enumerate(rows) if all(each in GE_TYPES for each in row)]

    def undeclared_with(first: list[Path]) -> list[str]:
        tried = dataclasses.replace(files, include_first=first)
        units = generate_kernels(tried, opdef, config, classes, usable[:1], debug=False).sources
        return _undeclared_names(units[0]) if units else []

    headers = checkout.headers_read_by([kernel], list(needs.include_dirs))
    undeclared = undeclared_with([])
    for name in list(undeclared):
        pattern = re.compile(type_definition(name))
        defining = [path for path in headers if pattern.search(path.read_text(errors="replace"))]
        if name in undeclared and len(defining) == 1:
            remaining = undeclared_with([*needs.include_first, *defining])
            if name not in remaining:
                needs.include_first += defining
                undeclared = remaining


def _undeclared_names(unit: Source) -> list[str]:
    arguments = ["-std=c++17", *unit.flags, "-fsyntax-only", "-fmax-errors=0", "-w"]
    arguments += [f"-I{folder}" for folder in unit.include_dirs]
    try:
        find_compiler().run([*arguments, unit.path], "the kernel does not compile")
    except BuildError as error:
        return list(dict.fromkeys(_UNDECLARED.findall(error.output)))
    return []
