"""Run on three ranks: faults of one rank that all ranks hear of, and that leave the group usable.

Each check runs on all three ranks and on the last two, over shared memory and over gloo.
"""

import contextlib
import datetime
import functools
from dataclasses import dataclass
from unittest import mock

import pytest
import torch
import torch.distributed as dist

import comm_ops
from comm_ops.control.torch_engine import TorchEngine
from comm_ops.pytorch import connection

TOKENS, HIDDEN, TOP_K, LOCAL = 4, 24, 2, 2
DISPATCH, COMBINE = "moe_distribute_dispatch_v2", "moe_distribute_combine_v2"
GROUPED = ("allto_allv_grouped_mat_mul", "grouped_mat_mul_allto_allv")
LAST = 2
GUARD = 7


@dataclass
class Team:
    group: dist.ProcessGroup

    def __post_init__(self):
        self.rank, self.size = self.group.rank(), self.group.size()
        self.last, self.is_last = self.size - 1, dist.get_rank() == LAST
        self.experts = LOCAL * self.size
        self.rounds = 0

    def tokens(self, count=TOKENS, shift=0):
        """Other values each time, so that calls which paired up wrongly would show."""
        self.rounds += 1
        x = (torch.arange(count * HIDDEN).view(count, HIDDEN) + self.rounds + self.rank) % 64
        first = torch.arange(count)[:, None] + self.rank + shift
        return x.half(), ((first + torch.arange(TOP_K)) % self.experts).int()

    def dispatch(self, x, ids, form=None, **keywords):
        return (form or eager)(DISPATCH, x, ids, **self._common(keywords))

    def combine(self, dispatched, ids, form=None, **keywords):
        rows, _, assist, _, counts, *_ = dispatched
        weights = torch.ones(ids.shape)
        return (form or eager)(
            COMBINE, rows, ids, assist, counts, weights, **self._common(keywords)
        )

    def _common(self, keywords):
        return {"moe_expert_num": self.experts, "group": self.group, **keywords}

    def assert_usable(self):
        x, ids = self.tokens()
        assert torch.equal(self.combine(self.dispatch(x, ids), ids), TOP_K * x)

    @contextlib.contextmanager
    def rejecting(self, message, culprits=(LAST,)):
        with pytest.raises((RuntimeError, ValueError), match=message) as raised:
            yield
        # torch.compile wraps what tracing raises.
        error = raised.value
        while not hasattr(error, "culprits") and (error.__cause__ or error.__context__):
            error = error.__cause__ or error.__context__
        assert error.culprits == list(culprits), error
        assert "broken" not in str(error) and "rank" in str(error)
        self.assert_usable()


def eager(name, *inputs, **keywords):
    return getattr(comm_ops, name)(*inputs, **keywords)


def planned(name, *inputs, **keywords):
    return comm_ops.plan(name, *inputs, **keywords)()


def through_torch_ops(name, *inputs, group, **keywords):
    function = getattr(comm_ops, name).__wrapped__
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    values = dict(zip(reversed(names), reversed(function.__defaults__), strict=False)) | keywords
    rest = [values[each] for each in names[len(inputs) : names.index("group")]]
    return getattr(torch.ops.comm_ops, name)(*inputs, *rest, group.group_name)


def compiled(name, *inputs, fullgraph=True, **keywords):
    function = getattr(comm_ops, name)
    torch.compiler.reset()
    whole = torch.compile(
        lambda *given: function(*given, **keywords), backend="aot_eager", fullgraph=fullgraph
    )
    return whole(*inputs)


def compiled_with_breaks(name, *inputs, **keywords):
    return compiled(name, *inputs, fullgraph=False, **keywords)


@contextlib.contextmanager
def transport(shared):
    connect = functools.partial(connection.connect_by_engine, share_memory=shared)
    with mock.patch.object(connection, "connect_by_engine", connect):
        yield


def new_team(members=(0, 1, 2)):
    group = dist.new_group(members, timeout=datetime.timedelta(seconds=120))
    return Team(group) if dist.get_rank() in members else None


