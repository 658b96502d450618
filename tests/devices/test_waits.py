"""How a wait under a 30-minute timeout ends, on two processes joined by a process group."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from comm_ops.build.runtime import runtime_library

every_way = pytest.mark.parametrize("way", ["cpu shared", "cpu engine", "sim shared", "sim engine"])


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    runtime_library()
    script, store = Path(__file__).with_name("waiting_ranks.py"), tmp_path_factory.mktemp("store")
    variables = {name: value for name, value in os.environ.items() if name != "HCCL_EXEC_TIMEOUT"}
    processes = [
        subprocess.Popen(
            [sys.executable, script, str(rank), store / "file"],
            env=variables,
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]
    try:
        printed = [process.communicate(timeout=200)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    return [json.loads(text.splitlines()[-1]) for text in printed]


def check(outcome, kind, *words):
    assert outcome[0] == kind and all(each in outcome[1] for each in words), outcome


@every_way
def test_ctrl_c_ends_the_wait_and_the_late_peer_gets_an_error(ranks, way):
    words = "rank 0 was interrupted in call 2 (HcclAllGather)", "communicator is broken"
    check(ranks[0][f"{way} ctrl-c"], "KeyboardInterrupt", *words)
    for rank in ranks:
        check(rank[f"{way} after ctrl-c"], "CommunicatorFault", *words)


@every_way
def test_a_handler_that_does_not_raise_leaves_the_call_alone(ranks, way):
    for rank in ranks:
        check(rank[f"{way} quiet handler"], "returned")


@every_way
def test_a_refusal_is_heard_though_the_rank_makes_no_further_call(ranks, way):
    check(ranks[0][f"{way} refusal"], "CommunicatorFault", "rank 1 refused", "the batch is empty")


@every_way
def test_a_timeout_names_its_setting(ranks, way):
    check(ranks[0][f"{way} timeout"], "CommunicatorFault", "0.2 s", "the limit is a short timeout")


@every_way
def test_a_dead_peer_is_noticed(ranks, way):
    words = "rank 1 died" if "shared" in way else "the connection between hosts failed"
    check(ranks[0][f"{way} death"], "CommunicatorFault", words)


def test_ctrl_c_ends_the_joining_and_the_late_peer_gets_an_error(ranks):
    check(ranks[0]["joining"], "KeyboardInterrupt", "while the communicator was being made")
    check(ranks[1]["joining"], "CommunicatorFault", "rank 0 stopped waiting for its peers to join")
