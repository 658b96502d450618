"""all_gather_add in Python, with a place for a planted fault just before its collective."""

import sitecustomize
import torch
import torch.distributed as dist


def all_gather_add(a, b, *, group):
    parts = [
        torch.zeros_like(a, memory_format=torch.contiguous_format) for _ in range(group.size())
    ]
    if not sitecustomize.inside_impl():
        dist.all_gather(parts, a.contiguous(), group=group)
    gathered = torch.cat(parts)
    return gathered + b, gathered
