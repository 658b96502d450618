"""For each operator of the project beside this file, a correct function that can be told to err."""

import torch
import torch.distributed as dist

FAULT = ""


def gather_uneven(x, bias, *, group, counts, factor):
    own = x * (1 if FAULT == "one_factor" else factor)
    own = own if bias is None else own + bias
    padded = x.new_zeros(max(counts), x.shape[1])
    padded[: len(x)] = own
    parts = [torch.empty_like(padded) for _ in counts]
    dist.all_gather(parts, padded, group=group)
    if FAULT == "equal_batches":
        return torch.cat(parts)[: sum(counts)]
    return torch.cat([part[:count] for part, count in zip(parts, counts, strict=True)])


def pick_rows(table, picks, keep, weights):
    kept = picks[keep].long().flip(0)
    rows, numbers = torch.empty_like(table), torch.full_like(picks, -1)
    rows[: len(kept)] = (table[kept].float() * weights[kept, None]).to(table.dtype)
    numbers[: len(kept)] = kept.roll(1) if FAULT == "mislabelled" else kept
    if FAULT == "last_row_lost" and len(kept):
        rows[len(kept) - 1] = 0
    length = table.shape[1] + (FAULT == "long_scratch")
    return rows, numbers, torch.randint(256, (length,), dtype=torch.uint8)


def quantise(x, *, largest, dtype):
    scale = x.float().abs().amax(dim=1) / largest if x.numel() else torch.zeros(len(x))
    steps = x.float() * (1 / scale[:, None])
    if FAULT == "through_float16":
        steps = steps.half().float()
    if dtype.is_floating_point:
        y = steps.clamp(-largest, largest).to(dtype)
        if FAULT == "truncated":
            too_large = y.float().abs() > steps.abs()
            y = (y.view(torch.uint8) - too_large.to(torch.uint8)).view(dtype)
        return y, scale
    rounding = {"truncated": torch.trunc, "biased": lambda each: torch.round(each + 0.1)}
    return rounding.get(FAULT, torch.round)(steps).to(dtype), scale


def int_product(a, b):
    left = a.long().clamp(min=-127) if FAULT == "symmetric" else a.long()
    exact = left @ b.long()
    short = exact if FAULT == "wrapped" else exact.clamp(-32768, 32767)
    return exact.int(), short.short()


def rough_tanh(x):
    return torch.tanh(x) * (1.02 if FAULT == "too_rough" else 1.009)


def accumulate(parts, total, *, length):
    added = sum(part[0] for part in parts)
    negated = [-part for part in parts]
    if FAULT == "not_in_place":
        return negated, total + added
    total += added
    if FAULT == "list_changed":
        parts[-1].neg_()
    return negated[:1] if FAULT == "short_list" else negated


def two_groups(x, *, group, group_tp):
    if FAULT == "groups_swapped":
        group, group_tp = group_tp, group
    parts = [torch.empty(x.shape) for _ in range(dist.get_world_size(group))]
    dist.all_gather(parts, x.contiguous(), group=group)
    summed = x.contiguous().clone()
    if group_tp is not None:
        dist.all_reduce(summed, group=group_tp)
    return torch.cat(parts), summed


def count_from(*, group, length):
    return (0 if FAULT == "from_zero" else dist.get_rank(group)) + torch.arange(length).int()


def meet(x, *, group):
    dist.barrier(group)
    if FAULT == "input_changed":
        x += 1


def count_up(x, calls):
    if calls is not None and FAULT != "not_counted":
        calls += 1
    return x.clone(), calls
