"""The rules of blame, on states that real jobs reach only by chance."""

import signal

import pytest

from comm_ops.control.progress import PeerError
from comm_ops.job.blame import blame_failure, blame_hang
from comm_ops.job.position import Position
from comm_ops.job.state import Failure, RankState, Waits
from comm_ops.job.tracebacks import failure_of

KILLED = Failure("death", "died of SIGKILL", signal=signal.SIGKILL)
ABORTED = Failure("death", "died of SIGABRT", signal=signal.SIGABRT)
CUT_OFF = failure_of(RuntimeError("[gloo/pair.cc:547] Connection closed by peer [10.0.0.2]:5"))
RAISED = failure_of(ZeroDivisionError("oops"))


def ranks(*fields):
    usual = {"joined": True, "position": Position("call", "l0_x", 1), "waits": Waits()}
    return [RankState(rank, **{**usual, **each}) for rank, each in enumerate(fields)]


def entered(data, control=0, members=(0, 1, 2)):
    counts = {"data": data, "control": control}
    meetings = [
        {"name": f"{members}", "kind": kind, "members": members, "entered": count, "inside": False}
        for kind, count in counts.items()
    ]
    return {"waits": Waits(meetings=meetings)}


def waits_for(*others):
    return {"waits": Waits(waiting_for=list(others))}


@pytest.mark.parametrize(
    ("states", "culprits"),
    [
        pytest.param(ranks(entered(5), entered(4), entered(5)), [1], id="fewest collectives"),
        pytest.param(ranks(entered(6), entered(5), entered(4)), [2], id="the very fewest"),
        pytest.param(ranks(entered(5), entered(5), entered(4, 1)), [2], id="skipped a call"),
        pytest.param(ranks(entered(5), entered(5, 1), entered(5, 1)), [0], id="after the call"),
        pytest.param(ranks(waits_for(1), waits_for(2), {}), [2], id="end of a chain"),
        pytest.param(ranks(waits_for(1), waits_for(0)), [0, 1], id="deadlock"),
        pytest.param(ranks({"stack": 'File "/torch/distributed/x.py"'}, {}), [1], id="in recv"),
        pytest.param(ranks({}, {}), [0, 1], id="all stuck alike"),
        pytest.param(ranks({}, {"waits": None}, {}), [1], id="holds the GIL"),
        pytest.param(ranks({}, {}, {"condition": "stopped"}), [2], id="stopped inside"),
        pytest.param(ranks({}, waits_for(0), {"silent": True}), [2], id="cut link"),
        pytest.param(ranks({}, {"joined": False}), [1], id="never started"),
        pytest.param(
            ranks(entered(1, 0, (0,)), entered(8, 0, (1, 2)), entered(9, 0, (1, 2))),
            [1],
            id="counts of different groups are not compared",
        ),
    ],
)
def test_a_hang(states, culprits):
    diagnosis = blame_hang(states, 60)
    assert (diagnosis.status, diagnosis.culprits) == (3, culprits)


@pytest.mark.parametrize(
    ("states", "culprits"),
    [
        (ranks({"failure": CUT_OFF}, {"failure": KILLED}, {"failure": CUT_OFF}), [1]),
        (ranks({"failure": ABORTED}, {"failure": KILLED}), [1]),
        (ranks({"failure": ABORTED}, {"failure": CUT_OFF}), [0]),
        (ranks({"failure": RAISED}, {}, {"failure": KILLED}), [0, 2]),
        (ranks({"lost": 1}, {"lost": 2}, {"lost": 0}), [2]),
        (ranks({"signal": signal.SIGTERM}, {"lost": 0}), [1]),
        (ranks({"signal": signal.SIGTERM}, {"joined": False}), [1]),
        (ranks({}, {"signal": signal.SIGTERM}), [1]),
        (ranks({"failure": failure_of(PeerError("shape differs", [2]))}, {}, {}), [2]),
        # As on a card: those that arrived time out, and say nothing of whom they waited for.
        (ranks({"failure": failure_of(PeerError("507046"))}, {}), [1]),
    ],
)
def test_a_failure(states, culprits):
    diagnosis = blame_failure(states)
    assert (diagnosis.status, diagnosis.culprits) == (3, culprits)


def test_an_interruption_has_no_culprit():
    interrupted = blame_failure(ranks({"signal": signal.SIGINT}, {"signal": signal.SIGINT}))
    assert (interrupted.status, interrupted.culprits) == (130, [])
    assert blame_failure(ranks({"lost": 0}, {"lost": 1}), launcher_is_alive=False).culprits == []


def test_the_same_traceback_on_all_ranks_is_printed_once():
    message = blame_failure(ranks(*[{"failure": RAISED}] * 4)).message
    assert message.startswith("ranks 0-3 raised an exception in case l0_x, call 1")
    assert message.count("ZeroDivisionError") == 1


def test_an_operators_own_wrapper_does_not_hide_a_connection_error():
    error = ValueError("my all-gather failed")
    error.__cause__ = RuntimeError("Connection reset by peer")
    assert failure_of(error).kind == "peer"
