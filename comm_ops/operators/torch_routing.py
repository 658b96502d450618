"""What the unfused forms of MoE dispatch and combine share."""

import torch
import torch.distributed as dist

ASSIST_FIELDS = 3
"""For each row that arrived, assist_info_for_combine starts with its rank, token and place."""


def active_places(expert_ids: torch.Tensor, mask: torch.Tensor | None, shared: int) -> torch.Tensor:
    """For each token, whether it goes to each of its experts, and then to each shared one."""
    active = torch.ones_like(expert_ids, dtype=torch.bool)
    if mask is not None:
        active = active & (mask if mask.dim() == 2 else mask[:, None])
    return torch.cat([active, active.any(dim=1, keepdim=True).expand(-1, shared)], dim=1)


def exchange(
    targets: torch.Tensor, columns: list[torch.Tensor], group: dist.ProcessGroup | None
) -> list[torch.Tensor]:
    """Sends row i of each tensor to rank `targets[i]`. Rows arrive by source rank, in order."""
    order = torch.argsort(targets, stable=True)
    sent = torch.bincount(targets, minlength=dist.get_world_size(group))
    received = torch.empty_like(sent)
    dist.all_to_all_single(received, sent, group=group)
    results = [each.new_empty((int(received.sum()), *each.shape[1:])) for each in columns]
    for result, each in zip(results, columns, strict=True):
        dist.all_to_all_single(result, each[order], received.tolist(), sent.tolist(), group=group)
    return results
