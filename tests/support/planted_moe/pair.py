"""A correct dispatch and combine in small steps. A fault or a variant replaces one of the steps."""

from types import SimpleNamespace

import torch

from comm_ops.operators.torch_routing import active_places, exchange

# The columns of a row's label.
RANK, TOKEN, PLACE, EXPERT = range(4)


def describe_call(group, expert_ids, attributes, **tensors):
    call = SimpleNamespace(**attributes, **tensors, expert_ids=expert_ids, group=group)
    call.rank, call.ranks = group.rank(), group.size()
    call.tokens, call.top_k = expert_ids.shape
    call.shared_ranks = call.shared_expert_rank_num
    call.shared = call.shared_expert_num if call.shared_ranks else 0
    call.copies = call.shared_ranks // call.shared if call.shared else 1
    call.per_rank = call.moe_expert_num // (call.ranks - call.shared_ranks)
    call.local = 1 if call.rank < call.shared_ranks else call.per_rank
    call.batch = call.global_bs // call.ranks or call.tokens
    return call


class Dispatch:
    def __call__(self, x, expert_ids, scales, x_active_mask, expert_scales, *, group, **attributes):
        call = self.call = describe_call(group, expert_ids, attributes, mask=x_active_mask)
        tokens, places = self.pairs()
        routed = places < call.top_k
        experts = self.experts()[tokens, places.clamp(max=call.top_k - 1)].long()
        shared = places - call.top_k
        targets = torch.where(
            routed,
            call.shared_ranks + experts // call.per_rank,
            shared * call.copies + call.rank % call.copies,
        )
        rows, row_scales = self.read(x)[tokens], torch.zeros(len(tokens))
        if call.quant_mode:
            rows = rows.float()
            if scales is not None:
                rows = rows * scales[torch.where(routed, self.smoothing_rows(experts), shared)]
            rows, row_scales = self.quantise(rows)
        local = torch.where(routed, experts % call.per_rank, 0)
        labels = torch.stack([torch.full_like(tokens, call.rank), tokens, places, local], dim=1)
        rows, row_scales, labels = exchange(targets, [rows, row_scales, labels], group)
        order = self.order(labels)
        return self.outputs(rows[order], row_scales[order], labels[order])

    def pairs(self):
        """The token and place of each row to send."""
        call = self.call
        return active_places(call.expert_ids, call.mask, call.shared).nonzero(as_tuple=True)

    def experts(self):
        return self.call.expert_ids

    def read(self, x):
        return x

    def smoothing_rows(self, experts):
        return self.call.shared + experts

    def quantise(self, rows):
        factors = 127 / rows.abs().amax(dim=1)
        return self.to_int8(rows * factors[:, None]), 1 / factors

    def to_int8(self, steps):
        return steps.round().to(torch.int8)

    def order(self, labels):
        """The arrivals to keep, in the order of expand_x."""
        return torch.argsort(labels[:, EXPERT], stable=True)

    def outputs(self, rows, row_scales, labels):
        room = self.room()
        assist, counts = self.hand_over(labels)
        return (
            self.padded(rows, room),
            self.padded(row_scales, room),
            self.padded(assist.int(), 128 * room),
            self.token_nums(torch.bincount(labels[:, EXPERT], minlength=self.call.local)),
            counts.int(),
            torch.zeros(0, dtype=torch.int32),
            torch.zeros(room),
        )

    def room(self):
        call = self.call
        if call.rank < call.shared_ranks:
            return call.batch * -(-call.ranks // call.copies)
        return call.batch * call.ranks * min(call.local, call.top_k)

    def padded(self, values, length):
        whole = values.new_zeros(length, *values.shape[1:])
        whole[: len(values)] = values
        return whole

    def token_nums(self, counts):
        return counts if self.call.expert_token_nums_type else counts.cumsum(0)

    def hand_over(self, labels):
        """The start of assist_info_for_combine, and ep_recv_counts, as in the unfused form."""
        call = self.call
        cells = labels[:, EXPERT] * call.ranks + labels[:, RANK]
        counts = torch.bincount(cells, minlength=call.local * call.ranks)
        return labels[:, :EXPERT].flatten(), counts.cumsum(0)


class Combine:
    def __call__(
        self,
        expand_x,
        expert_ids,
        assist_info_for_combine,
        ep_send_counts,
        expert_scales,
        tp_send_counts,
        x_active_mask,
        expand_scales,
        shared_expert_x,
        *,
        group,
        **attributes,
    ):
        call = self.call = describe_call(group, expert_ids, attributes, mask=x_active_mask)
        labels = self.labels(assist_info_for_combine, ep_send_counts).long()
        rows = self.read(expand_x)[: len(labels)]
        rows, labels = exchange(labels[:, RANK], [rows, labels], group)
        weights = torch.cat([self.weights(expert_scales), self.shared_weights(expert_scales)], 1)
        total = torch.zeros(call.tokens, expand_x.shape[1])
        for place in self.places():
            here = labels[:, PLACE] == place
            tokens = labels[here, TOKEN]
            total[tokens] = self.add(total[tokens], weights[tokens, place, None], rows[here])
        return self.with_own(total, shared_expert_x).to(expand_x.dtype)

    def labels(self, assist, counts):
        return assist[: 3 * int(counts[-1])].view(-1, 3)

    def read(self, expand_x):
        return expand_x

    def weights(self, expert_scales):
        return expert_scales

    def shared_weights(self, expert_scales):
        return torch.ones(self.call.tokens, self.call.shared)

    def places(self):
        return range(self.call.top_k + self.call.shared)

    def add(self, total, weights, rows):
        return total + weights * rows.float()

    def with_own(self, total, shared_expert_x):
        return total if shared_expert_x is None else total + shared_expert_x
