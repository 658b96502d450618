"""ascend950's server moves at most 256 MB at once, and a launch has at most 63 transfers."""

import sys

from support.packages import succeed, without_packages

# Tiling reads no tensor and believes rank_size, so the tensors need no memory.
STAGE_ONE = """
import ctypes, sys
from comm_ops.abi.arguments import Arguments, GroupArgument, TensorArgument
from comm_ops.declaration import find_operator
from comm_ops.devices import AclnnOperator, open_device
from comm_ops.errors import CallRefused
from comm_ops.options import RunOptions
from comm_ops.packaging.providers import find_provider

soc, operator = sys.argv[1], find_operator("reduce_scatter_add")
provider = find_provider(operator, "sim", soc=soc, kernels_on_first_use=True)
device = open_device("sim", RunOptions(op=operator.name, device="sim", soc=soc), 0)
library = AclnnOperator(device, operator, provider).library
root, text = ctypes.create_string_buffer(4108), ctypes.create_string_buffer(128)
device.acl.call("HcclGetRootInfo", root)
device.acl.call("HcclGetCommName", device.acl.new_handle("HcclCommInitRootInfo", 1, root, 0), text)
name, address = text.value.decode(), device.allocate(512).address
for rows in (63, 64):
    shapes = {"a": (8 * rows, 2**24), "b": (rows, 2**24), "c": (rows, 2**24)}
    values = {each: TensorArgument(address, shape, "float16") for each, shape in shapes.items()}
    try:
        library.stage_one(Arguments(device.acl, library.binding, values, [GroupArgument(name, 8)]))
        print("taken")
    except CallRefused as error:
        print("too large" if "too large" in str(error) else error)
"""


def test_a_turn_counts_once_for_each_rank_on_ascend950(tmp_path):
    output = succeed([sys.executable, "-c", STAGE_ONE, "ascend950"], without_packages(tmp_path))
    assert output.splitlines()[-2:] == ["taken", "too large"]
