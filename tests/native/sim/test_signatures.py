"""Our headers mean what CANN's do, and `comm-ops check` warns where they take more."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.sim_bench import launch

from comm_ops.build.sim_as_cann import as_cann, cann_refusals
from comm_ops.build.sim_check import check_operator
from comm_ops.build.sim_errors import find_gaps
from comm_ops.build.sim_header_aliases import kernel_aliases
from comm_ops.build.sim_library import HOST_INCLUDES, HOST_STANDARD_HEADERS, KERNEL_INCLUDES
from comm_ops.build.toolchain import Source, Target, compile_failures
from comm_ops.declaration.cann_versions import SIMULATED_VARIABLE
from comm_ops.declaration.catalog import bundled_root, find_operator

FORMS = Path(__file__).with_name("forms")


def kernel(path, architecture=2201):
    flags = ["-fsyntax-only", f"-D__NPU_ARCH__={architecture}"]
    return Source(path, flags, [*KERNEL_INCLUDES, kernel_aliases()])


def host(path):
    return Source(path, ["-O0", "-fsyntax-only"], HOST_INCLUDES, HOST_STANDARD_HEADERS)


def errors(source):
    return "".join(each.output for each in compile_failures(Target("", [source], warnings=False)))


def refused_lines(source):
    place = rf"{source.path.name}:(\d+):\d+: +(?:error|required from here)"
    return sorted({int(line) for line in re.findall(place, errors(source))})


def marked_lines(path, marks):
    lines = enumerate(path.read_text().splitlines(), 1)
    return [number for number, line in lines if line.partition(";  ")[2].strip("/ ") in marks]


@pytest.mark.parametrize("architecture", [2201, 3510])
def test_values_widths_and_forms_are_canns(architecture):
    assert errors(kernel(FORMS / "as_in_cann.cpp", architecture)) == ""


def test_ceil_keeps_64_bits_with_matmul_and_yields_to_a_kernels_own(tmp_path):
    (tmp_path / "ceil.cpp").write_text(
        '#include "lib/matmul_intf.h"\n'
        "static_assert(AscendC::Ceil((1L << 40) + 1, 2L) == (1L << 39) + 1);\n"
        "using namespace AscendC;\n"
        "template <class T> constexpr T Ceil(T, T) { return -1; }\n"
        "static_assert(Ceil(9L, 2L) == -1);\n"
    )
    assert errors(kernel(tmp_path / "ceil.cpp")) == ""


@pytest.mark.parametrize("gap", [-32, -12, 8])
def test_ascend950_reads_rows_that_overlap(gap):
    x = np.arange(64, dtype=np.float32)
    rows = launch("signed_gaps.overlapping_rows", x, out=np.zeros(24, np.float32), variant=gap)
    starts = np.arange(3) * (8 + gap // 4)
    np.testing.assert_array_equal(rows.output, (starts[:, None] + np.arange(8)).ravel())


@pytest.mark.parametrize("name", ["overlapping_rows", "backward_stores"])
def test_no_other_gap_may_be_negative(name):
    (text,) = launch(f"signed_gaps.{name}", variant=-36).texts
    assert "only srcStride in GM may be negative" in text


def test_min_and_max_give_their_second_operand_if_one_is_nan():
    results = launch("signatures.extremes_with_nan", out=np.zeros(8, np.float32)).output
    np.testing.assert_array_equal(results[:6], [1, np.nan, 1, np.nan, 2, 3])


def test_the_registers_of_reductions_can_be_read_as_bits():
    x = np.random.default_rng(3).permutation(64).astype(np.float32)
    results = launch("signatures.registers_as_bits", x, out=np.zeros(8, np.uint32)).output
    assert list(results[:3]) == [x.max().view(np.uint32), x.argmax(), x.sum().view(np.uint32)]


def test_what_cann_refuses_still_compiles():
    assert errors(kernel(FORMS / "lax_kernel.cpp")) + errors(host(FORMS / "lax_host.cpp")) == ""


@pytest.mark.parametrize(
    ("source", "release", "marks"),
    [
        (kernel(FORMS / "lax_kernel.cpp"), (8, 5), ("both", "8.5", "A2")),
        (kernel(FORMS / "lax_kernel.cpp"), (9, 0), ("both", "A2")),
        (kernel(FORMS / "lax_kernel.cpp", 3510), (9, 0), ("both",)),
        (kernel(FORMS / "as_in_cann.cpp"), (8, 5), ()),
        (host(FORMS / "lax_host.cpp"), (8, 5), ("both", "8.5")),
        (host(FORMS / "lax_host.cpp"), (9, 0), ("both",)),
    ],
    ids=["8.5", "9.0", "ascend950", "nothing", "host-8.5", "host-9.0"],
)
def test_exactly_the_lines_that_cann_refuses_are_found(source, release, marks):
    strict = as_cann(source, release, is_a5="-D__NPU_ARCH__=3510" in source.flags)
    assert refused_lines(strict) == marked_lines(source.path, marks)
    gaps = find_gaps([strict])
    assert {gap.file for gap in gaps.headers + gaps.names + gaps.others} <= {str(source.path)}


@pytest.mark.parametrize(
    ("version", "text", "reasons"),
    [
        ("8.5", '#include "kernel_basic_intf.h"\nhalf a;', ["1: it has no kernel_basic_intf.h"]),
        ("9.0", '#include "kernel_basic_intf.h"\nhalf a;', []),
        ("8.5", '#include "kernel_operator.h"\nint Compares = 0, b = Compares;', []),
        ("9.1", '#include "kernel_operator.h"\nint a = ASC_UB_SIZE;', []),
    ],
    ids=["later-header", "present-header", "own-name", "unchecked-release"],
)
def test_warnings_follow_the_simulated_release(version, text, reasons, tmp_path, monkeypatch):
    monkeypatch.setenv(SIMULATED_VARIABLE, version)
    (tmp_path / "a.cpp").write_text(text)
    expected = [f"warning: CANN {version} would not compile a.cpp:{each}" for each in reasons]
    assert cann_refusals([kernel(tmp_path / "a.cpp")], "ascend910b") == expected


def test_only_the_older_hccl_tiling_shows_its_fields(tmp_path):
    (tmp_path / "a.cpp").write_text(
        '#include "tiling/hccl/hccl_tiling.h"\n'
        "void older(optiling::Mc2HcommCfg& tiling) { tiling.set_opType(2); }\n"
        "void newer(Mc2CcTiling& tiling) { tiling.opType = 2; }\n"
    )
    source = Source(tmp_path / "a.cpp", [], HOST_INCLUDES)
    (warning,) = cann_refusals([source], "ascend910b")
    assert "a.cpp:3: it has no" in warning


@pytest.mark.parametrize("release", [(8, 5), (9, 0)])
def test_our_own_host_headers_give_no_warning(release, tmp_path):
    top = HOST_INCLUDES[0]
    # These two are among what CANN lacks.
    later = ("tiling_base_class.h", "op_arch_helper.h")
    headers = [path for path in sorted(top.rglob("*.h")) if path.name not in later]
    names = [path.relative_to(top) for path in headers if "comm_ops_host" not in path.parts]
    (tmp_path / "all.cpp").write_text("".join(f'#include "{name}"\n' for name in names))
    assert errors(as_cann(host(tmp_path / "all.cpp"), release, is_a5=False)) == ""


def test_check_warns_and_still_passes(tmp_path, monkeypatch):
    monkeypatch.setenv(SIMULATED_VARIABLE, "8.5")
    folder = Path("experimental/math/abs")
    path = shutil.copytree(bundled_root() / folder, tmp_path / folder) / "op_kernel/abs.cpp"
    line = path.read_text().count("\n") + 1
    with path.open("a") as file:
        file.write("void f(AscendC::GlobalTensor<float> g) {\n")
        file.write(
            "  AscendC::DisableDmaAtomic();\n  AscendC::InitGlobalMemory(g[8], 8, 0.f);\n}\n"
        )
    result = check_operator(find_operator("abs", tmp_path), "ascend910b", declared_only=True)
    start = "warning: CANN 8.5 would not compile abs.cpp:"
    assert (result.verdict, result.notes) == (
        "builds",
        [
            f"{start}{line + 1}: it has no AscendC::DisableDmaAtomic",
            f"{start}{line + 2}: it takes this GlobalTensor<float> by plain reference, so pass a "
            "variable that is not const",
        ],
    )
