"""Where the simulator has a stand-in for a repository's header, the repository's own wins."""

from comm_ops.build.sim_errors import find_gaps
from comm_ops.build.sim_library import HOST_INCLUDES, HOST_STANDARD_HEADERS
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
