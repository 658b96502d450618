"""Checks of torch and torch_npu."""

import importlib.util

from comm_ops.control.torch_groups import AUTOLOAD_VARIABLE
from comm_ops.doctor.finding import Finding
from comm_ops.doctor.programs import ask_python

_TORCH = "import torch, torch.distributed as d; print(torch.__version__, d.is_gloo_available())"
_TORCH_NPU = "import torch, torch_npu; print(torch_npu.__version__)"
_OLDEST = (2, 6)
_TORCH_REMEDY = "pip install 'torch>=2.6' (with torch_npu, the version that it asks for)"


def check_torch() -> list[Finding]:
    return [_torch(), _torch_npu()]


def _torch() -> Finding:
    if importlib.util.find_spec("torch") is None:
        text = "not installed; only --launcher mpi with --impl aclnn works without it"
        return Finding("torch", "absent", text, _TORCH_REMEDY)
    answer = ask_python(_TORCH, **{AUTOLOAD_VARIABLE: "0"})
    if not answer.ok:
        text = f"`import torch` fails: {answer.complaint}"
        return Finding("torch", "PROBLEM", text, _TORCH_REMEDY)
    version, has_gloo = answer.last_line.split()
    if tuple(map(int, version.split(".")[:2])) < _OLDEST:
        return Finding("torch", "PROBLEM", f"{version} is too old", _TORCH_REMEDY)
    if has_gloo != "True":
        return Finding("torch", "PROBLEM", f"{version} was built without gloo", _TORCH_REMEDY)
    return Finding("torch", "ok", f"{version}, with gloo")


def _torch_npu() -> Finding:
    if importlib.util.find_spec("torch_npu") is None:
        text = "not installed; only Python operators on an NPU need it"
        return Finding("torch_npu", "absent", text, "on a host with CANN: pip install torch_npu")
    answer = ask_python(_TORCH_NPU, **{AUTOLOAD_VARIABLE: "0"})
    if answer.ok:
        return Finding("torch_npu", "ok", answer.last_line)
    text = f"it is installed but does not load: {answer.complaint}"
    remedy = "source CANN's set_env.sh; without CANN, pip uninstall torch_npu"
    if not ask_python("import torch").ok:
        text += "\nThis breaks `import torch`, and so torchrun, since torch loads it by itself."
        remedy += f" or export {AUTOLOAD_VARIABLE}=0"
    return Finding("torch_npu", "PROBLEM", text, remedy)