@functools.cache
def teams():
    made = []
    for members, shared in (((0, 1, 2), True), ((0, 1, 2), False), ((1, 2), True), ((1, 2), False)):
        if team := new_team(members):
            with transport(shared):
                team.assert_usable()
            used = connection.connection_of(team.group).communicator().transport
            assert used == ("shared memory" if shared else "gloo")
            made.append(team)
    return made


def every_way(*, with_out=False):
    """Compiling is slow, and what differs then does not depend on the group."""
    for team in teams():
        yield from ((team, form) for form in (eager, planned, through_torch_ops)[: 3 - with_out])
    yield teams()[0], compiled
    yield teams()[1], compiled_with_breaks


def check_an_expert_id_out_of_range():
    for team, form in every_way():
        for wrong in (-1, team.experts, 2**31 - 1) if form is eager else (team.experts,):
            x, ids = team.tokens()
            if team.is_last:
                ids[3, 1] = wrong
            with team.rejecting(
                f"token 3 of rank {team.last} has expert id {wrong}.* out of range"
            ):
                team.dispatch(x, ids, form)


def check_an_expert_id_twice_in_a_row():
    for team in teams():
        x, ids = team.tokens()
        dispatched = team.dispatch(x, ids)
        out = tuple(torch.full_like(each, GUARD) for each in dispatched)
        if team.is_last:
            ids[2] = 1
        message = f"token 2 of rank {team.last} has expert id 1 twice.*repeated"
        with team.rejecting(message):
            team.dispatch(x, ids, out=out)
        assert all(each.eq(GUARD).all() for each in out)
        with team.rejecting(message):
            team.combine(dispatched, ids)


def check_token_counts_that_disagree():
    for team in teams():
        with team.rejecting(f"token counts disagree: rank {team.last} has 5 tokens.*global_bs"):
            team.dispatch(*team.tokens(TOKENS + team.is_last))


def check_a_batch_over_global_bs():
    for team, form in every_way():
        with team.rejecting(f"global_bs must be.*rank {team.last} has 5 tokens, so token 4 has no"):
            x, ids = team.tokens(TOKENS + team.is_last)
            team.dispatch(x, ids, form, global_bs=TOKENS * team.size)


def short_out(team, results, place):
    """Views of longer tensors, whose ends must stay as they are."""
    whole = [torch.full_like(each, GUARD) for each in results]
    return whole, tuple(e[:-1] if team.is_last and i == place else e for i, e in enumerate(whole))


def check_an_output_that_is_too_small():
    for team, form in every_way(with_out=True):
        x, ids = team.tokens()
        dispatched = team.dispatch(x, ids)
        names = {0: "expand_x", 2: "assist_info", 3: "expert_token_nums", 4: "ep_recv_counts"}
        for place in names if form is eager else [0]:
            whole, out = short_out(team, dispatched, place)
            with team.rejecting(rf"out \({names[place]}.* has shape .* but must be"):
                team.dispatch(x, ids, form, out=out)
            assert all(each.eq(GUARD).all() for each in whole)
        if form in (eager, planned):
            with team.rejecting(r"out \(x_out\) has shape \(3, 24\), but must be \(4, 24\)"):
                team.combine(dispatched, ids, form, out=short_out(team, [x], 0)[1])


def check_hand_over_data_from_another_dispatch():
    for team in teams():
        (x, ids), (other_x, other_ids) = team.tokens(), team.tokens(shift=1)
        right = team.dispatch(x, ids)
        for message, other in (
            (r"token \d of rank \d goes to expert", team.dispatch(x, other_ids)),
            ("is from another dispatch", team.dispatch(other_x, ids)),
            ("hand-over data", [torch.full_like(each, -5) for each in right]),
        ):
            with team.rejecting(f"rank {team.last} rejected.*{message}.*of one dispatch"):
                team.combine(other if team.is_last else right, ids)
        with team.rejecting("assist_info_for_combine has shape"):
            team.combine(short_out(team, right, 2)[1], ids)
        assert torch.equal(team.combine(right, ids), TOP_K * x)


def grouped(team, name, form=eager, sent=None, received=None, **keywords):
    counts = [1] * team.experts
    x, weight = torch.ones(team.experts, 8).half(), torch.ones(LOCAL, 8, 3).half()
    keywords |= {"send_counts": sent or counts, "recv_counts": received or counts}
    return form(name, x, weight, group=team.group, **keywords)[0]


