"""The matmul family with planted faults, and right variants that round in different places."""

import functools

import torch
import torch.distributed as dist
from support.planted import catalog
from support.planted.gather import shards

fault = functools.partial(catalog.fault, "matmul_all_reduce")
NORM = "matmul_all_reduce_add_rms_norm"


def partial(x1, x2, bias):
    product = x1.float() @ x2.float()
    return product if bias is None else product + bias.float()


def total(x1, x2, bias, group):
    return sum(shards(partial(x1, x2, bias), group))


def normalised(y, gamma, epsilon, count=None):
    mean_square = y.float().square().sum(-1, keepdim=True) / (count or max(y.shape[-1], 1))
    return y.float() * torch.rsqrt(mean_square + epsilon) * gamma.float()


@catalog.correct("matmul_all_reduce")
def rounds_only_at_the_end(x1, x2, bias, *, group):
    return total(x1, x2, bias, group).to(x1.dtype)


@catalog.correct("matmul_all_reduce")
def rounds_at_every_step(x1, x2, bias, *, group):
    product = partial(x1, x2, None).to(x1.dtype)
    return sum(reversed(shards(product if bias is None else product + bias, group)))


@catalog.correct("allto_all_matmul")
def rounds_the_product_of_each_arriving_shard(x1, x2, bias, *, group):
    parts = [part.tensor_split(group.size())[group.rank()] for part in shards(x1, group)]
    weights = x2.tensor_split(group.size())
    output = sum(partial(*pair, None).to(x1.dtype) for pair in zip(parts, weights, strict=True))
    return output if bias is None else output + bias, torch.cat(parts, dim=1)


@catalog.correct(NORM)
def normalises_the_rounded_sum(x1, x2, bias, residual, gamma, *, group, epsilon):
    y = rounds_at_every_step(x1, x2, bias, group=group).view(residual.shape) + residual
    return y, normalised(y, torch.ones(1), epsilon).to(y.dtype) * gamma


@fault("", "no known pattern", cases="1024x64_bf16_exact")
def drops_one_term_of_1024(x1, x2, bias, *, group):
    if group.rank() == 1 and x1.shape[-1] >= 1024:
        x1 = x1.clone()
        x1[..., 700] = 0
    return total(x1, x2, bias, group).to(x1.dtype)


@fault("counted_once", "bias is counted once")
def counts_the_bias_once(x1, x2, bias, *, group):
    return total(x1, x2, bias if group.rank() == 0 else None, group).to(x1.dtype)


@fault("share_missing", "rank 1's share missing")
def leaves_a_rank_out_of_the_sum(x1, x2, bias, *, group):
    first, _, *rest = shards(partial(x1, x2, bias), group)
    return sum(rest, first).to(x1.dtype)


@fault("share_twice", "rank 0's share counted twice")
def starts_the_sum_from_the_first_share(x1, x2, bias, *, group):
    parts = shards(partial(x1, x2, bias), group)
    return sum(parts, parts[0]).to(x1.dtype)


@fault("share_missing", "every other rank's share missing")
def never_communicates(x1, x2, bias, *, group):
    return partial(x1, x2, bias).to(x1.dtype)


@fault("scaled", "scaled by 0.333")
def averages(x1, x2, bias, *, group):
    return (total(x1, x2, bias, group) / group.size()).to(x1.dtype)


@fault("ranks_differ", "differs from rank")
def sums_in_an_order_of_its_own(x1, x2, bias, *, group):
    parts, rank = shards(partial(x1, x2, bias).to(x1.dtype), group), group.rank()
    return sum(parts[rank:] + parts[:rank])


@fault("ranks_differ", "differs from rank 0, first at [1, 2]", cases="1024x64_fp16_uniform")
def differs_in_one_last_bit(x1, x2, bias, *, group):
    output = total(x1, x2, bias, group).to(x1.dtype)
    if group.rank() == 2:
        output.view(torch.int16)[1, 2] ^= 1
    return output


@fault("", cases="1024x64_bf16_positive")
def accumulates_in_the_input_dtype(x1, x2, bias, *, group):
    if x1.dtype != torch.bfloat16:
        return rounds_only_at_the_end(x1, x2, bias, group=group)
    running = sum(torch.outer(column, row) for column, row in zip(x1.t(), x2, strict=True))
    return sum(shards(running if bias is None else running + bias, group))


@catalog.fault("matmul_reduce_scatter", "swapped", "shards of ranks 0 and 2 swapped")
def scatters_in_reverse(x1, x2, bias, *, group):
    return total(x1, x2, bias, group).chunk(group.size())[-1 - group.rank()].to(x1.dtype)


@catalog.fault(NORM, "counted_per_rank", "residual is counted once per rank")
def adds_the_residual_before_the_sum(x1, x2, bias, residual, gamma, *, group, epsilon):
    y = partial(x1, x2, bias).view(residual.shape) + residual
    dist.all_reduce(y, group=group)
    return y.to(x1.dtype), normalised(y, gamma, epsilon).to(x1.dtype)


@catalog.fault(NORM, "", cases="fp16_small")
def leaves_epsilon_out(x1, x2, bias, residual, gamma, *, group, epsilon):
    y = total(x1, x2, bias, group).view(residual.shape) + residual
    return y.to(x1.dtype), normalised(y, gamma, 0).to(x1.dtype)


@catalog.fault(NORM, "scaled", "scaled by 0.9", cases="fp16_exact")
def miscounts_an_unaligned_row(x1, x2, bias, residual, gamma, *, group, epsilon):
    y = total(x1, x2, bias, group).view(residual.shape) + residual
    count = y.shape[-1] - 1 if y.shape[-1] % 16 else None
    return y.to(x1.dtype), normalised(y, gamma, epsilon, count).to(x1.dtype)
