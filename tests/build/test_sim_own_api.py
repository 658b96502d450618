"""A project supplies, from sim_include/, what the simulator does not have."""

import dataclasses

import numpy as np
import pytest
from support.sim_calls import copy_operators, edited, simulated
from support.small_builds import write

from comm_ops.build.dialect.own_names import clashing_names
from comm_ops.build.sim_library import KERNEL_INCLUDES
from comm_ops.build.source_hash import source_hash
from comm_ops.declaration import Limits
from comm_ops.declaration.catalog import find_operator
from comm_ops.errors import UsageError

TRIPLE = """\
namespace AscendC {
template <class T>
void Triple(const LocalTensor<T>& to, const LocalTensor<T>& from, uint32_t count) {
  Muls(to, from, T(3), count);
}
}
"""
SUPPLIED = """\
enum QuantMode_t { NoQuant = 2 };
inline void icache_preload(int64_t) {}
namespace AscendC {
struct MmadParams { int rows = 100; };
inline int SetHF32Mode(bool) { return 1000; }
}
"""


def test_each_error_says_where_to_supply_the_api_and_then_it_runs(tmp_path):
    copy_operators(tmp_path, "math/abs")
    limits = {"all": Limits(dtypes=("float32",))}
    operator = dataclasses.replace(find_operator("abs", tmp_path), limits=limits)
    kernel, host = (operator.directory / side / "abs.cpp" for side in ("op_kernel", "op_host"))
    kernel.write_text(
        '#include "lib/triple.h"\n' + kernel.read_text().replace("Abs(y,", "Triple(y,")
    )
    steps = [
        (
            "kTileOfCann is unknown.*define it in sim_include/extra_host_api.h",
            "extra_host_api.h",
            "constexpr int kTileOfCann = 64;",
        ),
        ("lib/triple.h is unknown.*a header of that name in sim_include/ in", "lib/triple.h", ""),
        (
            "Triple is unknown.*define it in sim_include/extra_kernel_api.h",
            "extra_kernel_api.h",
            TRIPLE,
        ),
    ]
    x, y = np.arange(-3, 5, dtype=np.float32), np.zeros(8, np.float32)
    with edited(host, "= 4096", "= kTileOfCann"):
        hashes = {source_hash(operator, "sim")}
        for message, name, text in steps:
            with pytest.raises(UsageError, match=message), simulated(operator):
                pass
            (tmp_path / "sim_include" / name).parent.mkdir(exist_ok=True)
            (tmp_path / "sim_include" / name).write_text(text)
            hashes.add(source_hash(operator, "sim"))
        with simulated(operator) as tripled:
            tripled(x=x, y=y)
    assert y.tolist() == (3 * x).tolist()
    assert len(hashes) == 4


def test_a_project_keeps_names_that_the_simulator_has_too(tmp_path):
    copy_operators(tmp_path, "math/abs")
    limits = {"all": Limits(dtypes=("float32",))}
    operator = dataclasses.replace(find_operator("abs", tmp_path), limits=limits)
    write(tmp_path, {"sim_include/extra_kernel_api.h": SUPPLIED})
    kernel = operator.directory / "op_kernel" / "abs.cpp"
    factor = "float(inc(NoQuant) + dec + AscendC::MmadParams().rows + AscendC::SetHF32Mode(true))"
    text = kernel.read_text().replace("Abs(y, x,", f"Muls(y, x, {factor},")
    kernel.write_text("inline int inc(int n) { return n + 1; }\nconstexpr int dec = 10;\n" + text)
    x, y = np.arange(-3, 5, dtype=np.float32), np.zeros(8, np.float32)
    with simulated(operator) as scaled:
        scaled(x=x, y=y)
    assert y.tolist() == (1113 * x).tolist()


@pytest.mark.parametrize(
    ("ours", "theirs", "names"),
    [
        ("cube_products.h", "op_kernel/a.h", {"Params"}),
        ("copy.h", "sim_include/a.h", {"Params"}),
        ("copy.h", "op_kernel/a.h", set()),
    ],
)
def test_a_kernel_may_not_take_the_names_that_it_never_could(ours, theirs, names):
    errors = (
        f"/project/{theirs}:1:8: error: redefinition of 'struct AscendC::Params<T>'\n"
        f"{KERNEL_INCLUDES[0]}/sim/{ours}:2:8: note: previous definition of 'struct Params<T>'\n"
    )
    assert clashing_names(errors) == names
