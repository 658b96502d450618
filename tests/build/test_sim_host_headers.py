"""What sources may take for granted of the simulator's headers."""

from comm_ops.build.sim_errors import find_gaps
from comm_ops.build.sim_header_aliases import kernel_aliases
from comm_ops.build.sim_library import HOST_INCLUDES, HOST_STANDARD_HEADERS, KERNEL_INCLUDES
from comm_ops.build.toolchain import Source


def test_a_checkouts_tiling_headers_replace_the_stand_ins(tmp_path):
    (tmp_path / "common" / "tiling_base").mkdir(parents=True)
    text = ""
    for name in ("tiling_templates_registry", "tiling_util"):
        (tmp_path / "common" / "tiling_base" / f"{name}.h").write_text(f"struct Own_{name};\n")
        text += f'#include "tiling_base/{name}.h"\nOwn_{name}* {name};\n'
    (tmp_path / "tiling.cpp").write_text(text)
    folders = [*HOST_INCLUDES, tmp_path / "common"]
    source = Source(tmp_path / "tiling.cpp", ["-O0"], folders, HOST_STANDARD_HEADERS)
    assert not find_gaps([source], warnings=False, jobs=1)


HOST_CODE = """#include "opdev/make_op_executor.h"
using namespace AscendC;
static_assert(int(C_DT_BF16) == ge::DT_BF16 && int(C_FORMAT_ND) == ge::FORMAT_ND);
bool is_a2() { return op::GetCurrentPlatformInfo().GetSocVersion() == op::SocVersion::ASCEND910B; }
"""
KERNEL_CODE = """#include "platform/platform_infos_def.h"
float in_a_dead_branch(half value) { return AscendC::ToFloat(value) + AscendC::ToFloat(1.0f); }
"""


def test_names_come_with_the_headers_that_bring_them_in_cann(tmp_path):
    (tmp_path / "host.cpp").write_text(HOST_CODE)
    (tmp_path / "kernel.cpp").write_text(KERNEL_CODE)
    sources = [
        Source(tmp_path / "host.cpp", ["-O0"], HOST_INCLUDES, HOST_STANDARD_HEADERS),
        Source(tmp_path / "kernel.cpp", ["-O0"], [*KERNEL_INCLUDES, kernel_aliases()]),
    ]
    assert find_gaps(sources, warnings=False, jobs=1).text() == ""
