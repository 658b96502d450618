"""Prints the outputs of calls on fake tensors of the device type npu, under its autocast.

It registers the device type as torch_npu does. No card is involved.
"""

import json
import sys
from types import SimpleNamespace

import torch
import torch.distributed as dist
from torch._subclasses.fake_tensor import FakeTensorMode

import comm_ops

dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
with torch.autocast("cpu"):
    comm_ops.matmul_all_reduce(torch.ones(1, 1), torch.ones(1, 1))
seen = {"imports DTensor": "torch.distributed.tensor" in sys.modules}
npu = SimpleNamespace(
    get_amp_supported_dtype=lambda: [torch.float16, torch.bfloat16],
    get_device_name=lambda index=0: "Ascend910B3",
    is_initialized=lambda: False,
    is_available=lambda: True,
    current_device=lambda: 0,
)
torch.utils.backend_registration._setup_privateuseone_for_python_backend("npu", npu)
others = torch.library.Library("_", "IMPL")
others.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")

with FakeTensorMode():
    x, w, b = (torch.empty(each, device="npu:0") for each in ((4, 2, 256), (256, 8), (8,)))
    for region, dtype in (("npu", torch.float16), ("npu", torch.bfloat16), ("cpu", torch.bfloat16)):
        with torch.autocast(region, dtype):
            results = (
                comm_ops.matmul_reduce_scatter(x, w),
                torch.ops.comm_ops.matmul_allto_all(x, w, b),
            )
        seen[f"{region} {dtype}"] = [[str(each.dtype), *each.shape] for each in results]
print(json.dumps(seen))
