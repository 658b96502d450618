"""The steps, in the order of docs/devices.md. Each adds one untried part."""

import importlib.util
import os
from pathlib import Path

from comm_ops.build.cann_toolkit import find_toolkit
from comm_ops.devices import cann
from comm_ops.devices.selection import choose_soc
from comm_ops.doctor.first_run.step import (
    COMM_OPS,
    LOG_VARIABLE,
    Setting,
    Step,
    StepFailed,
    StepSkipped,
)
from comm_ops.errors import UsageError
from comm_ops.job.start import DEFAULT_RANKS
from comm_ops.options import RunOptions
from comm_ops.packaging.installed import package_name

_VENDOR = "first_run"
_VENDOR_FLAG = f"--vendor_name={_VENDOR}"
_RUN = (*COMM_OPS, "run")
_REPORT_IT = "if its message gives no remedy, please report it"


def checklist(setting: Setting) -> list[Step]:
    rows = [
        (
            "CANN and the cards",
            _find_cann,
            "source a supported toolkit's set_env.sh; see whether `npu-smi info` lists the cards",
        ),
        ("the host's tools, and an all-gather", _connect, "follow the remedy of each PROBLEM"),
        (
            "a built-in operator",
            _run_built_in,
            "this runs no kernel of ours: check that CANN's ops package for this chip is installed",
        ),
        (
            "its unfused form, over torch_npu",
            _run_unfused,
            "check that torch_npu's version fits torch's and CANN's",
        ),
        ("building abs with CANN's compiler", _build_smallest, _REPORT_IT),
        ("abs on one card", _run_smallest, _REPORT_IT),
        ("packing and installing all_gather_add", _install_fused, _REPORT_IT),
        ("its C++ example", _run_example, _REPORT_IT),
        ("all_gather_add, L0", lambda step: _run_fused(step, "--level=l0"), _REPORT_IT),
        ("all_gather_add, L1", lambda step: _run_fused(step, "--level=l1"), _REPORT_IT),
        (
            "all_gather_add, L2",
            lambda step: _run_fused(step, "--level=l2"),
            "CANN may refuse a bad call with another code than we expect; please report it",
        ),
        ("all_gather_add from PyTorch", _run_from_pytorch, _REPORT_IT),
    ]
    return [Step(number, *row, setting) for number, row in enumerate(rows, 1)]


def _find_cann(step: Step) -> None:
    # The probe inherits this. The user's own value has been recorded, and no step uses it.
    os.environ[LOG_VARIABLE] = str(step.cann_logs)
    try:
        cards, soc = cann.probe_cards(), _soc()
    except UsageError as error:
        raise StepFailed(str(error).removesuffix(f". {cann.REMEDY}")) from None
    # A host with no compiler can still take the steps before the first build.
    if toolkit := find_toolkit():
        toolkit.require_support(soc)
    version = cann.version() or "CANN of no recorded version"
    step.detail = f"{version}, {cards.count} x {cards.model} ({soc})"


def _connect(step: Step) -> None:
    step.execute(*COMM_OPS, "doctor", *step.launch_flags(_ranks(step)))


def _run_built_in(step: Step) -> None:
    step.verify(*_RUN, "all_gather_matmul", ranks=_several_ranks(step))


def _run_unfused(step: Step) -> None:
    _need_torch_npu()
    step.verify(*_RUN, "all_gather_matmul", "--impl=unfused", ranks=_several_ranks(step))


def _build_smallest(step: Step) -> None:
    step.execute(*COMM_OPS, "build", "--device=npu", "--ops=abs", f"--soc={_soc()}")


def _run_smallest(step: Step) -> None:
    step.verify(*_RUN, "abs", ranks=1)


def _install_fused(step: Step) -> None:
    """Into a folder of its own, so the toolkit and the user's packages stay as they are."""
    (step.folder / "experimental").mkdir()
    flags = ["--device=npu", "--ops=all_gather_add", f"--soc={_soc()}", _VENDOR_FLAG]
    step.execute(*COMM_OPS, "build", "--pkg", *flags, "--project=.")
    (package,) = step.folder.glob("build_out/*.run")
    step.execute("sh", package, f"--install-path={_install_path(step)}")


def _run_example(step: Step) -> None:
    _several_ranks(step)
    words = ("build", "--run_example", "all_gather_add", "eager", "cust", _VENDOR_FLAG)
    step.execute(*_activated(step), *COMM_OPS, *words)


def _run_fused(step: Step, flag: str) -> None:
    words = (*_activated(step), *_RUN, "all_gather_add", _VENDOR_FLAG, flag)
    step.verify(*words, ranks=_several_ranks(step))


def _run_from_pytorch(step: Step) -> None:
    _need_torch_npu()
    _run_fused(step, "--impl=torch")


def _activated(step: Step) -> tuple[str | Path, ...]:
    script = _install_path(step) / "vendors" / package_name(_VENDOR) / "bin/set_env.bash"
    return ("bash", "-c", 'source "$0" && exec "$@"', script)


def _install_path(step: Step) -> Path:
    return step.setting.folder / "opp"


def _soc() -> str | None:
    return choose_soc("npu", RunOptions(op=""))


def _ranks(step: Step) -> int:
    return step.setting.nproc or min(cann.probe_cards().count, DEFAULT_RANKS)


def _several_ranks(step: Step) -> int:
    if (ranks := _ranks(step)) == 1:
        raise StepSkipped("it needs two cards")
    return ranks


def _need_torch_npu() -> None:
    if importlib.util.find_spec("torch_npu") is None:
        raise StepSkipped("torch_npu is not installed")
