import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "split_distilgpt2.py"


@pytest.mark.multidevice
@pytest.mark.needs("transformers")
def test_the_split_model_gives_the_logits_and_tokens_of_the_whole():
    import huggingface_hub as hub

    try:
        for name in ("config.json", "model.safetensors"):
            hub.hf_hub_download("distilbert/distilgpt2", name)
    except OSError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"the model cannot be downloaded: {error}")
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", "2", EXAMPLE]
    done = subprocess.run([*command, "--tokens", "8"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    row = re.search(r"^split, comm_ops +[\d.]+ +yes +(\S+)$", done.stdout, re.MULTILINE)
    assert row and float(row[1]) <= 1e-3
