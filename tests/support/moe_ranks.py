"""The CPU kernels of MoE dispatch and combine on a ThreadRank, and what they must give."""

import mmap

import numpy as np

from comm_ops.declaration import find_operator
from comm_ops.declaration.dtypes import numpy_dtype
from comm_ops.operators.moe_family import capacity

DISPATCH = find_operator("moe_distribute_dispatch_v2")
COMBINE = find_operator("moe_distribute_combine_v2")


def untouched(shape, dtype):
    """Zeros, of which no page is in memory until it is used."""
    count = int(np.prod(shape))
    memory = mmap.mmap(-1, count * np.dtype(dtype).itemsize + 1, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, dtype, count).reshape(shape)


class Batch:
    """One rank's tokens. They are whole numbers, and the weights eighths, so sums are exact."""

    def __init__(self, rank, tokens, hidden=24, top_k=3, local=4, *, seed=0, global_bs=0):
        self.rank, self.local, self.global_bs = rank, local, global_bs
        self.ranks = rank.communicator.size
        self.experts = local * self.ranks
        random = np.random.default_rng([seed, rank.rank])
        self.x = random.integers(-9, 9, (tokens, hidden), np.int8).astype(numpy_dtype("bfloat16"))
        self.ids = random.random((tokens, self.experts)).argsort()[:, :top_k].astype(np.int32)
        self.weights = random.integers(1, 9, (tokens, top_k)).astype(np.float32) / 8
        self.mask = None

    def outputs(self):
        largest = self.global_bs // self.ranks or len(self.x)
        rows = capacity(self.ranks, largest, self.ids.shape[1], self.local, 0, 0, self.rank.rank)
        return {
            "expand_x": untouched((rows, self.x.shape[1]), self.x.dtype),
            "dynamic_scales": untouched(rows, np.float32),
            "assist_info_for_combine": untouched(128 * rows, np.int32),
            "expert_token_nums": untouched(self.local, np.int64),
            "ep_recv_counts": untouched(self.experts, np.int32),
            "tp_recv_counts": untouched(0, np.int32),
            "expand_scales": untouched(rows, np.float32),
        }

    def dispatch(self, **changes):
        values = {"x": self.x, "scales": None, "expert_scales": None, **self.outputs()}
        return self._call(DISPATCH, values | changes)

    def combine(self, handed, **changes):
        values = {name: handed[name] for name in ("expand_x", "assist_info_for_combine")}
        values |= {"ep_send_counts": handed["ep_recv_counts"], "expert_scales": self.weights}
        values |= dict.fromkeys(("tp_send_counts", "expand_scales", "shared_expert_x"))
        if "x_out" not in changes:
            values["x_out"] = np.full_like(self.x, np.nan)
        return self._call(COMBINE, values | changes)["x_out"]

    def _call(self, operator, values):
        usual = {each.name: each.default for each in operator.attributes}
        usual |= {"moe_expert_num": self.experts, "global_bs": self.global_bs}
        values = {**usual, "expert_ids": self.ids, "x_active_mask": self.mask, **values}
        self.rank.call(operator, **values)
        return values

    def through_experts(self, handed):
        """Expert e multiplies its rows by 2 ** (e % 3)."""
        experts = self.rank.rank * self.local + np.arange(self.local)
        factors = np.repeat(2.0 ** (experts % 3), handed["expert_token_nums"])
        handed["expand_x"][: len(factors)] *= factors[:, None].astype(self.x.dtype)
        return handed

    def expected(self):
        active = 1 if self.mask is None else self.mask.reshape(len(self.x), -1)
        factors = (active * self.weights * 2.0 ** (self.ids % 3)).sum(axis=1, keepdims=True)
        return (self.x.astype(np.float32) * factors.astype(np.float32)).astype(self.x.dtype)

    def check(self):
        result = self.combine(self.through_experts(self.dispatch()))
        assert np.array_equal(result, self.expected()), f"x_out is wrong on rank {self.rank.rank}"
