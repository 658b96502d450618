import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.torch_ranks import check_names, run_checks

CHECKS = Path(__file__).with_name("split_moe_checks.py")
EXAMPLE = Path(__file__).parents[2] / "examples" / "split_moe.py"

pytestmark = [pytest.mark.multidevice, pytest.mark.needs("transformers")]


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    return run_checks(CHECKS, 2, tmp_path_factory.mktemp("ranks"))


@pytest.mark.parametrize("name", check_names(CHECKS))
def test_on_two_ranks(failures, name):
    assert not failures[name], "\n".join(failures[name])


@pytest.mark.soak
def test_the_pretrained_model_is_split():
    import huggingface_hub as hub

    try:
        for name in ("config.json", "model.safetensors"):
            hub.hf_hub_download("ibm-granite/granite-3.1-1b-a400m-instruct", name)
    except OSError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"the model cannot be downloaded: {error}")
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", "2", EXAMPLE]
    done = subprocess.run([*command, "--tokens", "8"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "The capital of France is Paris" in done.stdout
    assert re.search(r"^split, comm_ops, same routing +[\d.]+ +yes ", done.stdout, re.MULTILINE)
