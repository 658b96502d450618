"""Our runtime laid out as CANN. It tests the loading and the call order of `npu`, not a card."""

import shutil

from support.packages import without_packages

from comm_ops.build.cpu_operator import build_cpu_operator
from comm_ops.build.runtime import runtime_as_cann_install
from comm_ops.build.settings import BuildSettings
from comm_ops.declaration import find_operator


def stand_in_environment(folder, name="all_gather_add", project=None):
    """An environment with that CANN, and a vendor package that holds the operator's CPU kernel."""
    built = build_cpu_operator(find_operator(name, project), BuildSettings("cpu"))
    vendor = folder / "vendors" / "stand_in"
    (vendor / "op_api/lib").mkdir(parents=True)
    (vendor / "op_api/include").mkdir()
    shutil.copy(built.library, vendor / "op_api/lib/libcust_opapi.so")
    shutil.copy(built.header, vendor / "op_api/include")
    home = runtime_as_cann_install()
    return without_packages(
        folder, ASCEND_HOME_PATH=home, ASCEND_CUSTOM_OPP_PATH=vendor, COMM_OPS_SOC="ascend910b"
    )
