import numpy as np
import pytest

from comm_ops.checking import poison
from comm_ops.declaration.dtypes import DTYPES, FLOAT_DTYPES, numpy_dtype
from comm_ops.harness import guards, moat
from comm_ops.harness.guarded import CHUNK_BYTES, Guarded, View
from comm_ops.harness.guards import GUARD_BYTES, GuardPlan, Site

NBYTES = 2 * CHUNK_BYTES + 6


class HostMemory:
    def __init__(self, size):
        self.size, self.bytes = size, np.zeros(size, np.uint8)

    def upload(self, array, offset=0):
        self.bytes[offset : offset + array.size] = array

    def download(self, nbytes=None, offset=0):
        return self.bytes[offset:][:nbytes].copy()


def new_guarded():
    site = Site(HostMemory, NBYTES, "sim")
    return Guarded("x", site, NBYTES, GuardPlan(np.dtype("f2"), False, 0, 0)), site.memory


@pytest.mark.parametrize(
    ("offset", "text"),
    [
        (-GUARD_BYTES, f"wrote up to {GUARD_BYTES} bytes before the start of x"),
        (-1, "wrote up to 1 bytes before the start of x"),
        (0, "changed its input x, first at byte 0"),
        (NBYTES - 1, f"changed its input x, first between bytes {2 * CHUNK_BYTES} and {NBYTES}"),
        (NBYTES, "wrote up to 1 bytes past the end of x"),
    ],
)
def test_one_flipped_bit_is_found_anywhere(offset, text):
    guarded, memory = new_guarded()
    guarded.write(np.arange(NBYTES).astype(np.uint8))
    assert guarded.damage(3) == []
    memory.bytes[GUARD_BYTES + offset] ^= 1
    assert [problem.text for problem in guarded.damage(3)] == [f"call 3 {text}"]


@pytest.mark.parametrize(
    ("written", "chunks"), [(None, 1), (5, 1), (CHUNK_BYTES, 2), (2 * CHUNK_BYTES + 5, 3)]
)
def test_only_chunks_that_nothing_wrote_are_left_unread(written, chunks):
    (guarded, memory), row = new_guarded(), NBYTES // 2
    guarded.fill(poison.OUTPUT)
    if written is not None:
        memory.bytes[GUARD_BYTES + written] ^= 1
    read = guarded.read_written(row)
    assert read.size == (row if chunks == 1 else NBYTES)
    assert np.array_equal(poison.with_unwritten_rows(read, NBYTES), guarded.read())


def test_the_rest_of_a_short_input_is_poison_that_must_not_change():
    guarded, memory = new_guarded()
    guarded.write(np.ones(3, np.float16).view(np.uint8))
    values = guarded.read().view(np.float16)
    assert (values[:3] == 1).all() and poison.holds_poison(values[3:], poison.OUTPUT).all()
    assert guarded.damage(0) == []
    memory.bytes[GUARD_BYTES + NBYTES - 1] ^= 1
    assert [problem.kind for problem in guarded.damage(0)] == ["input_changed"]


def test_poison_fills_every_byte_with_nan():
    guarded, _ = new_guarded()
    guarded.fill(poison.OUTPUT)
    assert np.isnan(guarded.read().view(np.float16)).all()
    assert np.isnan(guarded.read()[:-2].view(np.float32)).all()
    assert guarded.damage(0) == []


def guard_of(dtype, written, seed, call=0):
    element = numpy_dtype(dtype)
    return GuardPlan(element, written, seed, call).elements("after", 600).reshape(-1).view(element)


@pytest.mark.parametrize("dtype", DTYPES)
def test_no_byte_beside_an_output_is_zero_poison_or_a_byte_beside_an_input(dtype):
    others = [guard_of(dtype, False, 1).view(np.uint8), np.array([0, *poison.ALL], "u2").view("u1")]
    assert not np.isin(guard_of(dtype, True, 2).view(np.uint8), np.concatenate(others)).any()


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_arithmetic_changes_a_guard_but_keeps_the_origin_of_its_nans(dtype):
    beside_input, beside_output = guard_of(dtype, False, 1), guard_of(dtype, True, 2)
    with np.errstate(invalid="ignore"):
        nans = np.isnan(beside_input)
    assert nans[0] and np.isfinite(beside_output).all()
    assert np.array_equal(poison.holds_poison(beside_input, poison.GUARD), nans)
    if dtype == "float32":
        with np.errstate(invalid="ignore"):
            summed = beside_input + np.float32(1)
        assert (summed.view("u4") != beside_input.view("u4"))[nans].all()
        assert np.array_equal(poison.holds_poison(summed, poison.GUARD), nans)
    assert ((beside_output + beside_output.dtype.type(1)) != beside_output).all()


def test_the_gaps_of_two_views_differ():
    view, values = View((50,), (2,), 0, 100), np.zeros(50, np.float16)
    first, second = (
        view.storage(values, GuardPlan(values.dtype, False, seed, 0)).view("u2") for seed in (1, 2)
    )
    assert not first[::2].any() and np.count_nonzero(first != second) > 40


@pytest.mark.parametrize("present", [0, 1])
def test_wide_guards_stand_in_where_the_system_hides_which_pages_are_used(monkeypatch, present):
    monkeypatch.setattr(moat.Moat, "_present", lambda _: np.full(2, present, np.uint8))
    monkeypatch.setattr(guards, "moats_work", moat.moats_work.__wrapped__)
    site = Site(HostMemory, 4096, "cpu")
    guarded = Guarded("x", site, 4096, GuardPlan(np.dtype("f2"), True, 0, 2, bare=True))
    site.memory.bytes[guarded.start + 4096 + 100_000] = 0
    assert "100001 bytes past the end of x" in guarded.damage(2)[0].text
