"""The grouped operators' C calls, against loops over single rows that share no code with them."""

import itertools

import numpy as np
import pytest
from support.thread_ranks import on_ranks

from comm_ops.declaration import find_operator

OUT, BACK = "allto_allv_grouped_mat_mul", "grouped_mat_mul_allto_allv"
RESULT = {OUT: "gmm_y", BACK: "y"}
both = pytest.mark.parametrize("name", [OUT, BACK])
each_transport = pytest.mark.parametrize("share_memory", [True, False], ids=["one_host", "hosts"])
# By source rank, holder and local expert. Rank 2 has no tokens, and its last expert gets none.
TABLE = np.array([[[2, 1], [0, 3], [4, 0]], [[1, 5], [2, 2], [1, 0]], [[0, 0], [0, 0], [0, 0]]])


class Problem:
    def __init__(self, name, table=TABLE, depth=5, columns=7):
        self.name, self.table, self.depth, self.columns = name, table, depth, columns
        ranks, _, local = table.shape
        random = np.random.default_rng(5)
        self.weights = random.integers(-2, 3, (ranks, local, depth, columns)).astype(np.float16)
        # Each row is known by its source, holder, expert and number.
        self.rows = {
            (*place, number): random.integers(-2, 3, depth).astype(np.float16)
            for place in map(tuple, np.argwhere(table).tolist())
            for number in range(table[place])
        }

    def labels(self, rank):
        """Of the rows that this rank sends, and of those that it receives."""
        of_tokens = sorted(label for label in self.rows if label[0] == rank)
        held = (label for label in self.rows if label[1] == rank)
        of_experts = sorted(held, key=lambda label: (label[2], label[0], label[3]))
        return (of_tokens, of_experts) if self.name == OUT else (of_experts, of_tokens)

    def arguments(self, rank):
        sent, received = self.labels(rank)
        counts = [tuple(each.ravel().tolist()) for each in (self.table[rank], self.table[:, rank])]
        return {
            "gmm_x": np.array([self.rows[each] for each in sent], np.float16).reshape(
                -1, self.depth
            ),
            "gmm_weight": self.weights[rank],
            "send_counts": counts[self.name == BACK],
            "recv_counts": counts[self.name == OUT],
            RESULT[self.name]: np.full((len(received), self.columns), np.nan, np.float16),
        }

    def check(self, rank, change=lambda values: None):
        values = self.arguments(rank.rank)
        change(values)
        rank.call(find_operator(self.name), **values)
        for row, label in zip(values[RESULT[self.name]], self.labels(rank.rank)[1], strict=True):
            weight = self.weights[label[1:3]].astype(np.float32)
            assert np.array_equal(row, self.rows[label].astype(np.float32) @ weight), label
        return values

    def errors(self, change, share_memory=True):
        """Each rank's error when rank 1's arguments are changed. The next call must be right."""

        def run(rank):
            # The harness's communicators keep a refusal to its rank, for L2's sake.
            rank.device.acl.call("commOpsCommCountRefusals", rank.communicator.handle, True)
            values = self.arguments(rank.rank)
            if rank.rank == 1:
                change(values)
            with pytest.raises(RuntimeError) as caught:
                rank.call(find_operator(self.name), **values)
            assert np.isnan(values[RESULT[self.name]]).all(), "a refused call wrote its output"
            self.check(rank)
            return str(caught.value)

        return on_ranks(len(self.table), run, share_memory=share_memory)


@both
@each_transport
def test_each_row_meets_its_experts_weight_and_lands_in_its_place(name, share_memory):
    on_ranks(3, Problem(name).check, share_memory=share_memory)


