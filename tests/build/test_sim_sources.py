"""How the simulator's build finds headers, and into how many units it puts a kernel."""

import subprocess
from pathlib import Path

import pytest

from comm_ops.build.cache import generated_folder
from comm_ops.build.runtime import runtime_library
from comm_ops.build.sim_kernels import KernelFiles, generate_kernels
from comm_ops.build.sim_layout import installed_layout
from comm_ops.build.sim_library import HOST_INCLUDES, simulator_library
from comm_ops.build.sim_opdef import OpDef, SocConfig, TilingClass, TilingField, TilingLayout
from comm_ops.build.toolchain import Target, build
from comm_ops.errors import UsageError

CONFIG = SocConfig("ascend910b", (), (), "", "")
KEYS = "TILING_KEY_IS(1); TILING_KEY_IS(2); TILING_KEY_IS(30);"
TYPES = 'REGISTER_TILING_DEFAULT(A); REGISTER_TILING_FOR_TILINGKEY("TILING_KEY_VAR > 9", B);'


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def units_of(folder, body, classes=()):
    write(folder, {"op.cpp": f"__global__ void op(GM_ADDR w, GM_ADDR t) {{\n{body}\n}}"})
    files, opdef = KernelFiles(folder / "op.cpp", []), OpDef("Op", (), (), True, (CONFIG,))
    kernels = generate_kernels(files, opdef, CONFIG, classes, [0], debug=False)
    return [source.path.read_text() for source in kernels.sources]


def test_the_host_headers_go_together_and_their_helpers_work():
    top = HOST_INCLUDES[0]
    names = [path.relative_to(top) for path in sorted(top.rglob("*.h"))]
    text = "".join(f'#include "{name}"\n' for name in (*names, "host_names.cpp"))
    source = generated_folder({"all.cpp": text}) / "all.cpp"
    folders, libraries = (
        [Path(__file__).parent, *HOST_INCLUDES],
        [simulator_library(), runtime_library()],
    )
    program = build(Target("host_names", [source], folders, ["-O0"], libraries))
    done = subprocess.run([program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("body", "count"),
    [
        (f"{TYPES} {KEYS}", 1),
        (f"GET_TILING_DATA(data, t); {KEYS}", 2),
        (f"{TYPES} GET_TILING_DATA(data, t); {KEYS}", 3),
        (f"Run<TILING_KEY_VAR>(); {KEYS}", 3),
    ],
)
def test_keys_share_a_unit_unless_their_code_differs(tmp_path, body, count):
    classes = [TilingClass(name, TilingLayout(f"{name}Data", ())) for name in ("Op", "Op_30")]
    assert len(units_of(tmp_path, body, classes)) == count


@pytest.mark.parametrize(
    ("body", "written"),
    [("", False), ("Other other;", True), ("struct Other {}; Other other;", False)],
)
def test_another_operators_tiling_class_is_written_only_if_the_kernel_lacks_it(
    tmp_path, body, written
):
    fields = (TilingField("n", "int32_t", 0, None),)
    names = {"Op": "Own", "Op_7": "OwnForKey", "OpV2": "Other"}
    classes = [TilingClass(key, TilingLayout(name, fields)) for key, name in names.items()]
    (unit,) = units_of(tmp_path, body, classes)
    assert [f" {name} {{" in unit for name in names.values()] == [True, True, written]


@pytest.mark.parametrize(
    ("includer", "name", "meant"),
    [
        ("a/op_kernel/a.cpp", "../b/b.h", "b/op_kernel/b.h"),
        ("a/op_kernel/arch/a.h", "../../b/arch/b.h", "b/op_kernel/arch/b.h"),
        ("a/op_kernel/arch/a.h", "../b/b.h", "b/op_kernel/b.h"),
        ("a/op_kernel/a.cpp", "../common/inc/c.h", "common/inc/c.h"),
    ],
)
def test_an_include_of_the_installed_layout_leads_to_the_checkouts_file(
    tmp_path, includer, name, meant
):
    write(tmp_path, {includer: f'#include "{name}"', meant: ""})
    (folder,) = installed_layout([tmp_path / includer], [])
    assert (folder / name).read_text() == f'#include "{tmp_path / meant}"\n'


def test_one_name_for_two_installed_files_is_refused(tmp_path):
    includers = ["x/a/op_kernel/a.h", "y/a/op_kernel/a.h"]
    write(tmp_path, dict.fromkeys(includers, '#include "../b/b.h"'))
    write(tmp_path, dict.fromkeys(["x/b/op_kernel/b.h", "y/b/op_kernel/b.h"], ""))
    with pytest.raises(UsageError, match="in another file"):
        installed_layout([tmp_path / name for name in includers], [])
