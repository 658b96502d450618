import sys
from pathlib import Path

import pytest
from support.packages import succeed
from support.torch_ranks import check_names, run_checks

PROGRAMS = [Path(__file__).with_name(f"{name}_checks.py") for name in ("linear", "style")]


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    return run_checks(PROGRAMS[0], 2, tmp_path_factory.mktemp("ranks"), *PROGRAMS[1:])


@pytest.mark.multidevice
@pytest.mark.parametrize("name", check_names(*PROGRAMS))
def test_on_two_ranks(failures, name):
    assert not failures[name], "\n".join(failures[name])


@pytest.mark.soak
@pytest.mark.parametrize(("ranks", "backend"), [(2, "inductor"), (3, "eager"), (4, "aot_eager")])
def test_on_more_ranks_and_backends(tmp_path, monkeypatch, ranks, backend):
    monkeypatch.setenv("COMPILE_BACKEND", backend)
    failures = run_checks(PROGRAMS[0], ranks, tmp_path, *PROGRAMS[1:])
    assert {name: texts for name, texts in failures.items() if texts} == {}


def test_the_moe_layer_does_not_wait_for_dtensor_or_the_compiler():
    slow = "{'torch.distributed.tensor', 'torch._dynamo'}"
    program = f"import sys, comm_ops.nn; print({slow} & set(sys.modules))"
    assert succeed([sys.executable, "-c", program], None).strip() == "set()"
