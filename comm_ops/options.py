"""The settings of one run, and the command-line flags that set them."""

import argparse
import dataclasses
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.declaration.shapes import Shape, parse_shape
from comm_ops.declaration.socs import canonical_soc
from comm_ops.errors import UsageError

LEVELS = ("l0", "l1", "l2", "all")
STANDARDS = ("default", "allclose", "mixed", "mere-mare", "dual")
BUILTIN_IMPLS = ("aclnn", "torch", "unfused")
REPLAYING = "replaying"
"""The key of `RunOptions.extra` that names the bundle being replayed."""
_NOT_FLAG_VALUES = {"op", "case_ids", "debug", "sanitize", "strict", "accept_findings", "verbose"}
_NOT_FLAG_VALUES |= {"large", "wrap_counters", "asan"}
_SEPARATORS = {"shape": "x", "devices": ","}

Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Plain JSON values only, so that a job can hand them to its ranks."""

    op: str
    project: str | None = None
    impl: str = "aclnn"

    device: str = "auto"
    devices: tuple[int, ...] | None = None
    soc: str | None = None
    cores: int | None = None
    vendor_name: str | None = None
    debug: bool = False
    asan: bool = False

    level: str = "l0"
    shape: Shape | None = None
    dtype: str | None = None
    cases: str | None = None
    case_ids: tuple[str, ...] = ()
    seed: int = 0
    repeat: int = 1
    large: bool = False
    wrap_counters: bool = False

    standard: str = "default"
    rtol: float | None = None
    atol: float | None = None

    sanitize: bool = True
    schedules: int = 1
    schedule_seed: int = 0
    strict: bool = False
    accept_findings: bool = False

    timeout: float = 60.0
    """Seconds without progress; 0 waits for ever."""
    report: str | None = None
    junit: str | None = None
    html: str | None = None
    bundle_dir: str = "output/replay"
    verbose: bool = False

    extra: dict[str, Any] = field(default_factory=dict)
    """Settings of a task other than `run`, such as a benchmark's sizes."""

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace, **overrides: Any) -> "RunOptions":
        return cls.from_json({**vars(arguments), **overrides})

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "RunOptions":
        names = {each.name for each in dataclasses.fields(cls)}
        given: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in values.items()
            if name in names and value is not None
        }
        return cls(**given)

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", metavar="OP", help="the operator; `comm-ops list` shows them")
    add_device_arguments(parser)
    _add_case_arguments(parser)
    _add_precision_arguments(parser)
    add_finding_arguments(parser)
    add_report_arguments(parser)


def read_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Run options from elsewhere, checked and normalised by the command line's own parser."""
    parser = argparse.ArgumentParser(exit_on_error=False)
    add_run_arguments(parser)
    given = {name: value for name, value in values.items() if value is not None}
    kept = {name: given.pop(name) for name in given.keys() & _NOT_FLAG_VALUES}
    flags = []
    for name, value in given.items():
        if name in _SEPARATORS and isinstance(value, list | tuple):
            value = _SEPARATORS[name].join(map(str, value))
        flags.append(f"--{name.replace('_', '-')}={value}")
    if any("\0" in flag for flag in flags):
        raise UsageError("a setting holds a NUL character")
    try:
        parsed = parser.parse_args([*flags, "op"])
    except argparse.ArgumentError as problem:
        raise UsageError(str(problem)) from None
    return {**kept, **{name: getattr(parsed, name) for name in given}}


def add_device_arguments(parser: argparse.ArgumentParser) -> None:
    """Flags left out are None here; RunOptions holds the defaults."""
    add = parser.add_argument_group("what runs, and where").add_argument
    add(
        "--device",
        choices=("auto", "npu", "sim", "cpu"),
        help="auto (default): an NPU, else sim for an operator with Ascend C source, else cpu",
    )
    add("--devices", type=checked(_cards), metavar="4,5", help="the cards of the local ranks")
    add("--soc", type=checked(canonical_soc), help="ascend910b (default), ascend910_93, ascend950")
    add("--cores", type=positive_int, help="vector cores on sim: only this model of the SoC")
    add("--vendor_name", "--vendor-name", metavar="NAME", help="use this vendor's package")
    add(
        "--project",
        type=nonempty_path,
        metavar="DIR",
        help="another root holding experimental/ and golden/",
    )
    add(
        "--impl",
        type=checked(_impl),
        metavar="aclnn|torch|unfused|FILE.py[:FUNC]",
        help="what is checked (default: aclnn)",
    )
    add("--debug", action="store_true", help="build the operator with -g -O0")
    add(
        "--asan",
        action="store_true",
        default=None,  # A replay keeps its bundle's value unless the flag is given.
        help="on cpu, run the kernel under AddressSanitizer",
    )
    add("--no-sanitize", dest="sanitize", action="store_false", help="no sanitizer on sim")
    add("--schedules", type=positive_int, metavar="N", help="try N core schedules on sim")
    add("--schedule-seed", type=whole_number, metavar="N", help="the first schedule (default: 0)")
    add(
        "--timeout",
        type=non_negative,
        metavar="SECONDS",
        help="how long a call may make no progress (default: 60; 0 waits for ever)",
    )


