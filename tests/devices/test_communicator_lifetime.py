"""A destroyed communicator gives its memory back."""

import threading
from pathlib import Path

from support.thread_ranks import on_ranks


def mapped_windows():
    return Path("/proc/self/maps").read_text().count("comm-ops communicator")


def test_ranks_that_are_threads_each_destroy_theirs():
    before, all_connected = mapped_windows(), threading.Barrier(3)

    def count_while_alive(rank):
        all_connected.wait()
        count = mapped_windows()
        all_connected.wait()
        return count

    assert min(on_ranks(3, count_while_alive)) > before
    assert mapped_windows() <= before
