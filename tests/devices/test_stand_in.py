"""The stand-in for CANN has the real one's shape, or the tests against it would prove little."""

import signal
import sys

import pytest
from support.cann_stand_in import stand_in_environment
from support.packages import execute, succeed

from comm_ops.build.compiler import find_compiler

PROGRAM = """
#include "hccl/hccl.h"
int main() {
  int32_t card = 0;
  HcclComm comm;
  return aclInit(nullptr) || HcclCommInitAll(1, &card, &comm);
}
"""

CALLS = """
from comm_ops.declaration import find_operator
from comm_ops.devices import AclnnOperator, TensorArgument, open_device
from comm_ops.errors import DeviceError
from comm_ops.options import RunOptions
from comm_ops.packaging.providers import find_provider
from types import SimpleNamespace

operator = find_operator("all_gather_add")
provider = find_provider(operator, "npu")
device = open_device("npu", RunOptions(op=operator.name), 0)
entry = AclnnOperator(device, operator, provider)
alone = SimpleNamespace(rank=0, size=1, members=(0,), all_gather=lambda value: [value])
first, second = device.communicator(alone), device.communicator(alone)

def call(communicator, strides=None, **others):
    values = {
        name: TensorArgument(device.allocate(64).address, (4, 4), "float32")
        for name in ("a", "b", "c", "gather_out")
    }
    values["a"] = TensorArgument(device.allocate(64).address, (4, 4), "float32", strides)
    try:
        staged = entry.stage_one(values | others, communicator)
        staged.launch(device.allocate(staged.workspace_size).address)
        device.synchronize()
        print("ran")
    except DeviceError as error:
        print(str(error).split()[0], error.code)

call(first)
call(second)
call(first, (1, 4))
call(first, group="nobody")
first.destroy()
call(second)
"""


def test_the_communicators_functions_are_weak_and_behind_libhccl(tmp_path):
    env, home = stand_in_environment(tmp_path), tmp_path / "cann"
    (tmp_path / "main.cpp").write_text(PROGRAM)
    statuses = []
    for flag in ("--as-needed", "--no-as-needed"):
        words = ["main.cpp", f"-I{home}/include", f"-L{home}/lib64", f"-Wl,{flag}"]
        succeed([*find_compiler().command, *words, "-lascendcl", "-lhccl"], env, tmp_path)
        statuses.append(execute([tmp_path / "a.out"], env).returncode)
    assert statuses == [-signal.SIGSEGV, 0]


@pytest.mark.parametrize(
    ("soc", "second"), [("ascend910b", "aclnnAllGatherAdd 507018"), ("ascend910_93", "ran")]
)
def test_its_refusals_come_at_canns_stage_and_with_its_code(tmp_path, soc, second):
    env = stand_in_environment(tmp_path, soc=soc, takes_views=False)
    assert succeed([sys.executable, "-c", CALLS], env).splitlines() == [
        "ran",
        second,
        "aclnnAllGatherAdd 561000",
        "aclnnAllGatherAddGetWorkspaceSize 361001",
        "ran",
    ]