def add_finding_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("findings").add_argument
    add(
        "--accept-findings",
        action="store_true",
        help="add the sanitizer's errors to accepted-findings.toml, for you to give each a reason",
    )
    add(
        "--strict",
        action="store_true",
        default=None,  # A replay keeps its bundle's value unless the flag is given.
        help="also fail on accepted findings, warnings and stale packages",
    )


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reports").add_argument
    add("--report", type=nonempty_path, metavar="F.json", help="write the JSON report")
    add("--junit", type=nonempty_path, metavar="F.xml", help="write a JUnit report")
    add("--html", type=nonempty_path, metavar="F.html", help="write an offline HTML report")
    add(
        "--bundle-dir",
        type=nonempty_path,
        metavar="DIR",
        help="where replay bundles go (default: output/replay)",
    )
    add("--verbose", action="store_true", help="list every case")


def _add_case_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("cases").add_argument
    add(
        "--level",
        choices=LEVELS,
        type=str.lower,
        help="l0 (default): the gate; l1: the accuracy matrix; l2: calls that must be refused",
    )
    add("--shape", type=checked(parse_shape), help="one case: 240x256, or MxKxN for a matmul")
    add("--dtype", type=checked(canonical_dtype), help="fp16, bf16 or fp32")
    add(
        "--cases",
        type=nonempty_path,
        metavar="F.csv",
        help="a table of cases that replaces the built-in ones",
    )
    add("--case", dest="case_ids", action="append", metavar="ID", help="only this case; repeatable")
    add("--seed", type=whole_number, metavar="N", help="other data for the same cases")
    add("--repeat", type=positive_int, metavar="N", help="run each case N times, with new seeds")
    add(
        "--large",
        action="store_true",
        help="add the cases that take gigabytes: offsets past 2^31 and 2^32, and large limits",
    )
    add(
        "--wrap-counters",
        action="store_true",
        help="on sim, add a case that takes the counters in a kernel's window past 2^31 and 2^32",
    )


def _add_precision_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("precision").add_argument
    add("--standard", choices=STANDARDS, help="default: a bound derived from the declaration")
    add("--rtol", type=non_negative, help="relative tolerance of --standard allclose")
    add("--atol", type=non_negative, help="absolute tolerance of --standard allclose")


def split_impl(impl: str) -> tuple[str, str | None]:
    """The file and function of an `--impl` that is not built in."""
    file, _, function = impl.rpartition(":")
    return (impl, None) if impl.endswith(".py") else (file, function)


def checked(parse: Callable[[str], Value]) -> Callable[[str], Value]:
    """Make a parser that raises UsageError into an argparse type that keeps its message."""

    def convert(text: str) -> Value:
        try:
            return parse(text)
        except UsageError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def whole_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"{text!r} must be a whole number")
    return int(text)


def positive_int(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,17}", text):
        raise argparse.ArgumentTypeError(f"{text!r} must be a whole number, at least 1")
    return int(text)


def non_negative(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} must be a finite number, at least 0")
    return value


def nonempty_path(text: str) -> str:
    """An empty one is usually an unset shell variable, and must not pass for the default."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return text


def _cards(text: str) -> tuple[int, ...]:
    cards = tuple(whole_number(part.strip()) for part in text.split(","))
    if len(set(cards)) < len(cards):
        raise UsageError(f"{text!r} names a card twice")
    return cards


def _impl(text: str) -> str:
    if text not in BUILTIN_IMPLS and not re.fullmatch(r".+\.py(:\w+)?", text, re.DOTALL):
        raise UsageError(f"{text!r} must be {', '.join(BUILTIN_IMPLS)}, FILE.py or FILE.py:FUNC")
    return text
