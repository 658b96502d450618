"""The many paths by which sources include CANN's high-level APIs. Here each gives all of them."""

import functools
from collections.abc import Iterator
from pathlib import Path

from comm_ops.build.cache import generated_folder
from comm_ops.build.sim_basic_headers import BASIC_HEADERS

# Each folder and the APIs in it. Older releases have a folder for each API, or for a few.
_FOLDERS = {
    "activation": "geglu gelu logsoftmax reglu sigmoid silu simple_softmax simplesoftmax softmax "
    "softmax_flash softmax_flashv2 softmax_grad softmaxflash softmaxflashv2 softmaxflashv3 "
    "softmaxgrad swiglu swish",
    "filter": "dropout",
    "index": "arithprogression",
    "math": "acos acosh asin asinh atan atanh axpy ceil clamp cos cosh cumsum digamma erf erfc exp "
    "floor fmod frac lgamma log power round sign sin sinh tan tanh trunc xor",
    "normalization": "batchnorm deepnorm groupnorm layernorm layernorm_grad layernorm_grad_beta "
    "layernormgrad layernormgradbeta normalize rmsnorm welfordfinalize",
    "pad": "broadcast pad",
    "quantization": "ascend_antiquant ascend_dequant ascend_quant",
    "reduce": "mean reduce reduce_xor_sum sum",
    "select": "selectwithbytesmask",
    "sort": "sort topk",
    "transpose": "confusion_transpose transdata",
    "utils": "init_global_memory",
}
_OLD_SHARED_FOLDERS = ("softmax", "layernormgrad", "layernorm")


def kernel_alias_names() -> list[str]:
    paths = _paths(("adv_api", "lib"), ("{}.h", "{}_utils.h", "kernel_operator_{}_intf.h"))
    whole = ("adv_api/kernel_api.h", "lib/kernel_api.h", "adv_api/reduce/reduce_common.h")
    return [*paths, *whole, *BASIC_HEADERS]


@functools.cache
def kernel_aliases() -> Path:
    """A folder for the end of a kernel's include path."""
    return generated_folder(dict.fromkeys(kernel_alias_names(), '#include "kernel_operator.h"\n'))


@functools.cache
def host_aliases() -> Path:
    """A folder for the end of the host code's include path."""
    paths = _paths(("adv_api", "tiling"), ("{}_tiling.h", "{}_tiling_intf.h", "{}_tilingdata.h"))
    whole = ("adv_api/tiling_api.h", "lib/tiling_api.h", "adv_api/utils/types.h")
    return generated_folder(dict.fromkeys([*paths, *whole], '#include "tiling/tiling_api.h"\n'))


def _paths(roots: tuple[str, ...], spellings: tuple[str, ...]) -> Iterator[str]:
    for folder, names in _FOLDERS.items():
        for name in names.split():
            shared = [each for each in _OLD_SHARED_FOLDERS if each in name.replace("_", "")]
            for place in dict.fromkeys([folder, name, *shared]):
                for root in roots:
                    yield from (f"{root}/{place}/{each.format(name)}" for each in spellings)
