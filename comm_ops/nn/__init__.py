"""PyTorch modules whose weights are split over the ranks of a group."""

from comm_ops.nn.experts import StackedExperts
from comm_ops.nn.moe import ExpertParallelMoE, local_experts

__all__ = ["ExpertParallelMoE", "StackedExperts", "local_experts"]
