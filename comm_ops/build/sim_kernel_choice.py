"""Finds the file and the function of an operator's kernel."""

import dataclasses
import glob
import re
from pathlib import Path

from comm_ops.abi.binding import plain
from comm_ops.build.sim_kernels import KernelFiles
from comm_ops.build.sim_opdef import OpDef, SocConfig
from comm_ops.build.sim_sources import OperatorSources, code_of
from comm_ops.errors import UsageError

_KERNEL_FUNCTION = re.compile(r"\b__global__\b[^(){};]*?(\w+)\s*\(")


def choose_kernel(
    sources: OperatorSources, opdef: OpDef, config: SocConfig
) -> tuple[KernelFiles, SocConfig]:
    """The config comes back with the function's name as the file spells it."""
    kernel = _kernel_file(sources, opdef, config)
    folders = [sources.folder / "op_kernel", *sources.include_dirs, *sources.own_api.include_dirs]
    first = [*sources.own_api.for_kernels, *sources.include_first]
    files = KernelFiles(kernel, folders, sources.all_kernel_options, first)
    # Repositories split names such as DynamicRNNV2 into words in their own ways.
    wanted = config.kernel_name or opdef.snake_name
    defined = _KERNEL_FUNCTION.findall(code_of(kernel))
    alike = [name for name in defined if plain(name) in (plain(wanted), plain(kernel.stem))]
    if wanted not in defined and alike:
        config = dataclasses.replace(config, kernel_name=alike[0])
    return files, config


def _kernel_file(sources: OperatorSources, opdef: OpDef, config: SocConfig) -> Path:
    folder = sources.folder / "op_kernel"
    if sources.kernel_file:
        if not (folder / sources.kernel_file).is_file():
            raise UsageError(f"kernel_file is {sources.kernel_file}, which is no file in {folder}")
        return (folder / sources.kernel_file).resolve()
    name = f"{config.kernel_file or opdef.snake_name}.cpp"
    files = sorted(folder.rglob("*.cpp"), key=lambda path: (len(path.parts), path))
    found = [path for path in files if path.match(glob.escape(name))]
    # Some repositories name the file after the operator's folder.
    others = [name] if config.kernel_file else [name, f"{sources.folder.name}.cpp"]
    found = found or [path for each in others for path in files if plain(path.name) == plain(each)]
    if not found:
        raise UsageError(
            f"{folder} has no {name}. CANN names the kernel's file after the OpDef, unless "
            'ExtendCfgInfo("opFile.value", ...) gives another name. kernel_file in op.py does too'
        )
    return found[0]
