"""A call gives the right value or an error that names the cause. One job runs all the checks."""

from pathlib import Path

import pytest
from support.torch_ranks import check_names, run_checks

FIRST, *OTHERS = (
    Path(__file__).with_name(f"{topic}_checks.py")
    for topic in ("tensor", "remembered", "derivative", "order", "failure")
)


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    return run_checks(FIRST, 2, tmp_path_factory.mktemp("ranks"), *OTHERS)


@pytest.mark.multidevice
@pytest.mark.parametrize("name", check_names(FIRST, *OTHERS))
def test_on_two_ranks(failures, name):
    assert not failures[name], "\n".join(failures[name])


@pytest.mark.soak
def test_inductor_keeps_the_order_of_a_backward_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPILE_BACKEND", "inductor")
    failures = run_checks(FIRST.with_name("order_checks.py"), 2, tmp_path)
    assert failures["check_backward_graphs_keep_the_order"] == []
