"""The compiler options that CANN's build is given, and those that its scripts cannot carry."""

from comm_ops.build.cann_toolkit import Toolkit
from comm_ops.build.settings import BuildSettings
from comm_ops.declaration import Operator
from comm_ops.declaration.cann_versions import NO_ASCEND950
from comm_ops.errors import UsageError

_LOG_HEADER = "pkg_inc/op_common/log/log.h"
_LOG_FOLDERS = ("pkg_inc/op_common", "pkg_inc", "pkg_inc/base")
_LOG_LIBRARIES = ("unified_dlog", "error_manager")
_READ_BY_THE_SCRIPTS = ("--tiling_key", "--kernel-", "--op_")


def host_options(toolkit: Toolkit, soc: str) -> list[str]:
    options = [] if soc == "ascend950" else [f"-D{NO_ASCEND950}"]
    if _can_log(toolkit):
        # Searched last, so that they hide none of the public headers.
        options += [f"-idirafter{toolkit.home / folder}" for folder in _LOG_FOLDERS]
    return options


def host_link_options(toolkit: Toolkit) -> list[str]:
    """The libraries behind OP_LOGE, which CANN does not link. Its headers declare them weak."""
    libraries = ",".join(f"-l{name}" for name in _LOG_LIBRARIES)
    return [f"-Wl,--push-state,--no-as-needed,{libraries},--pop-state"] * _can_log(toolkit)


def kernel_options(operator: Operator, settings: BuildSettings) -> list[str]:
    for option in operator.kernel_options:
        if reason := why_misread(option):
            raise UsageError(
                f"{operator.name}: CANN's build cannot take the kernel option {option!r}: "
                f"{reason}. Use another name, or define it in a header"
            )
    options = [*operator.kernel_options, *(["-g", "-O0"] if settings.debug else [])]
    if settings.sanitizer:
        # Only this spelling both instruments the kernel and links the sanitizer's stubs.
        options.append("-sanitizer")
        # Its reports need lines, and with -O0 its manual asks for inlining.
        options += [] if "-g" in options else ["-g"]
        options += ["--cce-ignore-always-inline=false"] if "-O0" in options else []
    return options


def why_misread(option: str) -> str | None:
    if "oom" in option and option != "--oom":
        return 'it takes whatever contains "oom" for --oom'
    if "," in option and not option.startswith(_READ_BY_THE_SCRIPTS):
        return "it splits options at commas"
    return None


def _can_log(toolkit: Toolkit) -> bool:
    needed = [_LOG_HEADER, *(f"lib64/lib{name}.so" for name in _LOG_LIBRARIES)]
    return all((toolkit.home / name).is_file() for name in needed)
