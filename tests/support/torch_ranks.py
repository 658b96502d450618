"""Runs a file's `check_*` functions in one torchrun job, so that each can be a test of its own."""

import json
import re
import runpy
import subprocess
import sys
import traceback
from pathlib import Path


def check_names(*programs):
    text = "".join(Path(program).read_text() for program in programs)
    return re.findall(r"^def (check_\w+)", text, re.MULTILINE)


def run_checks(program, ranks, folder, *more_programs):
    """By check, the tracebacks of the ranks where it failed or never ran."""
    programs = [str(each) for each in (program, *more_programs)]
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc_per_node"]
    command += [str(ranks), "--local-addr", "127.0.0.1", __file__, str(folder), *programs]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    paths = [folder / f"{rank}.json" for rank in range(ranks)]
    results = [json.loads(path.read_text()) if path.exists() else {} for path in paths]
    never_ran = f"it never ran:\n{done.stderr[-3000:]}"
    failures = {
        name: [text for result in results if (text := result.get(name, never_ran))]
        for name in check_names(*programs)
    }
    assert done.returncode == 0 or any(failures.values()), done.stderr[-3000:]
    return failures


def _run_on_this_rank(folder, *programs):
    import torch.distributed as dist

    sys.path.append(str(Path(__file__).parents[1]))  # For checks that import from `support`.
    checks = {name: value for each in programs for name, value in runpy.run_path(each).items()}
    dist.init_process_group("gloo")
    results = {}
    for name in check_names(*programs):
        try:
            checks[name]()
            results[name] = ""
        except BaseException:
            results[name] = f"rank {dist.get_rank()}: {traceback.format_exc()}"
        Path(folder, f"{dist.get_rank()}.json").write_text(json.dumps(results))
        dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    _run_on_this_rank(*sys.argv[1:])
