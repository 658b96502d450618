"""Names the calling thread so that ranks can tell whether they mean the same one.

Two threads that share a group may take turns in another order on each rank, and swap their data.
But it is right for one rank to call from a worker and another from its main thread. So a thread
has a label only while it has a rival, and a thread without one pairs with any.
"""

import bisect
import collections
import threading
import weakref
import zlib

ANY_THREAD = 0
# A pool gives a task to any of its threads, so which one it was means nothing.
_POOLS = ("concurrent.futures", "multiprocessing.pool", "anyio")

_NUMBERING = threading.Lock()
_numbers: "weakref.WeakKeyDictionary[threading.Thread, int]" = weakref.WeakKeyDictionary()
_started: collections.Counter[str] = collections.Counter()


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.token = object()
        """Unlike the thread's number, it is never given to a later thread."""
        self.in_call = False


THIS_THREAD = _ThisThread()


class Callers:
    """The threads that call on one group."""

    def __init__(self) -> None:
        self._users: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
        self._bystanders: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
        """Those that were alive when another worker took the group over."""
        self._numbers_of_users: dict[str, list[int]] = collections.defaultdict(list)
        # Threads that ended before the group was used need not have run on every rank.
        running = set(map(_job, threading.enumerate()))
        settled = threading.current_thread() is threading.main_thread()
        self._before = {
            job: n for job, n in dict(_started).items() if settled and job not in running
        }

    def label_of_this_thread(self, *, roles_may_differ: bool) -> int:
        """For a thread that takes the group over from another, or is its first.

        `roles_may_differ`: rivals may have groups of their own, which differ between the ranks, as
        in a pipeline. Then only the threads that have used this group count.
        """
        me, main = threading.current_thread(), threading.main_thread()
        job, threads = _job(me), threading.enumerate()
        if job.startswith(_POOLS):
            return ANY_THREAD
        number = _number_of(me, threads)
        workers = (each for each in threads if not _job(each).startswith(_POOLS))
        others = [each for each in workers if each not in (me, main)] if me is not main else []
        shares = me in self._users or me in self._bystanders
        numbers = self._numbers_of_users[job]
        if me not in self._users:
            bisect.insort(numbers, number)
        self._users.add(me)
        self._bystanders.update(others)
        if roles_may_differ:
            number = bisect.bisect(numbers, number)
        else:
            number -= self._before.get(job, 0)
            shares = shares or any(not each.daemon or _job(each) == job for each in others)
        return zlib.crc32(job.encode()) << 32 | number if shares else ANY_THREAD


def _number_of(thread: threading.Thread, threads: list[threading.Thread]) -> int:
    """Among those with its job. Python's own numbers count threads that only one rank has."""
    job = _job(thread)
    with _NUMBERING:
        for each in (*threads, thread):
            if each not in _numbers and _job(each) == job:
                _started[job] += 1
                _numbers[each] = _started[job]
    return _numbers[thread]


def _job(thread: threading.Thread) -> str:
    target = getattr(thread, "_target", None) or thread
    named = target if hasattr(target, "__qualname__") else type(target)
    return f"{getattr(named, '__module__', '')}.{named.__qualname__}"
