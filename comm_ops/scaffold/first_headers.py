"""Finds the headers that define a type which a kernel uses before it includes them."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from comm_ops.build.sim_errors import find_gaps
from comm_ops.build.sim_host import HostFiles
from comm_ops.build.sim_kernel_choice import choose_kernel
from comm_ops.build.sim_kernels import generate_kernels
from comm_ops.build.sim_layout import find_as_installed, find_header, included_names
from comm_ops.build.sim_opdef import GE_TYPES, OpDef
from comm_ops.build.sim_sources import OperatorSources, code_of
from comm_ops.build.sim_tiling_text import tiling_classes_in

_DEFINED = re.compile(r"^(?:struct|class|union|enum(?: class)?)\s+(\w+)\s*(?:final\s*)?[{:]", re.M)
_DECLARED = re.compile(r"\b(?:struct|class|typename|using)\s+(\w+)")


def find_first_headers(sources: OperatorSources, opdef: OpDef) -> list[Path]:
    """The kernel is compiled only if its text gives reason to."""
    config = next(each for each in opdef.configs if each.soc == sources.soc)
    files, config = choose_kernel(sources, opdef, config)
    suspects = _types_used_early(files.kernel, files.include_dirs)
    rows = range(config.combinations)
    usable = [i for i in rows if all(each.types[i] in GE_TYPES for each in config.tensors)]
    if not suspects or not usable:
        return []
    host = HostFiles(sources)
    classes = tiling_classes_in([host.source(path) for path in host.required])

    def undeclared_with(first: list[Path]) -> list[str]:
        tried = dataclasses.replace(files, include_first=first)
        units = generate_kernels(tried, opdef, config, classes, usable[:1], False).sources
        return [gap.what for gap in find_gaps(units[:1]).names]

    first: list[Path] = []
    undeclared = undeclared_with(first)
    for name, header in suspects.items():
        if name in undeclared and name not in (remaining := undeclared_with([*first, header])):
            first.append(header)
            undeclared = remaining
    return first


def _types_used_early(kernel: Path, include_dirs: Sequence[Path]) -> dict[str, Path]:
    """With the one header that defines each. A file's includes count as coming before its code."""
    in_order: list[Path] = []
    seen = {kernel}

    def visit(path: Path) -> None:
        for name in included_names(path):
            header = find_header(name, [path.parent, *include_dirs]) or find_as_installed(
                name, path
            )
            if header and header not in seen:
                seen.add(header)
                visit(header)
        in_order.append(path)

    visit(kernel)
    used: set[str] = set()
    declared: set[str] = set()
    early: dict[str, Path] = {}
    for path in in_order:
        code = code_of(path)
        if path != kernel:
            early |= dict.fromkeys(({*_DEFINED.findall(code)} & used) - declared, path)
        used.update(re.findall(r"\w+", code))
        declared.update(_DECLARED.findall(code), _DEFINED.findall(code))
    return dict(sorted(early.items()))