def check_counts_of_rows_that_disagree():
    for team in teams():
        for name in GROUPED:
            wrong = [1] * (team.experts - 1) + [2] if team.is_last else None
            assert grouped(team, name).eq(8).all()
            for form in (eager, planned, through_torch_ops):
                with team.rejecting(f"send_counts of rank {team.last} add up to"):
                    grouped(team, name, form, sent=wrong)
            first = dist.get_process_group_ranks(team.group)[0]
            with team.rejecting(r"rank 0 sends 1 rows of expert.*must equal", (first, LAST)):
                grouped(team, name, received=wrong and wrong[::-1])
            assert grouped(team, name).eq(8).all()


def check_a_plan_whose_tensor_shrinks():
    for team in teams():
        x, ids = team.tokens()
        launch = team.dispatch(x, ids, comm_ops.plan)
        rows = launch()[0]
        shape = rows.shape
        if team.is_last:
            rows.resize_(1, HIDDEN)
        for _ in range(2):
            with team.rejecting("expand_x changed since"):
                launch()
        rows.resize_(shape)
        assert torch.equal(team.combine(launch(), ids), TOP_K * x)


def too_long(team, on=(LAST,)):
    x, ids = team.tokens(TOKENS + (dist.get_rank() in on))
    team.dispatch(x, ids, global_bs=TOKENS * team.size)


def check_the_faulty_rank_does_not_wait_for_its_peers():
    for team in teams():
        with team.rejecting("global_bs must be"):
            if not team.is_last:
                dist.barrier(team.group)
            try:
                too_long(team)
            finally:
                if team.is_last:
                    dist.barrier(team.group)


def check_faults_on_several_ranks_and_in_a_row():
    for team in teams()[:2]:
        for faulty in ((0, 1, 2), (1,), (0, 2), (2,), (2,)):
            with pytest.raises((ValueError, RuntimeError), match="global_bs must be") as raised:
                too_long(team, faulty)
            own = dist.get_rank() in faulty
            assert raised.value.culprits == ([dist.get_rank()] if own else list(faulty))
        with pytest.raises(TypeError, match="x has dtype"):
            team.dispatch(torch.ones(1, 1), torch.ones(1, 1))
        team.assert_usable()


def check_a_fault_in_the_first_calls_on_a_group():
    for shared in (True, False):
        team = new_team()
        with transport(shared):
            for faulty in ((0, 1, 2), (0,), (1, 2)):
                with pytest.raises((ValueError, RuntimeError), match="global_bs must be"):
                    too_long(team, faulty)
                dist.barrier(team.group)
            with team.rejecting("global_bs must be"):
                too_long(team)


def check_another_mistake_on_one_rank_still_breaks_the_group():
    """Or the rank could mend it and call again, and pair with its peers' next call."""
    for connected in (True, False):
        team = new_team()
        if connected:
            team.assert_usable()
        x, ids = team.tokens()
        with pytest.raises((TypeError, RuntimeError), match="x has dtype float32"):
            team.dispatch(x.float() if team.is_last else x, ids)
        with pytest.raises(RuntimeError, match="rank 2 refused"):
            team.dispatch(x, ids)


def check_peers_get_the_reason_of_a_rank_that_has_left():
    for shared in (True, False):
        team = new_team()
        with transport(shared):
            team.assert_usable()
        if team.is_last:
            with pytest.raises(ValueError, match="global_bs must be"):
                too_long(team)
            connection.connection_of(team.group).close()
        dist.barrier()
        if not team.is_last:
            with pytest.raises(RuntimeError, match=r"rank 2 gave up.*global_bs must be"):
                too_long(team)


def check_gloo_carries_each_token_once_to_the_ranks_that_need_it():
    team, move = teams()[1], TorchEngine.all_to_all_uneven_bytes
    x = torch.ones(TOKENS, 4096).half()
    ids = torch.tensor([[2, 3]] * TOKENS).int()
    with mock.patch.object(TorchEngine, move.__name__, autospec=True, side_effect=move) as spy:
        team.dispatch(x, ids)
    carried = sum(call.args[1].nbytes for call in spy.call_args_list)
    needed = 0 if team.rank == 1 else x.nbytes
    assert needed <= carried < needed + 1024
