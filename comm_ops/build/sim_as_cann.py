"""Finds what compiles for the simulator, but would not with the headers of a CANN release.

The sources are compiled once more, against a copy of our headers in which the names that the
release lacks are spelt otherwise. Forms of calls that CANN lacks are marked in the headers
themselves: see comm_ops_chip/as_cann.h.
"""

import dataclasses
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.cache import generated_folder
from comm_ops.build.sim_errors import find_gaps
from comm_ops.build.sim_gaps import Gap
from comm_ops.build.sim_header_aliases import kernel_alias_names, kernel_aliases
from comm_ops.build.sim_library import HOST_INCLUDES, KERNEL_INCLUDES, SIM_DIR
from comm_ops.build.toolchain import Source
from comm_ops.declaration.cann_versions import NEWEST_CHECKED, simulated_version
from comm_ops.declaration.socs import SOCS
from comm_ops.results import WARNING

_A5 = 3510
_MOST_WARNINGS = 20
# Errors in a folder of this name are placed at the operator's line.
_COPY = Path("comm_ops/native/sim")


@dataclass(frozen=True)
class _Absent:
    """Each is a list of patterns, with spaces between them."""

    kernel_names: str = ""
    host_names: str = ""
    headers: str = ""


# In CANN, Mc2InitTiling and Mc2CcTiling are only bytes.
_MC2_FIELDS = """
    mc2HcommCnt debugMode preparePosition queueNum commBlockNum devType skipLocalRankCopy stepSize
    skipBufferWindowCopy commEngine (src|dst)DataType groupName algConfig opType reduceType
"""
_FROM_ALL = _Absent(
    kernel_names="""
        SaturationMode [GS]etSaturationFlag ReduceRepeat ReduceDataBlock ReducePairElem ASC_UB_SIZE
        DestroyWithoutPipeAll ASCENDC_(ASSERT|DEBUG)_WARNING
    """,
    host_names=r"""
        OP_LOGE_FOR_\w+ OP_LOGE_LIBOPAPI_REPORT NullableOutputs GetSigmoidTmpBufferFactorSize
        ASCEND350 MC32DM11A MC62
    """,
    headers=r"tiling_base_class\.h op_arch_helper\.h",
)
_EXCEPT_ON_A5 = _Absent(kernel_names="[GS]etCtrlSpr Nop SupportEnum")
_BEFORE_9_0 = _Absent(
    kernel_names="""
        Compares MulAddRelu CastDequant DisableDmaAtomic GetBitCount GetSFFValue CountLeadingZero
        NumericLimits GetReduceRepeat(Sum|MaxMin)Spr HALF_MASK_LEN DEFAULT_REDUCE_DST_REP_STRIDE
        GetDstType
    """,
    host_names="""
        [GS]et(Simd|Aicpu)NumBlocks GetDeterministicLevel CalcTschNumBlocks GetVecRegLen
        GetCurNpuArch GetSectorCacheLineSize ASCEND950 DT_HIFLOAT4
    """,
    headers=r"""
        kernel_(basic|cube|vec)_intf\.h asc_(assert|dump|printf)\.h sys_(constants|macros)\.h
    """,
)


def cann_refusals(sources: Sequence[Source], soc: str, jobs: int | None = None) -> list[str]:
    """Warnings about sources that compile for the simulator."""
    version = simulated_version()
    is_a5 = SOCS[soc].npu_arch == _A5
    # A release that does not know the chip refuses the whole operator, which is said elsewhere.
    if version.release > NEWEST_CHECKED or not version.knows_chip(soc):
        return []
    gaps = find_gaps([as_cann(source, version.release, is_a5) for source in sources], jobs=jobs)
    reasons = [(gap, f"it has no {gap.what}") for gap in (*gaps.headers, *gaps.names)]
    # A missing header would have declared much of what else is missed.
    reasons = reasons[: len(gaps.headers)] or [*reasons, *((g, _reason(g)) for g in gaps.others)]
    lines = [f"{Path(gap.file).name}:{gap.line}: {reason}" for gap, reason in reasons]
    if len(lines) > _MOST_WARNINGS:
        lines[_MOST_WARNINGS:] = [f"{len(lines) - _MOST_WARNINGS} more things"]
    return [f"{WARNING}{version} would not compile {line}" for line in lines]


def as_cann(source: Source, release: tuple[int, int], is_a5: bool) -> Source:
    root, folders = _copied_headers(release, is_a5)
    major, minor = release
    return dataclasses.replace(
        source,
        flags=[*source.flags, "-fsyntax-only", f"-DCOMM_OPS_AS_CANN={major * 100 + minor}"],
        # The cache repairs only the generated folders that are searched.
        include_dirs=[*(folders.get(folder, folder) for folder in source.include_dirs), root],
    )


def _reason(gap: Gap) -> str:
    if found := re.match(r"cannot bind non-const|binding reference of type", gap.what):
        wanted = re.search(r"'(.*?)&'", gap.what[found.end() :])
        kind = wanted[1].removeprefix("AscendC::") if wanted else "value"
        return f"it takes this {kind} by plain reference, so pass a variable that is not const"
    return gap.what.removeprefix("static assertion failed: ")


@functools.cache
def _copied_headers(release: tuple[int, int], is_a5: bool) -> tuple[Path, dict[Path, Path]]:
    """Their root, and what stands for each of the simulator's include folders."""
    absent = [_FROM_ALL, *[_EXCEPT_ON_A5] * (not is_a5), *[_BEFORE_9_0] * (release < (9, 0))]
    kernel_names = _any_word([_MC2_FIELDS, *(each.kernel_names for each in absent)])
    host_names = _any_word([_MC2_FIELDS, *(each.host_names for each in absent)])
    headers = _any_word([each.headers for each in absent])

    own = [top for top in (*KERNEL_INCLUDES, *HOST_INCLUDES) if top.is_relative_to(SIM_DIR)]
    texts = {}
    for path in {path for top in own for path in top.rglob("*.h")}:
        if not headers.fullmatch(path.name):
            names = kernel_names if any(map(path.is_relative_to, KERNEL_INCLUDES)) else host_names
            text = _without(names, path.read_text(encoding="utf-8"))
            texts[str(_COPY / path.relative_to(SIM_DIR))] = text
    root = generated_folder(texts)
    aliases = (name for name in kernel_alias_names() if not headers.fullmatch(Path(name).name))
    return root, {
        **{top: root / _COPY / top.relative_to(SIM_DIR) for top in own},
        kernel_aliases(): generated_folder(
            dict.fromkeys(aliases, '#include "kernel_operator.h"\n')
        ),
    }


def _without(names: re.Pattern[str], header: str) -> str:
    """CANN's older Hccl tiling classes do have the fields that its newer structures hide."""
    return "".join(
        line
        if line.startswith("TILING_DATA_FIELD_DEF")
        else names.sub(r"comm_ops_absent_\g<0>", line)
        for line in header.splitlines(keepends=True)
    )


def _any_word(lists: Sequence[str]) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(' '.join(lists).split())})\b")
