import os
from pathlib import Path

import pytest
from support.torch_ranks import check_names, run_checks

from comm_ops.devices.pass_threads import cpu_quota

PROGRAM = Path(__file__).with_name("thread_checks.py")


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    if len(os.sched_getaffinity(0)) < 2 or cpu_quota() == 1:
        pytest.skip("needs two cores")
    return run_checks(PROGRAM, 1, tmp_path_factory.mktemp("rank"))


@pytest.mark.parametrize("name", check_names(PROGRAM))
def test_on_one_rank(failures, name):
    assert not failures[name], "\n".join(failures[name])
