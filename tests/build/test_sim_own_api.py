"""A project supplies, from sim_include/, what the simulator does not have."""

import dataclasses

import numpy as np
import pytest
from support.sim_calls import copy_operators, edited, simulated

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
