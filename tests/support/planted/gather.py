"""all_gather_add with the faults that people ship, and some right ways to write it."""

import functools

import torch
import torch.distributed as dist
from support.planted import catalog

fault = functools.partial(catalog.fault, "all_gather_add")
correct = catalog.correct("all_gather_add")


def shards(a, group):
    parts = [torch.empty(a.shape, dtype=a.dtype) for _ in range(group.size())]
    dist.all_gather(parts, a.contiguous(), group=group)
    return parts


def gather(a, group):
    return torch.cat(shards(a, group))


def finish(gathered, b):
    return gathered + b, gathered


@correct
def adds_in_float32(a, b, *, group):
    gathered = gather(a, group)
    return (gathered.float() + b.float()).to(a.dtype), gathered


@correct
def broadcasts_and_refuses_views(a, b, *, group):
    if not (a.is_contiguous() and b.is_contiguous()):
        raise ValueError("a and b must be contiguous")
    gathered = torch.empty_like(b)
    for rank, shard in enumerate(gathered.view(group.size(), *a.shape)):
        if rank == group.rank():
            shard.copy_(a)
        dist.broadcast(shard, dist.get_global_rank(group, rank), group=group)
    return [b + gathered, gathered.t().contiguous().t()]


@fault("never_written", "never written")
def does_nothing(a, b, *, group):
    return torch.empty_like(b), torch.empty_like(b)


@fault("never_written", "never written; only the tail: the last 3 elements", cases="l1_1x19_fp16")
def skips_the_unaligned_tail(a, b, *, group):
    gathered, c = gather(a, group), torch.empty_like(b)
    whole = c.numel() // 6 * 6 if c.numel() % 16 else c.numel()
    c.view(-1)[:whole] = (gathered + b).view(-1)[:whole]
    return c, gathered


@fault("tail", "only the tail: the last 3 columns", cases="l1_37x67_fp16_uniform")
def forgets_to_add_in_the_last_columns(a, b, *, group):
    gathered = gather(a, group)
    c, whole = gathered.clone(), b.shape[1] // 16 * 16
    c[:, :whole] += b[:, :whole]
    return c, gathered


