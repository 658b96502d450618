"""Run on three ranks by test_moe.py: no variant, choice or instruction set changes a bit.

The tensors are just large enough to be cut into slices. Products are of small whole numbers, so
that they do not depend on the GEMM's threads.
"""

import contextlib

import torch
import torch.distributed as dist

import comm_ops
from comm_ops.devices import passes


def large_calls():
    """Functions without arguments, by name."""
    ranks = dist.get_world_size()
    generator = torch.Generator().manual_seed(dist.get_rank())

    def real(*shape):
        return torch.randn(shape, generator=generator).half()

    def whole(*shape, dtype=torch.half):
        return torch.randint(-3, 4, shape, generator=generator).to(dtype)

    def call(name, *inputs, **attributes):
        return lambda: getattr(comm_ops, name)(*inputs, **attributes)

    def moe(quant_mode=0, comm_quant_mode=0, scales=None):
        x, weights = real(48, 2080), real(48, 3).float()
        ids = torch.rand(48, 6, generator=generator).argsort()[:, :3].int().contiguous()

        def run():
            rows, row_scales, assist, _, received, _, _ = comm_ops.moe_distribute_dispatch_v2(
                x, ids, scales, moe_expert_num=6, quant_mode=quant_mode
            )
            if quant_mode:
                return rows[: received[-1]], row_scales[: received[-1]]
            return rows[: received[-1]], comm_ops.moe_distribute_combine_v2(
                rows, ids, assist, received, weights,
                shared_expert_x=x, moe_expert_num=6, comm_quant_mode=comm_quant_mode,
            )  # fmt: skip

        return run

    x1, x2, wide = whole(192, 4), whole(4, 1050), whole(192, 1050)
    counts = dict.fromkeys(("send_counts", "recv_counts"), [96 // ranks] * 2 * ranks)
    int8s = whole(8, 300, dtype=torch.int8), whole(300, 1050, dtype=torch.int8)
    return {
        "copy_add": call("all_gather_add", real(301, 517), real(301 * ranks, 517)),
        "sum": call("matmul_reduce_scatter", x1, x2, real(1050)),
        "all-reduce": call("matmul_all_reduce", x1, x2),
        "norm": call(
            "matmul_all_reduce_add_rms_norm", x1, x2, None, real(1, 192, 1050), real(1050)
        ),
        "receiving": call("all_gather_matmul", wide, whole(1050, 130)),
        "join columns": call("allto_all_matmul", wide, whole(1050 * ranks, 2)),
        "pick columns": call("matmul_allto_all", x1, x2),
        "permute": call("allto_allv_grouped_mat_mul", wide, whole(2, 1050, 2), **counts),
        "join": call("grouped_mat_mul_allto_allv", x1, whole(2, 4, 1050), **counts),
        "int8": call("quant_matmul_all_reduce", *int8s, real(1050).float()),
        "sum tokens": moe(),
        "packed": moe(comm_quant_mode=2),
        "quantised": moe(quant_mode=2),
        "smoothed": moe(quant_mode=2, scales=real(6, 2080).float()),
    }


def bits_of(call):
    results = call()
    results = results if isinstance(results, tuple) else (results,)
    return [each.view(torch.uint8).numpy().tobytes() for each in results if each is not None]


@contextlib.contextmanager
def defaults_restored():
    try:
        yield
    finally:
        passes.force_variant(None)
        passes.use_instruction_set(None)


def check_every_variant_gives_the_same_bits():
    calls, wrong = large_calls(), []
    with defaults_restored():
        passes.force_variant("cached")
        expected = {name: bits_of(call) for name, call in calls.items()}
        for instruction_set in passes.instruction_sets():
            passes.use_instruction_set(instruction_set)
            for variant in passes.variants():
                passes.force_variant(variant)
                differing = [
                    name for name, call in calls.items() if bits_of(call) != expected[name]
                ]
                wrong += [(instruction_set, variant, name) for name in differing]
    assert wrong == []


def check_every_large_pass_chooses():
    passes.forget_choices()
    assert passes.choices() == []
    for call in large_calls().values():
        call()
    assert {each["name"] for each in passes.choices()} >= {
        *("copy_add", "staging", "receiving", "sum", "store totals", "join columns"),
        *("pick columns", "permute", "join", "send tokens", "place rows", "send rows"),
        "sum tokens",
    }


def check_trials_change_no_bit():
    generator = torch.Generator().manual_seed(0)
    gathered = torch.randn(dist.get_world_size() * 517, 2051, generator=generator).half()
    a, b = gathered.chunk(dist.get_world_size())[dist.get_rank()], gathered.flip(0)
    out, expected = (torch.empty_like(b), torch.empty_like(b)), gathered + b
    passes.forget_choices()
    for _ in range(20):
        total, copy = comm_ops.all_gather_add(a, b, out=tuple(each.zero_() for each in out))
        assert torch.equal(total, expected) and torch.equal(copy, gathered)
    assert any(each["rounds"] for each in passes.choices() if each["name"] == "copy_add")
