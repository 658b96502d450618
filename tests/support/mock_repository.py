"""A small repository of operators, laid out in the ways that public ones are."""

from string import Template

_OPDEF = Template("""\
#include "register/op_def_registry.h"
namespace ops {
class $type : public OpDef {
 public:
  explicit $type(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
    Output("y").DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
    AICore().AddConfig("$soc");
  }
};
OP_ADD($type);
}
""")
_TILING = Template("""\
#include "register/op_impl_registry.h"
#include "register/tilingdata_base.h"
$head
namespace optiling {
BEGIN_TILING_DATA_DEF(${type}Tiling)
TILING_DATA_FIELD_DEF(float, offset);
END_TILING_DATA_DEF
REGISTER_TILING_DATA_CLASS($type, ${type}Tiling)
static ge::graphStatus Tile(gert::TilingContext* context) {
  [[maybe_unused]] const int64_t size = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
  ${type}Tiling tiling;
  tiling.set_offset($offset);
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), tiling.GetDataSize());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  return context->SetBlockDim(1);
}
IMPL_OP_OPTILING($type).Tiling(Tile);
}
""")
# The second vector instruction needs the first one's result, and nothing but auto-sync orders them.
_KERNEL = Template("""\
#include "kernel_operator.h"
$head
using namespace AscendC;
extern "C" __global__ __aicore__ void $name(GM_ADDR xGm, GM_ADDR yGm, GM_ADDR, GM_ADDR tilingGm) {
  GET_TILING_DATA(tiling, tilingGm);
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, 32);
  LocalTensor<DTYPE_X> values = buffer.Get<DTYPE_X>();
  GlobalTensor<DTYPE_X> x, y;
  x.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_X*>(xGm));
  y.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_X*>(yGm));
  DataCopy(values, x, 32 / sizeof(DTYPE_X));
  PipeBarrier<PIPE_ALL>();
  Muls(values, values, static_cast<DTYPE_X>($factor), 8);
  Adds(values, values, static_cast<DTYPE_X>(tiling.offset), 8);
  PipeBarrier<PIPE_ALL>();
  DataCopy(y, values, 32 / sizeof(DTYPE_X));
  $tail
}
""")


def opdef(op_type, soc="ascend910b"):
    return _OPDEF.substitute(type=op_type, soc=soc)


def tiling(op_type, offset, head=""):
    return _TILING.substitute(type=op_type, offset=offset, head=head)


def kernel(name, factor, head="", tail=""):
    return _KERNEL.substitute(name=name, factor=factor, head=head, tail=tail)


