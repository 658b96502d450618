"""HCCL gets the time to say why it could not connect, before the job's watchdog ends it."""

import sys

import pytest
from support.cann_stand_in import stand_in_environment
from support.packages import execute

from comm_ops.job.deadlines import connect_seconds

RUN = ["run", "all_gather_add"]
# With --timeout=1, any other stall on a card is a hang after 11 s.
CONNECT_SECONDS = "14"


def outcome(folder, words, fault, seconds=CONNECT_SECONDS):
    env = stand_in_environment(folder, fault=fault) | {"HCCL_CONNECT_TIMEOUT": seconds}
    flags = ["--device=npu", "--launcher=mpi", "--nproc=2", "--timeout=1"]
    done = execute([sys.executable, "-m", "comm_ops", *words, *flags], env, folder)
    assert done.returncode == (3 if words == RUN else 2), done.stdout
    return done.stdout


@pytest.mark.multidevice
@pytest.mark.parametrize(
    ("words", "function"),
    [
        pytest.param(RUN, "HcclCommInitRootInfo", marks=pytest.mark.soak),
        (RUN, "aclnnAllGatherAdd"),
        pytest.param(["doctor"], "HcclCommInitRootInfo", marks=pytest.mark.soak),
        pytest.param(["doctor"], "HcclAllGather", marks=pytest.mark.soak),
    ],
)
def test_hccls_own_error_is_shown(tmp_path, words, function):
    output = outcome(tmp_path, words, f"{function}:unreachable")
    assert "no link to a peer was made in time" in output
    assert "hang" not in output


@pytest.mark.multidevice
@pytest.mark.soak
@pytest.mark.parametrize(
    ("function", "limit"), [("HcclCommInitRootInfo", 13), ("aclrtResetDevice", 11)]
)
def test_a_hang_is_still_ended(tmp_path, function, limit):
    assert f"no progress for {limit} s" in outcome(tmp_path, RUN, f"{function}:hang", "3")


@pytest.mark.parametrize(
    ("text", "timeout", "seconds"),
    [
        *((text, 60, 130) for text in ("", "soon", "-5", "1e3", "7201", "9" * 5000, "３００")),
        ("600", 60, 610),
        ("600", 900, 910),
        ("600", 0, float("inf")),
    ],
    ids=lambda value: str(value)[:8],
)
def test_the_limit_follows_hccls_variable(monkeypatch, text, timeout, seconds):
    monkeypatch.setenv("HCCL_CONNECT_TIMEOUT", text)
    assert connect_seconds(timeout) == seconds
