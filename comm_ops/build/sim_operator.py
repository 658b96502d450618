"""Builds an Ascend C operator for the simulator, from the same sources that CANN takes."""

import dataclasses
import re
from pathlib import Path

from comm_ops.build.cache import generated_folder
from comm_ops.build.runtime import runtime_library
from comm_ops.build.settings import BuildSettings, BuiltOperator
from comm_ops.build.sim_agreement import declared_combinations, require_agreement
from comm_ops.build.sim_entry import AclnnEntry
from comm_ops.build.sim_errors import explained
from comm_ops.build.sim_host import HOST_LINK_FLAGS, HostFiles
from comm_ops.build.sim_kernels import KernelFiles, find_kernel_file, generate_kernels
from comm_ops.build.sim_library import HOST_INCLUDES, simulator_library
from comm_ops.build.sim_opdef import HostCode, OpDef, SocConfig, read_host_code
from comm_ops.build.sim_signature import signature_rule
from comm_ops.build.source_hash import first_headers, include_dirs, shared_sources
from comm_ops.build.toolchain import Source, Target, build
from comm_ops.declaration.operator import Operator
from comm_ops.errors import UsageError

_MAX_GROUPS = 2


def build_sim_operator(operator: Operator, settings: BuildSettings) -> BuiltOperator:
    folder = operator.source_dir
    if not operator.has_ascendc:
        raise UsageError(f"{operator.name} has no Ascend C source: {folder} lacks op_kernel/")
    _require_declared_paths(operator)
    includes = include_dirs(operator)
    files = HostFiles(folder, includes, shared_sources(operator), operator.macros)
    # Warnings about other people's code are not ours to report.
    debug, warnings = settings.debug, operator.bundled
    host = files.link(
        lambda sources: read_host_code(sources, debug=debug, warnings=warnings, jobs=settings.jobs)
    )
    opdef = _find_opdef(operator, host)
    config = _find_config(opdef, settings.soc)
    api_files = files.op_api()
    require_agreement(operator, opdef, config, has_op_api=bool(api_files))

    kernel = KernelFiles(
        find_kernel_file(folder, opdef, config),
        [folder / "op_kernel", *includes],
        [*(f"-D{macro}" for macro in operator.macros), *operator.kernel_options],
        first_headers(operator),
    )
    with explained(kernel.kernel):
        combinations = declared_combinations(operator, config)
        kernels = generate_kernels(kernel, opdef, config, host.tiling_classes, combinations, debug)
        entry = AclnnEntry(opdef, config, inner=bool(api_files))
        headers = generated_folder({entry.header_name: entry.header()})
        rule = signature_rule(operator, opdef, config)
        text = entry.source(kernels, operator.kernel_options, rule)
        generated = generated_folder({"entry.cpp": text})
        callable_part = [Source(generated / "entry.cpp", ["-O0"], [headers, *HOST_INCLUDES])]
        callable_part += [files.source(path, [headers]) for path in api_files]

        def link(sources: list[Source]) -> Path:
            target = Target(
                f"libcomm_ops_sim_{operator.name}.so",
                [*kernels.sources, *sources, *callable_part],
                libraries=[simulator_library(), runtime_library()],
                link_flags=["-Wl,--no-undefined", "-Wl,-Bsymbolic", *HOST_LINK_FLAGS],
                debug=debug,
                warnings=warnings,
            )
            return build(target, settings.jobs)

        library = files.link(link)
    built = BuiltOperator(library, headers / entry.header_name)
    return _with_own_header(built, operator, api_files) if api_files else built


def _require_declared_paths(operator: Operator) -> None:
    declaration = operator.directory / "op.py"
    for folder in include_dirs(operator):
        if not folder.is_dir():
            raise UsageError(f"{declaration}: include_dirs has no folder {folder}")
    files = {"shared_sources": shared_sources(operator), "include_first": first_headers(operator)}
    for field, paths in files.items():
        for path in paths:
            if not path.is_file():
                raise UsageError(f"{declaration}: {field} has no file {path}")


def _find_opdef(operator: Operator, host: HostCode) -> OpDef:
    folder = operator.source_dir / "op_host"
    opdef = next((each for each in host.operators if each.op_type == operator.op_type), None)
    if opdef is None:
        found = ", ".join(each.op_type for each in host.operators)
        remedy = f"It has {found}: rename it, or set op_type in op.py" if found else "Add one"
        raise UsageError(f"{folder} has no OP_ADD({operator.op_type}). {remedy}")
    if not opdef.has_tiling:
        raise UsageError(
            f"{folder} has no tiling function for {opdef.op_type}: use AICore().SetTiling or "
            f"IMPL_OP_OPTILING({opdef.op_type}).Tiling"
        )
    if len(opdef.groups) > _MAX_GROUPS:
        raise UsageError(
            f"{folder}: the simulator supports {_MAX_GROUPS} names in HcclGroup at most"
        )
    for group in opdef.groups:
        if not any(each.name == group and each.kind == "str" for each in opdef.attributes):
            raise UsageError(f"{folder}: HcclGroup names {group}, which is no String attribute")
    return opdef


def _find_config(opdef: OpDef, soc: str) -> SocConfig:
    config = next((each for each in opdef.configs if each.soc == soc), None)
    if config is None:
        known = ", ".join(each.soc for each in opdef.configs) or "none"
        raise UsageError(
            f'the OpDef of {opdef.op_type} lacks AICore().AddConfig("{soc}"). Add it, or pick '
            f"one of its SoCs with --soc: {known}"
        )
    for tensor in config.tensors:
        if tensor.unsupported:
            raise UsageError(
                f"the simulator lacks {tensor.unsupported}, which {tensor.name} has in the OpDef "
                f"of {opdef.op_type}"
            )
    return config


def _with_own_header(built: BuiltOperator, operator: Operator, files: list[Path]) -> BuiltOperator:
    """Callers of a hand-written op_api include its header, not the generated one."""
    function = f"{operator.aclnn_name}GetWorkspaceSize"
    folders = sorted({path.parent for path in files})
    for header in (path for folder in folders for path in sorted(folder.glob("*.h"))):
        text = header.read_text(errors="replace")
        if re.search(rf"\b{function}\b", text):
            beside = (header.parent / name for name in re.findall(r'#\s*include\s*"(.+?)"', text))
            extra = tuple(path for path in beside if path.is_file())
            return dataclasses.replace(built, header=header, extra_headers=extra)
    raise UsageError(f"no header in {folders[0]} declares {function}")