_BY_CATEGORY = {
    "build.sh": "",
    "CMakeLists.txt": """
        project(mock)
        set(TOP ${CMAKE_CURRENT_SOURCE_DIR})
        option(ENABLE_TEST "" OFF)
        include(cmake/functions.cmake)
        execute_process(COMMAND touch ${TOP}/ran)
    """,
    "cmake/functions.cmake": """
        set(TILING_INCLUDE ${TOP}/common/inc ${ASCEND_CANN_PACKAGE_PATH}/include)
        function(add_tiling_modules)
          target_include_directories(${NAME}_tiling_obj PRIVATE ${TILING_INCLUDE})
          target_compile_definitions(${NAME}_tiling_obj PRIVATE BASE=100
                                     $<$<BOOL:${ENABLE_TEST}>:UNIT_TEST>)
        endfunction()
    """,
    "scripts/ascendc_config.json": """[
        {"name": "Doubled", "compute_units": ["ascend910_93"], "auto_sync": true,
         "compile_options": {"ascend910_93": ["-DFACTOR=2", "--cce-no-dcache-flush"]}},
    ]""",
    "common/inc/kit/steps.h": """
        #include <cstdint>
        int64_t Base();
        inline int64_t& Step() { static int64_t step = 0; return step; }
        #define REGISTER_TILING_TEMPLATE(type, step) static int64_t registered = Step() = step
    """,
    "common/inc/op_kernel/three.h": "constexpr float kThree = 3;",
    "common/src/base.cpp": '#include "kit/steps.h"\nint64_t Base() { return BASE; }',
    "common/src/unused.cpp": "this does not compile",
    "index/kit/op_host/templates.cpp": """
        #include "kit/steps.h"
        REGISTER_TILING_TEMPLATE("Stepped", 7);
    """,
    "index/stepped/CMakeLists.txt": """
        add_modules_sources(OPTYPE stepped ACLNNTYPE aclnn_exclude DEPENDENCIES kit absent)
    """,
    "index/stepped/op_host/stepped_def.cpp": opdef("Stepped"),
    "index/stepped/op_host/stepped_infershape.cpp": '#include "graph/not_there.h"',
    "index/stepped/op_host/arch22/stepped_tiling.cpp": tiling(
        "Stepped",
        "size == 16 ? NewChipOffset(size) : size == 24 ? MakeTiler()->Offset() :"
        " size == 32 ? TileWithTemplates(context) : Base() + Step()",
        '#include "kit/steps.h"\n#include "../arch35/tiler.h"',
    ),
    "index/stepped/op_host/arch35/tiler.h": """
        #include "atvoss/elewise/elewise_tiling.h"
        inline int64_t TileWithTemplates(gert::TilingContext* context) {
          Ops::Base::EleBaseTilingData data;
          return Ops::Base::ElewiseBaseTiling(context).DoTiling<struct Graph>(data);
        }
        int64_t NewChipOffset(int64_t size);
        struct Tiler { virtual int64_t Offset(); };
        inline Tiler* MakeTiler() { static Tiler tiler; return &tiler; }
    """,
    "index/stepped/op_host/arch35/stepped_tiling.cpp": """
        #include "for_the_new_chip.h"
        int64_t Tiler::Offset() { return 1; }
        int64_t NewChipOffset(int64_t size) { return size; }
    """,
    "index/stepped/op_api/aclnn_stepped.h": "aclnnStatus aclnnSteppedGetWorkspaceSize(int other);",
    "index/stepped/op_api/aclnn_stepped.cpp": """
        aclnnStatus aclnnSteppedGetWorkspaceSize(int other) { return l0op::Stepped(other); }
    """,
    "index/stepped/op_kernel/CMakeLists.txt": """
        add_kernel_sources(KERNEL_SRC arch35/stepped.cpp COMPUTE_UNITS ascend950 AUTO_SYNC false)
        add_kernel_sources(KERNEL_SRC main.cpp COMPUTE_UNITS ascend910b ascend910_93)
    """,
    "index/stepped/op_kernel/main.cpp": kernel(
        "stepped", "kThree * kTwo", '#include "../inc/three.h"\n#include "../doubled/two.h"'
    ),
    "math/doubled/op_host/doubled_def.cpp": opdef("Doubled", "ascend910_93"),
    "math/doubled/op_host/doubled_tiling.cpp": tiling("Doubled", "0"),
    "math/doubled/op_kernel/doubled.cpp": kernel("doubled", "FACTOR"),
    "math/doubled/op_kernel/two.h": "constexpr float kTwo = 2;",
    "experimental/math/doubled/op_host/doubled_def.cpp": opdef("Doubled", "ascend310p"),
    "experimental/math/doubled/op_kernel/doubled.cpp": "",
    "math/unreadable/op_host/unreadable_def.cpp": '#include "nowhere.h"',
    "math/unreadable/op_kernel/unreadable.cpp": "",
}
# As msOpGen makes one: all its operators share op_host/ and op_kernel/.
_IN_ONE_FOLDER = {
    "CMakeLists.txt": "project(opp)",
    "op_host/CMakeLists.txt": """
        if(EXISTS ${ASCEND_CANN_PACKAGE_PATH}/include/register/op_def_registry.h)
          add_definitions(-DOFFSET=5)
        endif()
    """,
    "op_kernel/CMakeLists.txt": """
        if("${CMAKE_BUILD_TYPE}x" STREQUAL "Debugx")
          add_ops_compile_options(ALL OPTIONS -DDEBUGGING)
        endif()
        npu_op_kernel_options(kernels ALL OPTIONS --cce-auto-sync=off -Werror)
        npu_op_kernel_options(kernels RacyCustom OPTIONS -DFACTOR=4)
        npu_op_kernel_sources(kernels OP_TYPE RacyCustom KERNEL_DIR racy KERNEL_FILE entry.cpp)
    """,
    "op_host/racy.cpp": opdef("RacyCustom"),
    "op_host/racy_tiling.cc": tiling("RacyCustom", "OFFSET"),
    "op_kernel/racy/entry.cpp": kernel("racy_custom", "FACTOR"),
    "op_host/needy.cpp": opdef("NeedyCustom"),
    "op_host/needy_tiling.cc": tiling(
        "NeedyCustom", "HostOne() + HostTwo()", '#include "host/one.h"\n#include "host/two.h"'
    ),
    "op_kernel/needy_custom.cpp": kernel(
        "needy_custom",
        "KernelOne()",
        '#include "kernel/one.h"',
        "\n#if ORIG_DTYPE_X == DT_FLOAT16\nOnlyForHalf();\n#endif\n"
        "if (TILING_KEY_IS(1)) {} else if (TILING_KEY_IS(2)) {}\n"
        "#if TILING_KEY_VAR == 2\nOnlyForKeyTwo();\n#endif",
    ),
}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    return folder


def make_repository(folder):
    (folder / ".git").mkdir(parents=True)
    write_files(folder / "contrib/pair", _IN_ONE_FOLDER)
    return write_files(folder, _BY_CATEGORY)
