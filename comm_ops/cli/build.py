"""`comm-ops build`, which is also all that build.sh runs. It needs only the standard library."""

import argparse
import logging
import os
import re
import sys
from pathlib import Path
from typing import NoReturn

from comm_ops import __version__
from comm_ops.build.cache import scratch_folder
from comm_ops.build.cache_place import writing_cache
from comm_ops.build.cache_space import clean
from comm_ops.build.cann_project import build_with_cann
from comm_ops.build.cann_toolkit import require_toolkit
from comm_ops.build.operators import build_operator
from comm_ops.build.settings import DEFAULT_VENDOR, BuildSettings, checked_vendor, for_mssanitizer
from comm_ops.cli import run
from comm_ops.cli.main import Parser
from comm_ops.declaration import Operator, find_operator
from comm_ops.declaration.catalog import PACKAGE, bundled_root
from comm_ops.declaration.socs import DEFAULT_SOC, canonical_soc
from comm_ops.errors import EXIT_PASS, UsageError
from comm_ops.files import require_writable, write_atomically
from comm_ops.options import checked, positive_int
from comm_ops.packaging.environment import FULL_TESTS, activated, prepare_environment
from comm_ops.packaging.example import run_example
from comm_ops.packaging.installed import package_name
from comm_ops.packaging.providers import has_bundled_namesake, remember_local_build
from comm_ops.packaging.run_file import run_file_name, write_run_file
from comm_ops.packaging.selection import choose_device, choose_operators, unsupported_on_card
from comm_ops.packaging.vendor_folder import make_vendor_folder
from comm_ops.packaging.wheel import build_wheel

CHECKOUT = PACKAGE.parent if bundled_root() == PACKAGE.parent else None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("actions (default: build for runs to use)")
    action = add.add_mutually_exclusive_group().add_argument
    action("--pkg", action="store_true", help="also make a .run file in build_out/")
    action(
        "--run_example",
        "--run-example",
        metavar="OP",
        help="OP eager [cust]: run OP's C++ example against the installed full or custom package",
    )
    action("--wheel", action="store_true", help="make a wheel in dist/, as --soc alone does")
    action("--verify", metavar="OP", help="set up, build and run OP on 2 ranks; takes run options")
    action("--test", action="store_true", help="set up and run the tests; takes pytest's options")
    action("--setup", action="store_true", help="only set up, as for --test")
    action("--make_clean", action="store_true", help="remove build_out/, dist/ and the build cache")

    option = parser.add_argument_group("what to build").add_argument
    option("--ops", type=checked(_names), metavar="A,B", help="these operators (default: all)")
    option("--experimental", action="store_true", help="accepted: experimental/ is always included")
    option(
        "--soc",
        type=checked(canonical_soc),
        help="ascend910b (default), ascend910_93, ascend950 or cpu",
    )
    option(
        "--device",
        choices=("auto", "npu", "sim", "cpu"),
        help="auto (default): npu if there is a CANN toolkit, else sim",
    )
    option(
        "--vendor_name",
        "--vendor-name",
        type=checked(checked_vendor),
        metavar="NAME",
        help=f"the custom package's vendor (default: {DEFAULT_VENDOR})",
    )
    option("--project", metavar="DIR", help="a root holding experimental/ (default: this folder)")
    option("-j", dest="jobs", type=positive_int, metavar="N", help="compile N files at once")
    option("--debug", action="store_true", help="build with -g -O0")
    option("-v", "--verbose", action="store_true", help="name each file that is compiled")
    option("--wheels", metavar="DIR", help="set up offline, from this folder of wheels")


