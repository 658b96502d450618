from pathlib import Path

import pytest
from support.torch_ranks import check_names, run_checks

PROGRAMS = [
    Path(__file__).with_name(f"{name}_checks.py") for name in ("moe", "layer", "matmul", "pass")
]


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    return run_checks(PROGRAMS[0], 3, tmp_path_factory.mktemp("ranks"), *PROGRAMS[1:])


@pytest.mark.multidevice
@pytest.mark.parametrize("name", check_names(*PROGRAMS))
def test_on_three_ranks(failures, name):
    assert not failures[name], "\n".join(failures[name])


@pytest.mark.soak
def test_with_inductor(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPILE_BACKEND", "inductor")
    failures = run_checks(PROGRAMS[0], 3, tmp_path, *PROGRAMS[1:])
    assert {name: texts for name, texts in failures.items() if texts} == {}