@fault("tail", "the last row of each rank's shard", cases="l1_37x67_fp16_uniform")
def drops_the_odd_row_between_two_turns(a, b, *, group):
    sent = a.clone()
    sent[len(a) // 2 * 2 :] = 0
    return finish(gather(sent, group), b)


@fault("swapped", "shards of ranks 1 and 2 swapped")
def swaps_two_shards(a, b, *, group):
    first, second, third = shards(a, group)
    return finish(torch.cat([first, third, second]), b)


@fault("misordered", "order of ranks 1, 2, 0")
def starts_the_ring_at_its_own_rank(a, b, *, group):
    parts, rank = shards(a, group), group.rank()
    return finish(torch.cat(parts[rank:] + parts[:rank]), b)


@fault("share_missing", "rank 2's share missing")
def loses_the_last_rank(a, b, *, group):
    return finish(torch.cat([*shards(a, group)[:-1], torch.zeros_like(a)]), b)


@fault("share_replaced", "rank 1's share missing: rank 0's is in its place")
def repeats_the_first_shard(a, b, *, group):
    parts = shards(a, group)
    return finish(torch.cat([parts[0], parts[0], *parts[2:]]), b)


@fault("share_twice", "rank 1's share counted twice")
def accumulates_a_resent_shard(a, b, *, group):
    parts = shards(a, group)
    parts[1] += parts[1]
    return finish(torch.cat(parts), b)


@fault("left_out", "b is left out")
def forgets_the_add(a, b, *, group):
    gathered = gather(a, group)
    return gathered.clone(), gathered


@fault("other_output", "holds the values of c")
def adds_in_place_in_gather_out(a, b, *, group):
    gathered = gather(a, group)
    gathered += b
    return gathered, gathered


@fault("", "no known pattern")
def is_wrong_in_one_element_on_the_last_rank(a, b, *, group):
    c, gathered = finish(gather(a, group), b)
    if group.rank() == group.size() - 1:
        c[len(c) // 3, 7] += 0.75
    return c, gathered


@fault("previous_call", "equals the previous call", stateful=True)
def caches_by_address():
    results = {}

    def run(a, b, *, group):
        key = (a.data_ptr(), a.shape)
        if key not in results:
            results[key] = finish(gather(a, group), b)
        return results[key]

    return run


@fault("previous_call", "rank 2's a is stale: it equals the previous call", stateful=True)
def reads_a_peers_previous_shard():
    seen = []

    def run(a, b, *, group):
        seen.append(shards(a, group))
        parts = [*seen[-1][:2], seen[-2:][0][2]]
        return finish(torch.cat(parts), b)

    return run


@fault("later_call", "equals a later call", cases="fp16_varied_back_to_back", stateful=True)
def returns_one_buffer_every_time():
    buffers = {}

    def run(a, b, *, group):
        c, gathered = finish(gather(a, group), b)
        return buffers.setdefault(b.shape, c).copy_(c), gathered

    return run


@fault("never_written", "never written", cases="fp16_exact_resized", stateful=True)
def keeps_the_smallest_size_it_has_seen():
    sizes = []

    def run(a, b, *, group):
        sizes.append(b.numel())
        gathered, c = gather(a, group), torch.empty_like(b)
        c.view(-1)[: min(sizes)] = (gathered + b).view(-1)[: min(sizes)]
        return c, gathered

    return run


@fault("late_read", "after its rank's call had completed", cases="fp16_varied_overwritten")
def reads_its_input_after_returning(a, b, *, group):
    gathered = gather(a, group)

    class Deferred(torch.Tensor):
        def wait(self):
            return gathered + b

    return torch.zeros_like(b).as_subclass(Deferred), gathered


@fault("special_lost", "NaN became zero", cases="fp16_nan")
def turns_nan_into_zero(a, b, *, group):
    c, gathered = finish(gather(a, group), b)
    return torch.where(c.isnan(), 0, c), gathered


@fault("saturated", "clamped", cases="fp16_overflow")
def saturates(a, b, *, group):
    c, gathered = finish(gather(a, group), b)
    return c.clamp(torch.finfo(c.dtype).min, torch.finfo(c.dtype).max), gathered


@fault("flushed", "flushed to zero", cases="fp16_subnormal")
def flushes_subnormals(a, b, *, group):
    c, gathered = finish(gather(a, group), b)
    return torch.where(c.abs() < torch.finfo(c.dtype).tiny, 0, c), gathered


@fault("zero_sign", "sign of zero", cases="fp16_subnormal")
def gathers_by_summing(a, b, *, group):
    gathered = torch.zeros_like(b)
    gathered.view(group.size(), *a.shape)[group.rank()] = a
    dist.all_reduce(gathered, group=group)
    return finish(gathered, b)


@fault("truncated", "truncated toward zero", cases="37x67_bf16_normal")
def truncates_to_bfloat16(a, b, *, group):
    gathered = gather(a, group)
    c = gathered.float() + b.float()
    if a.dtype == torch.bfloat16:
        c = (c.view(torch.int32) & -0x10000).view(torch.float32)
    return c.to(a.dtype), gathered


@fault("rounding", "as if in float16", cases="37x67_fp32_normal")
def sends_float32_as_float16(a, b, *, group):
    return finish(gather(a.half(), group).to(a.dtype), b)


@fault("", cases="fp16_exact_transposed")
def ignores_strides(a, b, *, group):
    return finish(gather(a.as_strided(a.shape, (a.shape[1], 1)), group), b)


@fault("outside_read", "outside an input", cases="fp16_exact_offset")
def ignores_the_storage_offset(a, b, *, group):
    return finish(gather(a, group), b.as_strided(b.shape, b.stride(), 0))


@fault("", cases="l1_1x131101_fp16")
def wraps_a_16_bit_index(a, b, *, group):
    gathered = gather(a, group)
    return gathered + b[:, torch.arange(b.shape[1]) % 2**16], gathered


@fault("share_missing", "rank 2's share", cases="fp16_varied_in_a_row_interleaved")
def uses_its_global_rank_in_a_subgroup(a, b, *, group):
    gathered = torch.zeros_like(b)
    if dist.get_rank() < group.size():
        gathered.view(group.size(), *a.shape)[dist.get_rank()] = a
    dist.all_reduce(gathered, group=group)
    return finish(gathered, b)


@fault("input_changed", "changed its input b")
def adds_into_b(a, b, *, group):
    gathered = gather(a, group)
    return b.add_(gathered), gathered


@fault("outputs", "dtype torch.float32, not torch.float16")
def returns_float32(a, b, *, group):
    gathered = gather(a, group)
    return gathered.float() + b, gathered


@fault("outputs", "has shape (0,), not (0, 19)", cases="l1_0x19_fp16")
def loses_the_shape_of_an_empty_tensor(a, b, *, group):
    return finish(gather(a, group), b) if a.numel() else (b.new_empty(0), b.new_empty(0))
