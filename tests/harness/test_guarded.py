import numpy as np
import pytest

from comm_ops.checking import poison
from comm_ops.harness.guarded import CHUNK_BYTES, GUARD_BYTES, Guarded

NBYTES = 2 * CHUNK_BYTES + 6


class HostMemory:
    def __init__(self, size):
        self.size, self.bytes = size, np.zeros(size, np.uint8)

    def upload(self, array, offset=0):
        self.bytes[offset : offset + array.size] = array

    def download(self, nbytes=None, offset=0):
        return self.bytes[offset:][:nbytes].copy()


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
    memory = HostMemory(NBYTES + 2 * GUARD_BYTES)
    guarded = Guarded("x", memory, NBYTES)
    guarded.write(np.arange(NBYTES).astype(np.uint8))
    assert guarded.damage(3) == []
    memory.bytes[GUARD_BYTES + offset] ^= 1
    assert [problem.text for problem in guarded.damage(3)] == [f"call 3 {text}"]


@pytest.mark.parametrize(
    ("written", "chunks"), [(None, 1), (5, 1), (CHUNK_BYTES, 2), (2 * CHUNK_BYTES + 5, 3)]
)
def test_only_chunks_that_nothing_wrote_are_left_unread(written, chunks):
    memory, row = HostMemory(NBYTES + 2 * GUARD_BYTES), NBYTES // 2
    guarded = Guarded("x", memory, NBYTES)
    guarded.fill(poison.OUTPUT)
    if written is not None:
        memory.bytes[GUARD_BYTES + written] ^= 1
    read = guarded.read_written(row)
    assert read.size == (row if chunks == 1 else NBYTES)
    assert np.array_equal(poison.with_unwritten_rows(read, NBYTES), guarded.read())


def test_the_rest_of_a_short_input_is_poison_that_must_not_change():
    memory = HostMemory(NBYTES + 2 * GUARD_BYTES)
    guarded = Guarded("x", memory, NBYTES)
    guarded.write(np.ones(3, np.float16).view(np.uint8))
    values = guarded.read().view(np.float16)
    assert (values[:3] == 1).all() and poison.holds_poison(values[3:], poison.OUTPUT).all()
    assert guarded.damage(0) == []
    memory.bytes[GUARD_BYTES + NBYTES - 1] ^= 1
    assert [problem.kind for problem in guarded.damage(0)] == ["input_changed"]


def test_poison_fills_every_byte_with_nan():
    guarded = Guarded("x", HostMemory(NBYTES + 2 * GUARD_BYTES), NBYTES)
    guarded.fill(poison.OUTPUT)
    assert np.isnan(guarded.read().view(np.float16)).all()
    assert np.isnan(guarded.read()[:-2].view(np.float32)).all()
    assert guarded.damage(0) == []
