import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.torch_ranks import check_names, run_checks

CHECKS = Path(__file__).with_name("split_distilgpt2_checks.py")
EXAMPLE = Path(__file__).parents[2] / "examples" / "split_distilgpt2.py"

pytestmark = [pytest.mark.multidevice, pytest.mark.needs("transformers")]


@pytest.fixture(scope="module")
def downloaded():
    import huggingface_hub as hub

    try:
        for name in ("config.json", "model.safetensors"):
            hub.hf_hub_download("distilbert/distilgpt2", name)
    except OSError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"the model cannot be downloaded: {error}")


@pytest.fixture(scope="module")
def failures(downloaded, tmp_path_factory):
    return run_checks(CHECKS, 2, tmp_path_factory.mktemp("ranks"))


@pytest.mark.parametrize("name", check_names(CHECKS))
def test_on_two_ranks(failures, name):
    assert not failures[name], "\n".join(failures[name])


@pytest.mark.soak
def test_ten_steps_and_all_tokens_are_those_of_the_whole(downloaded):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", "2", EXAMPLE]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^losses:( [\d.]+){10}$", done.stdout, re.MULTILINE)
    assert re.search(r"^split, comm_ops +[\d.]+ +yes .* yes$", done.stdout, re.MULTILINE)
