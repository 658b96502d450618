"""What the cases cannot show of the CPU kernels: turns, many ranks, bytes moved, and memory."""

import ctypes
import mmap
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from support.moe_ranks import COMBINE, DISPATCH, Batch
from support.thread_ranks import ThreadEngine, on_ranks

from comm_ops.build.cpu_header import stage_one_prototype

MEBIBYTE = 2**20
either_transport = pytest.mark.parametrize("shared", [True, False], ids=["one_host", "hosts"])


@pytest.mark.parametrize(
    ("operator", "kinds"),
    [(DISPATCH, "TTTTT SIIISIIIII IIIS OOOOOOO"), (COMBINE, "TTTTTTTTTTTT SIIISIIIII IIIIS O")],
    ids=["dispatch", "combine"],
)
def test_the_prototype_has_canns_types_in_canns_order(operator, kinds):
    types = {"T": "const aclTensor*", "O": "aclTensor*", "S": "const char*", "I": "int64_t"}
    found = re.findall(r"^ +(.*) \w+,$", stage_one_prototype(operator), re.MULTILINE)
    assert found == [*(types[kind] for kind in kinds.replace(" ", "")), "uint64_t*"]


@either_transport
@pytest.mark.parametrize(
    ("ranks", "tokens", "hidden", "top_k"),
    [(3, 150, 7001, 5), (2, 3, 600_001, 4), (64, 3, 33, 8), (2, 4, 0, 2), (2, 3, 5, 70)],
    ids=["many_turns", "a_row_over_the_window", "the_most_ranks", "empty_rows", "top_70"],
)
def test_uneven_batches_in_the_least_window(ranks, tokens, hidden, top_k, shared, monkeypatch):
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")

    def run(rank):
        own = (tokens, tokens // 2, 0)[rank.rank % 3]
        Batch(rank, own, hidden, top_k, max(4, top_k), global_bs=ranks * tokens).check()

    on_ranks(ranks, run, share_memory=shared)


def test_dispatches_may_be_combined_in_any_order_repeatedly_and_from_copies():
    def run(rank):
        batches = [Batch(rank, 3 + seed, seed=seed) for seed in range(3)]
        handed = [batch.through_experts(batch.dispatch()) for batch in batches]
        for index in (1, 2, 0, 1):
            copies = {name: np.copy(each) for name, each in handed[index].items()}
            assert np.array_equal(batches[index].combine(copies), batches[index].expected())

    on_ranks(3, run)


@pytest.mark.parametrize("comm_quant_mode", [0, 2])
def test_the_bits_depend_on_neither_transport_nor_window_nor_memory(comm_quant_mode, monkeypatch):
    def run(rank, lends=False):
        batch, random = Batch(rank, 70, 4099, 6), np.random.default_rng(rank.rank)
        batch.x[:], batch.weights[:] = (
            random.normal(size=e.shape) for e in (batch.x, batch.weights)
        )
        buffer = rank.device.allocate(batch.x.nbytes)
        buffer.upload(batch.x)
        lent = buffer.view().view(batch.x.dtype).reshape(batch.x.shape)
        handed = batch.dispatch(x=lent if lends else batch.x)
        buffer.free()
        result = batch.combine(handed, comm_quant_mode=comm_quant_mode)
        exact = batch.x.astype(np.float64) * batch.weights.sum(1, np.float64, keepdims=True)
        is_rounded_once = np.allclose(result.astype(np.float64), exact, rtol=2**-8, atol=1e-5)
        assert is_rounded_once == (comm_quant_mode == 0)
        return result.tobytes()

    usual = on_ranks(3, run)
    assert on_ranks(3, run, share_memory=False) == usual
    monkeypatch.setenv("HCCL_BUFFSIZE", "1")
    assert on_ranks(3, lambda rank: run(rank, lends=rank.rank != 1)) == usual


@pytest.mark.parametrize(("tokens", "top_k"), [((40, 40, 40), 6), ((40, 3, 0), 1)])
def test_between_hosts_a_token_crosses_to_a_rank_once_with_no_padding(tokens, top_k, monkeypatch):
    hidden, sent, move = 4096, [0] * 3, ThreadEngine.all_to_all_uneven_bytes

    def counted(engine, send, *others):
        sent[engine.rank] += len(send)
        move(engine, send, *others)

    def run(rank):
        batch = Batch(rank, tokens[rank.rank], hidden, top_k, global_bs=3 * 40)
        handed, out = batch.dispatch(), sent[rank.rank]
        batch.combine(handed)
        visits = (batch.ids[:, :, None] // batch.local == np.arange(3)).sum(axis=1)
        return np.delete(visits, rank.rank, axis=1), out, sent[rank.rank] - out

    monkeypatch.setattr(ThreadEngine, "all_to_all_uneven_bytes", counted)
    visits, out, back = zip(*on_ranks(3, run, share_memory=False), strict=True)
    visits = np.concatenate(visits)
    # Several rows of a token return as one sum in float32. The routes add a little.
    for moved, rows in ((out, (visits > 0).sum()), (back, np.minimum(visits, 2).sum())):
        assert 0 <= sum(moved) - rows * 2 * hidden <= 32 * visits.sum() + 1024


def resident_bytes(array):
    pages = np.zeros(-(-array.nbytes // mmap.PAGESIZE), np.uint8)
    start, flags = (ctypes.c_void_p(each.ctypes.data) for each in (array, pages))
    assert ctypes.CDLL(None).mincore(start, ctypes.c_size_t(array.nbytes), flags) == 0
    return int((pages & 1).sum()) * mmap.PAGESIZE


def process_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


@either_transport
@pytest.mark.parametrize("tokens", [8, 128, 1280])
def test_memory_follows_the_tokens_and_not_the_capacity(tokens, shared):
    """There is room for 1280 tokens a rank: 280 MiB of rows."""
    on_ranks(2, lambda rank: Batch(rank, 1).check(), share_memory=shared)
    together, before = threading.Barrier(2, timeout=120), []

    def run(rank):
        batch = Batch(rank, tokens, 7168, 8, 32, global_bs=2 * 1280)
        x_out = np.ones_like(batch.x)
        if together.wait() == 0:
            Path("/proc/self/clear_refs").write_text("5")
            before.append(process_bytes("VmRSS"))
        together.wait()
        handed = batch.dispatch()
        batch.combine(handed, x_out=x_out)
        peak, rows = process_bytes("VmHWM"), int(handed["expert_token_nums"].sum())
        for name, used in (("expand_x", rows * 2 * 7168), ("assist_info_for_combine", rows * 12)):
            assert resident_bytes(handed[name]) <= used + 3 * mmap.PAGESIZE, name
        assert resident_bytes(handed["dynamic_scales"]) == 0
        assert resident_bytes(handed["expand_scales"]) == 0
        together.wait()
        return peak

    token_bytes = 2 * tokens * 2 * 7168
    beyond = max(on_ranks(2, run, share_memory=shared)) - before[0] - 8 * token_bytes
    # A copy of all rows would be 8 times the tokens. Turns put a ceiling on it too.
    allowed = min(4 * token_bytes, 12 * MEBIBYTE) if shared else min(9 * token_bytes, 96 * MEBIBYTE)
    assert beyond < allowed + 2 * MEBIBYTE
