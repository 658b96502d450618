"""Builds a declared operator that is launched directly, with the settings of its op.py."""

import functools
from pathlib import Path

from comm_ops.abi.host_function import BoundFunction, bind_function
from comm_ops.build.direct import DirectBuild, build_direct
from comm_ops.build.reached_files import Reach
from comm_ops.build.settings import BuildSettings
from comm_ops.build.sim_sources import sources_of
from comm_ops.declaration import HostFunction, Operator
from comm_ops.declaration.socs import DEFAULT_SOC
from comm_ops.errors import UsageError


def build_direct_operator(operator: Operator, settings: BuildSettings) -> Path:
    require_files(operator)
    sources = sources_of(operator, settings.soc)
    repository, own_api = sources.repository, sources.own_api
    options = sources.all_kernel_options
    flags = [option for option in options if option.startswith(("-D", "-U"))]
    # The passes for the cores read the host's code too.
    flags += [f"-D{macro}" for macro in (*repository.host_macros, *sources.host_macros)]
    first: list[str | Path] = ["kernel_operator.h"] * bool(own_api.for_kernels)
    first += [*own_api.for_kernels, *own_api.for_host_code, *sources.include_first]
    flags += [word for header in first for word in ("-include", str(header))]
    wanted = DirectBuild(
        f"libcomm_ops_direct_{operator.name}.so",
        operator.direct_files,
        include_dirs=[*own_api.include_dirs, *sources.include_dirs, *repository.include_dirs],
        flags=flags,
        soc=settings.soc,
        auto_sync="--cce-auto-sync=off" not in options,
        debug=settings.debug,
    )
    return build_direct(wanted, settings.jobs)


@functools.cache
def bound_functions(operator: Operator) -> dict[str, BoundFunction]:
    """By name. Empty for a TorchOp, whose schema is known only once it is loaded."""
    require_files(operator)
    if not isinstance(operator.direct, HostFunction):
        return {}
    reached = (Path(each.path) for each in Reach(operator, "sim", DEFAULT_SOC).files().values())
    files = list(dict.fromkeys([*operator.direct_files, *(path.resolve() for path in reached)]))
    return {name: bind_function(operator, name, files) for name in operator.direct.names}


def require_files(operator: Operator) -> None:
    for file in (each for each in operator.direct_files if not each.is_file()):
        raise UsageError(
            f"{operator.written_at}: direct has no file {file}. Its files start from sources=, "
            "which is by default the folder of op.py"
        )
