"""What the benchmark's steps of MoE dispatch and combine share.

A rank's rows lie in one buffer: those for its peers, sorted by expert, then those for its own
experts, then those from its peers. So its own rows never pass through the collective.
"""

from dataclasses import dataclass

import numpy as np
import torch


@dataclass(frozen=True)
class HandOver:
    """Views of assist_info_for_combine."""

    rows: np.ndarray
    """How many went to each peer, and how many came from each."""
    places: np.ndarray
    """For each token and each of its experts, its row of the buffer."""
    regrouped: np.ndarray
    """For each row from the rank's own onwards, its row of expand_x."""

    @classmethod
    def inside(cls, assist_info: torch.Tensor, ranks: int, choices: int) -> "HandOver":
        rows, places, regrouped = np.split(assist_info.numpy(), [2 * ranks, 2 * ranks + choices])
        return cls(rows.reshape(2, ranks), places, regrouped)


def is_plain(x: torch.Tensor, *extras: object) -> bool:
    """The steps sort with numpy, and know no mask, quantising or shared expert."""
    given = (isinstance(each, torch.Tensor) or each for each in extras)
    return x.is_cpu and not any(given)
