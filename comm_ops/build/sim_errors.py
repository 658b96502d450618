"""Turns a compiler's complaints into one error that lists what is missing, and says what to do."""

import functools
import operator
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from comm_ops.build import sim_own_api
from comm_ops.build.cache import cache_root
from comm_ops.build.compiler import BuildError
from comm_ops.build.sim_gaps import Gaps, gaps_in, with_ascendc_types
from comm_ops.build.toolchain import Source, Target, compile_failures

KERNEL_LIBRARY = "libcomm_ops_kernel.so"
_NO_TILING_TYPE = "COMM_OPS_TILING_TYPE"
_MOST_OTHER_ERRORS = 10
_MOST_COMPILER_LINES = 30
_CONVOLUTION = re.compile(
    r"\b(Conv2dParams|Conv2dTilling|GetConv2dTiling|Conv(3d|3dTiling|Common|Backprop)?Api"
    r"|TConv3D\w+|conv3d_(bp_\w+_)?api|kernel_\w+_conv2d(_intf)?)\b"
)
_UNSUPPORTED_APIS = {
    "register": re.compile(r"\b(MicroAPI|Reg|RegTensor|reg_compute|__VEC_SCOPE__|__simd_\w+__)\b"),
    "SIMT": re.compile(r"\b(Simt|simt_api|threadIdx|LAUNCH_BOUND|__simt_\w+__)\b"),
}


class SimBuildError(BuildError):
    """Its message has the sorted errors and the start of `output`."""

    def __init__(self, summary: str, output: str, gaps: Gaps) -> None:
        lines = [line[:400] for line in output.rstrip().splitlines()]
        shown = "\n".join(lines[:_MOST_COMPILER_LINES])
        if len(lines) > _MOST_COMPILER_LINES:
            shown += f"\n({len(lines) - _MOST_COMPILER_LINES} more lines)"
        if len(gaps.headers + gaps.names + gaps.others) > 1:
            shown = f"{gaps.text(_MOST_OTHER_ERRORS)}\nThe compiler's own words:\n{shown}"
        super().__init__(summary, shown)
        self.output = output
        self.gaps = gaps


def find_gaps(
    sources: Sequence[Source],
    *,
    debug: bool = False,
    warnings: bool = False,
    jobs: int | None = None,
) -> Gaps:
    """All that keeps any of these from compiling. A later build reuses the objects."""
    failures = compile_failures(Target("", sources, debug=debug, warnings=warnings), jobs)
    return functools.reduce(operator.or_, (gaps_in(each.output) for each in failures), Gaps())


@contextmanager
def explained(kernel: Path | None = None) -> Iterator[None]:
    """Rewords build errors. `kernel` is the operator's file that generated sources include."""
    try:
        yield
    except SimBuildError:
        raise
    except BuildError as error:
        summary = error.summary
        generated = summary.startswith((str(cache_root()), KERNEL_LIBRARY))
        if kernel is not None and generated:
            summary = f"{kernel} does not {summary.rpartition(' ')[2]}"
        in_kernel = kernel is not None and summary.startswith(str(kernel))
        gaps = gaps_in(error.output)
        summary += _advice(gaps, in_kernel)
        raise SimBuildError(summary, readable(error.output), gaps) from None


def unsupported_api_advice(gaps: Gaps) -> str:
    for gap in (*gaps.headers, *gaps.names):
        if _CONVOLUTION.search(gap.what):
            return (
                f". {gap.what} at {gap.place} belongs to the convolution instructions (Conv2D, "
                "Conv3D), which the simulator does not support. Use Mmad or the Matmul API instead"
            )
        for api, names in _UNSUPPORTED_APIS.items():
            if names.search(gap.what):
                return (
                    f". {gap.what} at {gap.place} belongs to ascend950's {api} API, which the "
                    "simulator does not support. Use the calls on LocalTensor instead"
                )
    return ""


def _advice(gaps: Gaps, in_kernel: bool) -> str:
    missing = [*gaps.headers, *gaps.names]
    if not missing:
        refused = gaps.others[0].what.startswith("static assertion failed")
        return f", because of {gaps.others[0].place}" if refused else ""
    if advice := unsupported_api_advice(gaps):
        return advice
    if remedies := gaps.how_to_install():
        return f". {remedies[0]}"
    if missing[0].what == _NO_TILING_TYPE:
        return (
            ". GET_TILING_DATA needs REGISTER_TILING_DEFAULT in the kernel, or "
            "REGISTER_TILING_DATA_CLASS on the host"
        )
    if not missing[0].file and not in_kernel:
        return (
            f". {missing[0].what} is unknown: if a file outside op_host/ defines it, add that file "
            "to shared_sources in op.py. If it is CANN's, the simulator does not support it"
        )
    where = sim_own_api.KERNEL_HEADER if in_kernel else sim_own_api.HOST_HEADER
    remedy = "put a header of that name in" if gaps.headers else "define it in"
    return (
        f". {missing[0].what} is unknown: if it is CANN's, the simulator does not support it. To "
        f"supply it yourself, {remedy} {sim_own_api.FOLDER}/{'' if gaps.headers else where} in "
        "your project (see docs/simulator-build.md)"
    )


def readable(output: str) -> str:
    """Without include chains, which start in generated code, and with Ascend C's type names."""
    output = re.sub(r"^(In file included| +) from .*\n", "", output, flags=re.MULTILINE)
    return with_ascendc_types(output)
