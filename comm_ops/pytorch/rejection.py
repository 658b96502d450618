"""Takes part in a call that has already raised on this rank, to tell the peers why.

A thread does the waiting. Otherwise the error would stay hidden for as long as the peers do not
come, as when they wait in another collective that this rank has skipped.
"""

import atexit
import threading
import weakref

from comm_ops.devices.communicator import Communicator

_UNDER_WAY: "weakref.WeakSet[Rejection]" = weakref.WeakSet()


class Rejection:
    """Nothing else may use the communicator until `wait` or `give_up` has returned."""

    def __init__(self, communicator: Communicator, call: str, reason: str) -> None:
        self._communicator, self._reason = communicator, reason
        self._thread = threading.Thread(
            target=communicator.reject, args=(call, reason), daemon=True
        )
        self._thread.start()
        _UNDER_WAY.add(self)

    def wait(self) -> None:
        try:
            # In short steps, since a signal may be delivered to another thread.
            while self._thread.is_alive():
                self._thread.join(0.1)
        except BaseException:
            self.give_up()
            raise

    def give_up(self) -> None:
        """Peers that come later still get the reason, but from a broken communicator."""
        if self._thread.is_alive():
            self._communicator.abort(self._reason)
            # The garbage collector may close a connection on any thread.
            if self._thread is not threading.current_thread():
                self._thread.join()


@atexit.register
def _give_up_all() -> None:
    """A thread that Python ends in the middle of an engine's callback would abort the process."""
    for rejection in list(_UNDER_WAY):
        rejection.give_up()