def parse_arguments(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Other words go to `rest`: options for the run or for pytest, or the example's mode."""
    if "--test" in words:
        # pytest has -v, --debug and others of its own, so only --wheels is ours after --test.
        start = words.index("--test") + 1
        wheels = Parser(prog=parser.prog, add_help=False, allow_abbrev=False)
        wheels.add_argument("--wheels")
        arguments, rest = wheels.parse_known_args(words[start:], parser.parse_args(words[:start]))
    else:
        arguments, rest = parser.parse_known_args(words)
    takes_words = arguments.run_example and not any(word.startswith("-") for word in rest)
    if rest and not (arguments.test or arguments.verify or takes_words):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if arguments.device == "auto":
        arguments.device = None
    if arguments.soc and len(words) == (2 if words[0] == "--soc" else 1):
        arguments.wheel = True
    arguments.rest = rest
    return arguments


def main(arguments: argparse.Namespace) -> int:
    if arguments.verbose:
        logging.basicConfig(level=logging.INFO, format="%(message)s")
    project = _project(arguments.project)
    if arguments.verify:
        _verify(arguments, project)
    if arguments.test:
        folder = project or CHECKOUT or Path.cwd()
        os.environ[FULL_TESTS] = "1"
        _hand_over(_python(arguments, for_tests=True), ["pytest", *arguments.rest], folder)
    if arguments.run_example:
        return _run_example(arguments, project)
    if arguments.setup:
        print(f"Ready: {_python(arguments, for_tests=True)}")
    elif arguments.wheel:
        _wheel(arguments)
    elif arguments.make_clean:
        root = project or CHECKOUT or Path.cwd()
        for path in [*root.glob("build_out/cann-*.run"), *root.glob("dist/comm_ops-*")]:
            if not path.is_dir():  # an unpacked sdist may hold edits
                path.unlink()
        clean()
    else:
        _build(arguments, project)
    return EXIT_PASS


def _build(arguments: argparse.Namespace, project: Path | None) -> None:
    device = choose_device(arguments.soc, arguments.device)
    # A plain build prepares what `--device auto` will run, which for some operators is cpu.
    specific = arguments.pkg or arguments.soc or arguments.device
    chosen = choose_operators(arguments.ops, project, [device] if specific else [device, "cpu"])
    out = (project or CHECKOUT or Path.cwd()) / "build_out"
    if arguments.pkg:
        require_writable(out / "package.run", "--pkg")
    soc, vendor = arguments.soc or DEFAULT_SOC, arguments.vendor_name or DEFAULT_VENDOR
    if "sim" in chosen and not arguments.device:
        print(f"No CANN toolkit found: building {soc} for the simulator.", flush=True)
    if "npu" in chosen and not arguments.ops:
        chosen["npu"] = _those_that_run_on(soc, chosen["npu"])
    for kind, operators in chosen.items():
        settings = BuildSettings(
            kind, soc, vendor, arguments.debug, arguments.jobs, sanitizer=for_mssanitizer(kind)
        )
        if not (arguments.pkg and kind == "npu"):
            _build_locally(operators, settings)
        if arguments.pkg:
            _pack(operators, settings, out, full=not (arguments.ops or arguments.vendor_name))


def _those_that_run_on(soc: str, operators: list[Operator]) -> list[Operator]:
    """One kernel that CANN's compiler refuses for this chip would fail the whole package."""
    reasons = {each.name: unsupported_on_card(each, soc) for each in operators}
    for name, reason in reasons.items():
        if reason:
            print(f"Leaving out {name}: {reason}.", flush=True)
    if all(reasons.values()):
        raise UsageError(f"none of these operators runs on {soc}; name one with --ops to build it")
    return [each for each in operators if not reasons[each.name]]


def _build_locally(operators: list[Operator], settings: BuildSettings) -> None:
    for operator in operators:
        if settings.device == "npu":
            build_with_cann([operator], settings, require_toolkit(), package_name(settings.vendor))
        else:
            build_operator(operator, settings)
        if settings.vendor != DEFAULT_VENDOR:
            remember_local_build(operator, settings.vendor)
        print(f"Built {operator.name} for {settings.device}.", flush=True)


def _pack(operators: list[Operator], settings: BuildSettings, out: Path, *, full: bool) -> None:
    with scratch_folder() as scratch:
        with writing_cache(only_if_full=True):
            folder, record = make_vendor_folder(
                scratch, operators, settings, full=full, version=__version__
            )
        path = out / run_file_name(record)
        try:
            write_run_file(path, folder, record)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from error
    if out.parent != CHECKOUT and not (out / ".gitignore").exists():
        write_atomically(out / ".gitignore", "*\n")
    print(f'Self-extractable archive "{path.name}" successfully created.')
    print(f"It is in {_shown(out)}/. Run it to install.")
    for name in (each.name for each in operators if has_bundled_namesake(each)):
        print(f"Once installed, its {name} hides the bundled operator of that name.")


def _run_example(arguments: argparse.Namespace, project: Path | None) -> int:
    operator = find_operator(arguments.run_example, project)
    if arguments.rest[:1] == ["graph"]:
        raise UsageError(f"{operator.name} has no graph example: only mode eager is supported")
    if arguments.rest not in (["eager"], ["eager", "cust"]):
        raise UsageError("say --run_example OP eager, and then cust for a custom package")
    custom = "cust" in arguments.rest
    if arguments.vendor_name and not custom:
        raise UsageError("--vendor_name names a custom package: say --run_example OP eager cust")
    vendor = (arguments.vendor_name or DEFAULT_VENDOR) if custom else None
    return run_example(operator, vendor, arguments.soc, arguments.debug)


def _wheel(arguments: argparse.Namespace) -> None:
    if CHECKOUT is None:
        raise UsageError(
            "the wheel is built from a checkout of comm-ops. To build operators, add "
            "--experimental, --ops or --pkg."
        )
    if arguments.ops or arguments.vendor_name or arguments.project or arguments.debug:
        raise UsageError("a wheel holds all of comm-ops: --wheel takes no choice of what to build")
    wheel = build_wheel(CHECKOUT, CHECKOUT / "dist", _pip_options(arguments))
    print(f"Build wheel success: {_shown(wheel)}")


def _verify(arguments: argparse.Namespace, project: Path | None) -> NoReturn:
    shared = {"soc": arguments.soc, "vendor_name": arguments.vendor_name, "project": project}
    shared["device"] = "cpu" if arguments.soc == "cpu" else arguments.device
    words = [arguments.verify, *(f"--{name}={value}" for name, value in shared.items() if value)]
    words += [f"--{name}" for name in ("debug", "verbose") if getattr(arguments, name)]
    # A typing mistake should not cost a set-up.
    operator = find_operator(arguments.verify, project)
    run_parser = Parser(prog="comm-ops run", allow_abbrev=False)
    run.add_arguments(run_parser)
    run_parser.parse_args([*words, *arguments.rest])
    if arguments.vendor_name:
        remember_local_build(operator, arguments.vendor_name)
    python = _python(arguments, for_tests=False)
    _hand_over(python, ["comm_ops", "run", *words, "--nproc=2", *arguments.rest], Path.cwd())


def _python(arguments: argparse.Namespace, *, for_tests: bool) -> Path:
    if CHECKOUT is None:
        return Path(sys.executable)
    return prepare_environment(CHECKOUT, for_tests=for_tests, pip_options=_pip_options(arguments))


def _hand_over(python: Path, module_and_words: list[str], folder: Path) -> NoReturn:
    sys.stdout.flush()
    os.chdir(folder)
    os.execve(python, [str(python), "-m", *module_and_words], activated(python))


def _pip_options(arguments: argparse.Namespace) -> list[str]:
    if arguments.wheels is None:
        return []
    if not Path(arguments.wheels).is_dir():
        raise UsageError(f"--wheels {arguments.wheels}: there is no such folder")
    return ["--no-index", f"--find-links={Path(arguments.wheels).resolve().as_uri()}"]


def _project(given: str | None) -> Path | None:
    here = Path.cwd()
    if given is None and here != bundled_root() and any(here.glob("experimental/**/op.py")):
        return here
    return None if given is None else Path(given).resolve()


def _names(text: str) -> list[str]:
    names = [name for name in re.split(r"[,;\s]+", text) if name]
    if not names:
        raise UsageError("name at least one operator")
    return names


def _shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
