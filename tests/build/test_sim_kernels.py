"""How often a kernel is compiled, and what each compilation is given."""

import numpy as np
import pytest
from support.sim_calls import simulated

from comm_ops.build.sim_errors import find_gaps
from comm_ops.build.sim_kernels import KernelFiles, generate_kernels
from comm_ops.build.sim_opdef import OpDef, SocConfig, TensorDef, TilingClass, TilingLayout
from comm_ops.build.sim_scan import KernelScan

X = TensorDef("x", False, ("DT_FLOAT", "DT_FLOAT16", "DT_FLOAT"), ("ND", "ND", "NCHW"), "")
CONFIG = SocConfig("ascend910b", (X,), (), "", "")
MIXED = "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);"
ON_CUBE, ON_VECTOR, IDLE = [1, 10, 1], [2, 20, 1], [0, 0, 0]


def kernels_of(folder, body, rows=(0,), classes=(), before=""):
    text = f"{before}\n__global__ void op(GM_ADDR x, GM_ADDR w, GM_ADDR t) {{\n{body}\n}}"
    (folder / "op.cpp").write_text(text)
    files, opdef = KernelFiles(folder / "op.cpp", []), OpDef("Op", (), (), True, (CONFIG,))
    return generate_kernels(files, opdef, CONFIG, classes, rows, debug=False)


@pytest.mark.parametrize(
    ("task_type", "cores"),
    [
        (0, [IDLE, ON_VECTOR, IDLE]),
        (1, [ON_CUBE, IDLE, IDLE]),
        (7, [ON_CUBE, ON_VECTOR, ON_VECTOR]),
    ],
)
def test_each_kind_of_core_runs_its_own_code_with_its_own_variables(task_type, cores):
    with simulated("cbrt") as cbrt:
        # The second launch would see what the first left in a __BLOCK_LOCAL__ variable.
        for x in (np.zeros(1, np.float32), np.zeros(1, np.float32), np.zeros(1, np.float16)):
            seen = np.zeros((3, 16), np.int32)
            cbrt(x=x, seen=seen, task_type=task_type)
            assert seen[:, :3].tolist() == cores
            assert seen[seen[:, 0] > 0][0, 3:8].tolist() == [x.itemsize, 3, 42, 41, 43]


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        (MIXED, ["VEC"]),
        (f"{MIXED} if ASCEND_IS_AIC {{}}", ["VEC", "CUBE"]),
        ("if ASCEND_IS_AIC { return; }", ["VEC"]),
        ("#ifndef __DAV_VEC__\n#error only for vector cores\n#endif", ["VEC"]),
        ("#ifdef __DAV_C220_CUBE__\nMatmulImpl<A> product;\n#endif", ["CUBE"]),
    ],
)
def test_a_kernel_is_compiled_only_for_the_kinds_that_differ_and_run(tmp_path, body, kinds):
    sources = kernels_of(tmp_path, body).sources
    assert ["CUBE" if "-D__DAV_CUBE__" in each.flags else "VEC" for each in sources] == kinds


def test_the_kind_of_core_stays_a_value_for_a_kernel_that_uses_it_so(tmp_path):
    (unit,) = kernels_of(tmp_path, "bool cube = ASCEND_IS_AIC;").sources
    assert "#define COMM_OPS_CORE_KIND_AS_A_VALUE" in unit.path.read_text()


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("", 1),
        ("DTYPE_X value;", 2),
        ("DTYPE_X value = FORMAT_X;", 3),
        ("#define TYPE(name) DTYPE_##name\nTYPE(X) value;", 2),
        ("TILING_KEY_IS(1);\n#if TILING_KEY_VAR == 1\nDTYPE_X value;\n#endif", 3),
        ("if (TILING_KEY_IS(1) || TILING_KEY_IS(2)) {} else if TILING_KEY_IS(3) {}", 1),
        ("if\nconstexpr\n(TILING_KEY_IS(1)) {} Run<TILING_KEY_IS(2)>();", 2),
        ("if (TILING_KEY_LIST(1, 2)) {} Run<TILING_KEY_IS(3)>();", 3),
    ],
)
def test_rows_and_keys_share_a_unit_only_if_their_code_is_the_same(tmp_path, body, count):
    assert len(kernels_of(tmp_path, body, rows=(0, 1, 2)).sources) == count


@pytest.mark.parametrize(
    ("use", "name"),
    [
        ("GET_TILING_DATA_WITH_STRUCT(Op_3Data, b, t);", "OpData"),
        ("const OpData* b = &a;", "OpData"),
        ("const Op_3Data* b = &a;", "Op_3Data"),
    ],
)
def test_tiling_data_has_its_keys_class_only_if_the_kernel_may_expect_that(tmp_path, use, name):
    classes = [TilingClass(each, TilingLayout(f"{each}Data", ())) for each in ("Op", "Op_3")]
    body = f"TILING_KEY_IS(3); GET_TILING_DATA(a, t); {use}"
    (unit,) = kernels_of(tmp_path, body, classes=classes).sources
    assert f"#define COMM_OPS_TILING_TYPE {name}\n" in unit.path.read_text()


