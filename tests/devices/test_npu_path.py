"""`--device npu` against the stand-in for CANN."""

import json
import shutil
import sys

import pytest
from support.cann_stand_in import stand_in_environment
from support.packages import CHECKOUT, execute, succeed, without_packages

from comm_ops.build.cpu_operator import build_cpu_operator
from comm_ops.build.runtime import runtime_as_cann_install
from comm_ops.build.settings import BuildSettings
from comm_ops.declaration import find_operator
from comm_ops.job.launchers import find_mpiexec

RUN = [sys.executable, "-m", "comm_ops", "run", "all_gather_add", "--launcher", "mpi"]

RECORD_CALLS = """
import os, runpy, sys
from comm_ops.abi.library import Acl
from comm_ops.devices import operator

def recorded(name, function):
    def call(*arguments):
        limits = [os.environ.get("HCCL_EXEC_TIMEOUT"), arguments[-1]] if "Sync" in name else []
        with open(os.environ["CALLS"] + os.environ["PMI_RANK"], "a") as calls:
            print(name, *limits, file=calls)
        return function(*arguments)
    return call

look_up, typed = Acl.__getattr__, operator._function
def record(self, name):
    setattr(self, name, recorded(name, look_up(self, name)))
    return getattr(self, name)
Acl.__getattr__ = record
operator._function = lambda library, name, types: recorded(name, typed(library, name, types))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.mark.multidevice
def test_our_own_runtime_under_canns_names_says_that_no_card_ran(tmp_path):
    built = build_cpu_operator(find_operator("all_gather_add"), BuildSettings("cpu"))
    for file, place in ((built.library, "lib/libcust_opapi.so"), (built.header, "include/op.h")):
        (tmp_path / "op_api" / place).parent.mkdir(parents=True)
        shutil.copy(file, tmp_path / "op_api" / place)
    env = without_packages(
        tmp_path,
        ASCEND_HOME_PATH=runtime_as_cann_install(),
        ASCEND_CUSTOM_OPP_PATH=tmp_path,
        COMM_OPS_SOC="ascend910b",
    )
    report = tmp_path / "report.json"
    output = succeed([*RUN, "--device", "npu", "--report", report], env)
    assert "device_1 aclnnAllGatherAdd golden compare successfully." in output
    assert "no card was used" in output
    assert json.loads(report.read_text())["device"] == "npu"


def test_one_card_runs_a_fused_operator_with_a_warning(tmp_path):
    rank = [CHECKOUT / "launch/run.py", "all_gather_add", "--device", "npu", "--strict"]
    output = succeed([sys.executable, *rank], stand_in_environment(tmp_path))
    assert "device_0 aclnnAllGatherAdd golden compare successfully." in output
    assert "documented for 2 or 4 or 8 ranks, not 1" in output


@pytest.mark.multidevice
def test_the_calls_come_in_the_vendors_order(tmp_path):
    env = {**stand_in_environment(tmp_path), "CALLS": str(tmp_path / "calls")}
    rank = [CHECKOUT / "launch/run.py", "all_gather_add", "--device", "npu", "--timeout", "170"]
    succeed([find_mpiexec(), "-n", 2, sys.executable, "-c", RECORD_CALLS, *rank], env)
    calls = (tmp_path / "calls0").read_text().splitlines()
    order = [
        *("aclInit", "aclrtSetDevice", "aclrtCreateStream", "HcclGetRootInfo"),
        *("HcclCommInitRootInfo", "HcclGetCommName", "aclCreateTensor"),
        *("aclnnAllGatherAddGetWorkspaceSize", "aclnnAllGatherAdd"),
        "aclrtSynchronizeStreamWithTimeout 170 170000",
        *("HcclCommDestroy", "aclrtDestroyStream", "aclrtResetDevice"),
    ]
    assert [name for name in dict.fromkeys(calls) if name in order] == order
    assert not [name for name in calls if name.startswith("commOps")]
    assert calls.count("aclrtMalloc") == calls.count("aclrtFree")
    assert calls.count("aclCreateTensor") == calls.count("aclDestroyTensor")


@pytest.mark.multidevice
def test_no_cann_is_said_once(tmp_path):
    done = execute([*RUN, "--device", "npu"], without_packages(tmp_path))
    assert done.returncode == 2
    assert done.stdout.count("CANN was not found") == 1
    assert "comm-ops doctor" in done.stdout
    assert "Traceback" not in done.stdout
