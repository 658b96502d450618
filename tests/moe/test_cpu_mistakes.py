"""Each mistake in a call of the CPU kernels reaches every rank, and leaves the group usable."""

import re

import numpy as np
import pytest
from support.moe_ranks import Batch
from support.thread_ranks import on_ranks

from comm_ops.control.progress import PeerError
from comm_ops.errors import DeviceError

RANKS, CULPRIT = 3, 1
ASSIST, COUNTS = "assist_info_for_combine", "ep_recv_counts"
MISTAKES = {}


def mistake(message):
    """The function prepares a batch and returns the faulty call. `wrong` is true on one rank."""

    def register(function):
        MISTAKES[function.__name__] = (function, message)
        return function

    return register


def with_id(batch, wrong, value):
    ids = batch.ids.copy()
    ids[4, 2] = value if wrong else ids[4, 2]
    return ids


def unused_expert(batch):
    return np.setdiff1d(np.arange(batch.experts), batch.ids[4])[-1]


@mistake("token 4 of rank 1 has expert id 12, which is out of range.* 0 to 11")
def id_too_high(batch, wrong):
    return lambda: batch.dispatch(expert_ids=with_id(batch, wrong, 12))


@mistake("token 4 of rank 1 has expert id -1, which is out of range")
def id_negative_in_combine(batch, wrong):
    handed = batch.dispatch()
    return lambda: batch.combine(handed, expert_ids=with_id(batch, wrong, -1))


@mistake(r"token 4 of rank 1 has expert id \d+ twice.*repeated")
def id_repeated(batch, wrong):
    return lambda: batch.dispatch(expert_ids=with_id(batch, wrong, batch.ids[4, 0]))


@mistake("rank 1 has 9 tokens and rank 0 has 6.*global_bs must be .* 27, not 0")
def unequal_batches_without_global_bs(batch, wrong):
    return Batch(batch.rank, 9 if wrong else 6).dispatch


@mistake("rank 0 rejected .* rank 0 has 2 tokens and rank 1 has 6")
def the_first_rank_is_the_odd_one(batch, wrong):
    return Batch(batch.rank, 6 if batch.rank.rank else 2).dispatch


@mistake("global_bs .* not 18: rank 1 has 7 tokens, so token 6 has no room")
def batch_over_global_bs(batch, wrong):
    return Batch(batch.rank, 7 if wrong else 6, global_bs=18).dispatch


def too_small(name):
    def prepare(batch, wrong):
        return lambda: batch.dispatch(**{name: batch.outputs()[name][int(wrong) :]})

    return prepare, f"{name} (is too small on rank 1|has 3 elements.* of rank 1)"


for each in ("expand_x", "dynamic_scales", ASSIST, "expert_token_nums", COUNTS, "expand_scales"):
    MISTAKES[f"small_{each}"] = too_small(each)


@mistake("token 4 of rank 1 goes to expert .* has no such row|has a row for token 4 of rank 1")
def other_ids_in_combine(batch, wrong):
    handed = batch.dispatch()
    return lambda: batch.combine(handed, expert_ids=with_id(batch, wrong, unused_expert(batch)))


@mistake("has a row for token 5 of rank 1 at place ., but no such token goes to expert")
def other_mask_in_combine(batch, wrong):
    handed = batch.dispatch()
    return lambda: batch.combine(handed, x_active_mask=np.arange(6) < 6 - wrong)


@mistake(r"token \d of rank \d goes to expert \d+ .* hand-over data on rank 1 has no such row")
def hand_over_of_other_routing(batch, wrong):
    handed, other = batch.dispatch(), Batch(batch.rank, 6, seed=1).dispatch()
    return lambda: batch.combine(other if wrong else handed)


@mistake("hand-over data on rank 1 is from another dispatch, whose tokens went elsewhere")
def hand_over_that_differs_only_in_other_ranks_rows(batch, wrong):
    batch.ids[0] = [0, 1, 2]
    handed = batch.dispatch()
    batch.ids[0] = [0, 1, 3]
    later = batch.dispatch()
    return lambda: batch.combine(handed if wrong else later)


@mistake("hand-over data on rank 1 is from another dispatch than that on rank 0")
def ranks_mix_dispatches_of_one_routing(batch, wrong):
    handed, other = batch.dispatch(), batch.dispatch(x=-batch.x)
    return lambda: batch.combine(other if wrong else handed)


@mistake("counts disagree: the hand-over data on rank 1 has 1000000 rows")
def count_beyond_the_tensor(batch, wrong):
    handed = batch.dispatch()
    handed[COUNTS][-1] = 10**6 if wrong else handed[COUNTS][-1]
    return lambda: batch.combine(handed)


def refusal(call):
    with pytest.raises((DeviceError, PeerError), match="161002") as caught:
        call()
    return str(caught.value)


@pytest.mark.parametrize("share_memory", [True, False], ids=["one_host", "between_hosts"])
@pytest.mark.parametrize("name", MISTAKES)
def test_every_rank_hears_of_it_and_goes_on(name, share_memory):
    prepare, message = MISTAKES[name]

    def run(rank):
        # As in a C program. Python's communicators leave it to their callers to tell the peers.
        rank.device.acl.call("commOpsCommCountRefusals", rank.communicator.handle, True)
        said = refusal(prepare(Batch(rank, 6), rank.rank == CULPRIT))
        assert re.search(message, said), said
        Batch(rank, 5, seed=2).check()

    on_ranks(RANKS, run, share_memory=share_memory)


def test_hand_over_of_another_group():
    handed = on_ranks(2, lambda rank: Batch(rank, 6).dispatch())
    said = on_ranks(2, lambda rank: refusal(lambda: Batch(rank, 6).combine(handed[rank.rank])))
    assert all("from a dispatch on another group" in each for each in said), said


@pytest.mark.parametrize("ranks", [1, 3])
def test_any_damage_to_what_dispatch_wrote_is_refused_before_x_out_is_written(ranks):
    def run(rank):
        batch, random = Batch(rank, 4), np.random.default_rng(5)
        handed = batch.dispatch()
        x_out = np.zeros_like(batch.x)
        rows, room = int(handed["expert_token_nums"].sum()), len(handed["expand_x"])
        written = {
            ASSIST: [*range(3 * rows), *range(3 * room, 3 * room + 4)],
            COUNTS: range(batch.experts),
        }
        for trial in range(300):
            name, share, noise = (ASSIST, COUNTS)[trial % 2], random.random(), handed[ASSIST].copy()
            noise[:] = random.integers(-(2**31), 2**31, len(noise)) >> random.integers(32)
            damaged = handed[name].copy()
            if trial % 10 < 2:
                damaged[:] = noise[: len(damaged)] - 2
            else:
                damaged[written[name][int(share * len(written[name]))]] ^= noise[0] or 1
            own = {**handed, name: damaged} if rank.rank == trial % ranks else handed
            said = refusal(lambda own=own: batch.combine(own, x_out=x_out))
            assert f"hand-over data on rank {trial % ranks}" in said, said
        assert not x_out.any()
        batch.check()

    on_ranks(ranks, run)


def test_ids_under_a_false_mask_may_be_anything():
    def run(rank):
        batch = Batch(rank, 6)
        batch.mask = np.ones(batch.ids.shape, bool)
        batch.mask[2], batch.mask[3, 1] = False, False
        batch.ids[2], batch.ids[3, 1] = -1, 2**31 - 1
        batch.check()

    on_ranks(2, run)
