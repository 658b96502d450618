"""Which devices an operator's sources can be built for, and the cpu and sim builds themselves."""

from pathlib import Path

from comm_ops.build.cann_project import why_cann_cannot_build
from comm_ops.build.settings import BuildSettings, BuiltOperator
from comm_ops.declaration import Operator


def why_not_buildable(operator: Operator, device: str) -> str | None:
    if device == "cpu":
        return None if operator.has_cpu_kernel else "it has no CPU kernel (op_cpu/)"
    if operator.direct:
        return "it is launched directly, so it has no aclnn call: use comm-ops compile --shared"
    if device == "sim":
        return None if operator.has_ascendc else "it has no Ascend C source (op_kernel/)"
    return why_cann_cannot_build(operator)


def build_operator(operator: Operator, settings: BuildSettings) -> BuiltOperator:
    """For cpu or sim. The builders are imported late, since a run needs at most one of them."""
    if settings.device == "cpu":
        from comm_ops.build.cpu_operator import build_cpu_operator

        return build_cpu_operator(operator, settings)
    from comm_ops.build.sim_operator import build_sim_operator

    return build_sim_operator(operator, settings)


def device_libraries(device: str) -> list[Path]:
    """Our libraries that a cpu or sim operator runs on, the runtime first."""
    from comm_ops.build.runtime import runtime_library

    if device == "cpu":
        return [runtime_library()]
    from comm_ops.build.sim_library import simulator_library

    return [runtime_library(), simulator_library()]