@pytest.mark.parametrize(
    ("code", "task_type"),
    [
        ("if ASCEND_IS_AIC { return; } SyncAll();", "MIX_AIV_1_0"),
        ("if ASCEND_IS_AIC { CrossCoreSetFlag<2, PIPE_FIX>(1); }", "MIX_AIC_1_2"),
        ("KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_VECTOR_CORE);", "AIV_ONLY"),
        (f"KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY); {MIXED}", "MIX_AIC_1_2"),
        ("__global__ __mix__(1, 1) void op() {}", "MIX_AIC_1_1"),
    ],
)
def test_the_task_type_follows_the_rules_of_cann(tmp_path, code, task_type):
    assert KernelScan(tmp_path, code, code).task_type(0) == f"KERNEL_TYPE_{task_type}"


def test_only_harmless_code_that_gcc_refuses_is_let_through(tmp_path):
    before = """
        struct Tiling {};
        struct Kernel { Tiling Tiling; };
        template <class T> void Unused() { NeverCalled(); }
        template <class T> void Used() { Called(); }
    """
    harmless = kernels_of(tmp_path, "uint32_t all[] = {-1, (uint32_t)x};", before=before)
    assert not find_gaps(harmless.sources)
    gaps = find_gaps(kernels_of(tmp_path, "Used<int>();", before=before).sources)
    assert [gap.what for gap in gaps.names] == ["Called"]
    gaps = find_gaps(kernels_of(tmp_path, "int64_t offset = x;", before=before).sources)
    assert [gap.what[:18] for gap in gaps.others] == ["invalid conversion"]


def test_a_kernel_gets_what_it_uses_without_including_unless_it_has_its_own(tmp_path):
    before = """
        int Tile(int n) { OP_LOGD("op", "%d", n); return std::min<int>(std::ceil(n), 1); }
        namespace mine { constexpr int THREE = 30; enum { ONE, FOUR }; }
        using namespace mine;
        static_assert(TWO + THREE + FOUR == 33);
    """
    assert not find_gaps(kernels_of(tmp_path, "icache_preload(8);", before=before).sources)
    for before in ("", "namespace std { int min(); } int least = std::min();"):
        assert (
            "#include <" not in kernels_of(tmp_path, "", before=before).sources[0].path.read_text()
        )


def test_only_a_kernel_that_needs_it_is_rewritten(tmp_path):
    plain = "template <int> int f(); template <> int f<1>() { int host = 0; return (&host)[host]; }"
    assert not kernels_of(tmp_path, "", before=plain).sources[0].rewrites


@pytest.mark.parametrize(
    ("before", "sees_it"),
    [("", 0), ("struct S { template <int> void f(); template <> void f<1>() {} };", 1)],
)
def test_only_a_kernel_that_gcc_refuses_anyway_sees_the_compilers_macro(tmp_path, before, sees_it):
    before += """
        #ifdef __CCE__
        inline [host, aicore] constexpr int Seen() { return 1; }
        #else
        constexpr int Seen() { return 0; }
        #endif
    """
    body = f"static_assert(Seen() == {sees_it});"
    assert not find_gaps(kernels_of(tmp_path, body, before=before).sources)


def test_a_kernel_keeps_its_own_helpers_beside_those_of_matmul(tmp_path):
    before = """
        #include "lib/matmul_intf.h"
        using namespace AscendC;
        constexpr uint32_t CeilDiv(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
        struct Impl { static constexpr int kSize = 1 << 20; };
        enum Padding { PAD_SOME, PAD_NONE };
    """
    body = "static_assert(CeilDiv(Impl::kSize, 2) + PAD_NONE == (1 << 19) + 1);"
    assert not find_gaps(kernels_of(tmp_path, body, before=before).sources)


def test_a_cores_function_wins_over_a_host_function_like_it(tmp_path):
    before = """
        namespace tiling {
        template <class T> constexpr T Up(const T a, const T b) { return 1; }
        constexpr int Down(int);
        constexpr int Down(int a) { return 1; }
        static_assert(Up(0, 0) + Down(0) == 2);
        }
        template <class T> inline [host, aicore] constexpr T Up(const T x, const T y) { return 2; }
        __aicore__ constexpr int Down(int x) { return 2; }
        using namespace tiling;
    """
    body = "static_assert(Up(0, 0) + Down(0) == 4);"
    assert not find_gaps(kernels_of(tmp_path, body, before=before).sources)


def test_only_the_instances_marked_deterministic_are_compiled_so(tmp_path):
    select = (
        "ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_BOOL_SEL(B, {0}), ASCENDC_TPL_DETERMINISTIC_SEL({0}))"
    )
    before = f"""
        #include "ascendc/host_api/tiling/template_argument.h"
        ASCENDC_TPL_ARGS_DECL(Op, ASCENDC_TPL_BOOL_DECL(B, 0, 1));
        ASCENDC_TPL_SEL({select.format(0)}, {select.format(1)});
        template <bool kMarked>
    """
    kernels = kernels_of(tmp_path, "static_assert(kMarked == DETERMINISTIC_MODE);", before=before)
    assert len(kernels.binaries) == 2 and not find_gaps(kernels.sources)
