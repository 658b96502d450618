import json
import sys
from pathlib import Path

from support.cann_stand_in import stand_in_environment
from support.packages import succeed


def test_the_call_order_against_a_stand_in_for_torch_npu(tmp_path):
    program = Path(__file__).with_name("torch_npu_stand_in.py")
    output = succeed([sys.executable, program], stand_in_environment(tmp_path))
    seen = json.loads(output.splitlines()[-1])
    assert seen["calls"] == 2 * [
        "select the device",
        "name the communicator of rank 0",
        "stage one",
        "allocate the workspace",
        "read the stream",
        "stage two",
    ]
    # Each launch saw the input that was still in the task queue when it was called.
    assert seen["sums"] == [8.0, 16.0]