@both
@each_transport
def test_the_most_ranks_in_the_least_window(name, share_memory, monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")
    table = np.random.default_rng(1).random((64, 64, 2)) < 0.05
    on_ranks(64, Problem(name, table.astype(int)).check, share_memory=share_memory)


@both
@each_transport
def test_more_rows_than_the_window_holds(name, share_memory, monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")
    sizes = {"depth": 100_003, "columns": 2} if name == OUT else {"depth": 2, "columns": 100_003}
    problem = Problem(name, **sizes)
    # So that float16 holds every sum.
    problem.weights[:, :, 256:] = 0
    on_ranks(3, problem.check, share_memory=share_memory)


def test_permute_out_holds_the_rows_that_arrived():
    problem = Problem(OUT)

    def run(rank):
        wanted = np.array([problem.rows[label] for label in problem.labels(rank.rank)[1]])
        more = {"permute_out": np.full_like(wanted, np.nan), "permute_out_flag": True}
        problem.check(rank, lambda values: values.update(more))
        assert np.array_equal(more["permute_out"], wanted)

    on_ranks(3, run)


@both
@pytest.mark.parametrize(("flag", "view"), [*itertools.product([False, True], repeat=2)])
def test_a_weight_is_transposed_by_its_flag_or_its_strides(name, flag, view):
    def lay_out(values):
        weight = values["gmm_weight"].swapaxes(1, 2) if flag else values["gmm_weight"]
        weight = weight.swapaxes(1, 2).copy().swapaxes(1, 2) if view else weight.copy()
        values.update(gmm_weight=weight, trans_gmm_weight=flag)

    on_ranks(3, lambda rank: Problem(name).check(rank, lay_out))


def shifted(counts, *steps):
    def change(values):
        pairs = itertools.zip_longest(values[counts], steps, fillvalue=0)
        values[counts] = tuple(count + step for count, step in pairs)

    return change


@each_transport
@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        (
            OUT,
            shifted("send_counts", 1, -1),
            "rank 1 sends 2 rows of expert 0 (local expert 0 of rank 0) to rank 0, which expects "
            "1: send_counts[0] of rank 1 must equal recv_counts[2] of rank 0",
        ),
        (
            BACK,
            shifted("recv_counts", 0, 0, 0, 0, -1, 1),
            "rank 2 sends 1 rows of expert 4 (local expert 0 of rank 2) to rank 1, which expects "
            "0: send_counts[2] of rank 2 must equal recv_counts[4] of rank 1",
        ),
    ],
)
def test_counts_that_disagree_are_named_on_every_rank(name, change, words, share_memory):
    for error in Problem(name).errors(change, share_memory):
        assert words in error


@both
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            shifted("send_counts", 0, 0, 0, -3, 3),
            "send_counts[3] of rank 1, for rank 1 and local expert 1, is -1, but no count may be",
        ),
        (shifted("send_counts", 1), "rows of gmm_x"),
        (shifted("recv_counts", 2**62, 2**62), "recv_counts of rank 1 add up to 2^63 or more"),
        (shifted("recv_counts", *[0] * 7), "has 7 counts, but must have one for each of 3 ranks"),
        (
            lambda values: values.update(mm_x=np.ones((2, 3), np.float16)),
            "mm_x and mm_weight must be given together",
        ),
        (
            lambda values: values.update(mm_y=np.ones((2, 3), np.float16)),
            "mm_y must be NULL without mm_x and mm_weight",
        ),
        (
            lambda values: values.update(
                mm_x=np.ones((2, 3), np.float16),
                mm_weight=np.ones((3, 4), np.float16),
                mm_y=np.ones((1, 4), np.float16),
            ),
            "mm_y has shape (1, 4)",
        ),
    ],
)
def test_one_ranks_mistake_reaches_all(name, change, words):
    for error in Problem(name).errors(change):
        assert words in error and "rank 1" in error


@each_transport
@pytest.mark.parametrize(("name", "rows"), [(OUT, 7), (BACK, 11)])
def test_an_output_that_is_too_small(name, rows, share_memory):
    def shorten(values):
        values[RESULT[name]] = values[RESULT[name]][:-1]

    words = f"of rank 1 add up to {rows}, but must add up to the {rows - 1} rows of {RESULT[name]}"
    for error in Problem(name).errors(shorten, share_memory):
        assert words in error


def test_a_permute_out_that_is_too_small():
    more = {"permute_out": np.zeros((6, 5), np.float16), "permute_out_flag": True}
    problem = Problem(OUT)
    usual = problem.arguments
    problem.arguments = lambda rank: {
        **usual(rank),
        "permute_out": np.zeros((len(problem.labels(rank)[1]), 5), np.float16),
        "permute_out_flag": True,
    }
    for error in problem.errors(lambda values: values.update(more)):
        assert "permute_out has shape (6, 5)" in error and "rank 1" in error


def test_a_tensor_of_counts_is_refused():
    problem = Problem(OUT, TABLE[:1, :1])
    counts = {"send_counts_tensor": np.zeros(2, np.int64)}
    with pytest.raises(RuntimeError, match="send_counts_tensor is not supported: pass NULL"):
        on_ranks(1, lambda rank: problem.check(rank, lambda values: values.update(counts)))
