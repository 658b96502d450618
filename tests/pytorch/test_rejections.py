"""Bad routing, counts and sizes on one rank. One job runs all the checks."""

from pathlib import Path

import pytest
from support.torch_ranks import check_names, run_checks

PROGRAM = Path(__file__).with_name("rejection_checks.py")


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    return run_checks(PROGRAM, 3, tmp_path_factory.mktemp("ranks"))


@pytest.mark.multidevice
@pytest.mark.parametrize("name", check_names(PROGRAM))
def test_on_two_and_three_ranks(failures, name):
    assert not failures[name], "\n".join(failures[name])
