import subprocess
import sys
from pathlib import Path

import pytest
from support.torch_ranks import check_names, run_checks

CHECKS = Path(__file__).with_name("api_checks.py")


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    return run_checks(CHECKS, 3, tmp_path_factory.mktemp("ranks"))


@pytest.mark.multidevice
@pytest.mark.parametrize("name", check_names(CHECKS))
def test_on_three_ranks(failures, name):
    assert not failures[name], "\n".join(failures[name])


@pytest.mark.soak
def test_inductor_compiles_the_operators(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPILE_BACKEND", "inductor")
    assert run_checks(CHECKS, 3, tmp_path)["check_a_whole_graph_compiles"] == []


def test_torch_ops_appear_when_torch_is_imported_later():
    program = (
        "import sys, comm_ops; assert 'torch' not in sys.modules; import torch; "
        "print(torch.ops.comm_ops.all_gather_add.default._schema)"
    )
    schema = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert schema.startswith('comm_ops::all_gather_add(Tensor a, Tensor b, str group_name="") ->')
