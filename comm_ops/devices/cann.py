"""Finding and loading CANN's runtime libraries."""

import ctypes
import functools
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from comm_ops.abi.library import CANN_LIBRARIES, REPEATED_INITIALIZE, Acl
from comm_ops.declaration.cann_versions import CannVersion, installed_version, require_supported
from comm_ops.devices.debugger_gate import under_debugger
from comm_ops.errors import DeviceError, UsageError

DEVICE_FILES = Path("/dev")
_USUAL_HOMES = ("/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest")
_PROBE_SECONDS = 120
# A kernel built with -O0 can outgrow an AI Core's usual 32 KB of stack. All chips allow this.
_FOR_DEBUG_BUILDS = {"StackSize": {"aicore_stack_size": 128 * 1024}}
_configuration: dict[str, dict[str, int]] = {}
REMEDY = (
    "Install the CANN toolkit and source its set_env.sh, or pass --device sim or --device cpu. "
    "`comm-ops doctor` checks the set-up"
)


@dataclass(frozen=True)
class Cards:
    count: int
    model: str
    """Such as Ascend910B3."""


def driver_present() -> bool:
    return any(DEVICE_FILES.glob("davinci*"))


def library_folder() -> Path:
    named = os.environ.get("ASCEND_HOME_PATH") or os.environ.get("ASCEND_TOOLKIT_HOME")
    folders = [Path(home) / "lib64" for home in ([named] if named else _USUAL_HOMES)]
    for folder in folders:
        if (folder / CANN_LIBRARIES[0]).exists():
            return folder
    places = " or ".join(map(str, folders))
    unset = "" if named else ", and ASCEND_HOME_PATH is not set"
    raise UsageError(f"CANN was not found: no {CANN_LIBRARIES[0]} in {places}{unset}. {REMEDY}")


def version() -> CannVersion | None:
    """That of the runtime libraries. None if the install does not record it."""
    return installed_version(library_folder().parent)


@functools.cache
def load_cann() -> Acl:
    folder = library_folder()
    require_supported(folder.parent)
    try:
        # Global, because vendor packages leave some of CANN's symbols for the loader to find.
        acl = Acl([ctypes.CDLL(str(folder / name), ctypes.RTLD_GLOBAL) for name in CANN_LIBRARIES])
    except OSError as error:
        raise UsageError(f"CANN in {folder} did not load: {error}. {REMEDY}") from None
    if under_debugger():
        expect_debug_builds()
    if _configuration:
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            print(json.dumps(_configuration), file=file, flush=True)
            initialise(acl, file.name)
    else:
        initialise(acl)
    return acl


def expect_debug_builds() -> None:
    """Call it before CANN is loaded."""
    _configuration.update(_FOR_DEBUG_BUILDS)


def initialise(acl: Acl, configuration: str | None = None) -> None:
    code = acl.aclInit(os.fsencode(configuration) if configuration else None)
    # torch_npu may have been first.
    if code not in (0, REPEATED_INITIALIZE):
        raise UsageError(f"{DeviceError('aclInit', code, acl.recent_error())}. {REMEDY}")


@functools.cache
def probe_cards() -> Cards:
    """Ask CANN in another process: it reads the vendor's variables once, when it is loaded."""
    require_supported(library_folder().parent)
    package_parent = str(Path(__file__).resolve().parents[2])
    program = f"import sys; sys.path.append(sys.argv[1]); import {__name__} as c; c.print_cards()"
    command = [sys.executable, "-c", program, package_parent]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_PROBE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise UsageError(f"CANN did not answer in {_PROBE_SECONDS} s. {REMEDY}") from None
    # CANN may log to the standard output too.
    answers = [line for line in done.stdout.splitlines() if line.startswith(b'{"cards"')]
    if not answers:
        output = done.stderr.decode(errors="replace").strip()[-500:]
        raise UsageError(f"CANN failed with status {done.returncode}: {output}. {REMEDY}")
    answer = json.loads(answers[-1])["cards"]
    if isinstance(answer, str):
        raise UsageError(answer)
    return Cards(*answer)


def print_cards() -> None:
    answer: str | tuple[int, str]
    try:
        acl = load_cann()
        count = ctypes.c_uint32()
        acl.call("aclrtGetDeviceCount", ctypes.byref(count))
        answer = (count.value, (acl.aclrtGetSocName() or b"").decode())
        if count.value == 0:
            answer = f"CANN sees no card; check ASCEND_RT_VISIBLE_DEVICES. {REMEDY}"
    except UsageError as error:
        answer = str(error)
    except DeviceError as error:
        answer = f"{error}. {REMEDY}"
    print("\n" + json.dumps({"cards": answer}), flush=True)


def log_folder() -> str:
    work = os.environ.get("ASCEND_WORK_PATH")
    return os.environ.get("ASCEND_PROCESS_LOG_PATH") or (f"{work}/log" if work else "~/ascend/log")
