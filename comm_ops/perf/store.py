"""The built model in the work directory: its weights, and a manifest that says what they are."""

import dataclasses
import hashlib
import json

from comm_ops.errors import UsageError
from comm_ops.files import write_atomically
from comm_ops.perf.specification import PerfRun

FORMAT = 1
MANIFEST_NAME = "perf_model.json"
WEIGHTS_NAME = "perf_model.pt"


def save_build(run: PerfRun, weights: bytes) -> None:
    manifest = _expected(run) | {"sha256": hashlib.sha256(weights).hexdigest()}
    try:
        write_atomically(run.work_dir / WEIGHTS_NAME, weights)
        write_atomically(run.work_dir / MANIFEST_NAME, json.dumps(manifest, indent=2) + "\n")
    except OSError as error:
        raise UsageError(f"cannot write the model in {run.work_dir}: {error.strerror}") from None


def load_build(run: PerfRun) -> bytes:
    """The weights, if they were built for this run and are whole."""

    def refusal(problem: str) -> UsageError:
        return UsageError(f"--skip-build: {problem}. Run once without --skip-build")

    try:
        manifest = json.loads((run.work_dir / MANIFEST_NAME).read_bytes())
        weights = (run.work_dir / WEIGHTS_NAME).read_bytes()
    except OSError as error:
        where = f"{error.filename}: {error.strerror}"
        raise refusal(f"there is no built model in {run.work_dir} ({where})") from None
    except (ValueError, RecursionError):
        manifest = None
    if not isinstance(manifest, dict):
        raise refusal(f"{run.work_dir / MANIFEST_NAME} is damaged")
    for key, wanted in _expected(run).items():
        if manifest.get(key) != wanted:
            found = f"{key.replace('_', ' ')} {manifest.get(key)}"
            raise refusal(f"the model in {run.work_dir} was built with {found}, not {wanted}")
    if manifest.get("sha256") != hashlib.sha256(weights).hexdigest():
        raise refusal(f"{run.work_dir / WEIGHTS_NAME} is damaged, or from another build")
    return weights


def _expected(run: PerfRun) -> dict[str, object]:
    return {"format": FORMAT, "compute_mode": run.mode, **dataclasses.asdict(run.shape)}
