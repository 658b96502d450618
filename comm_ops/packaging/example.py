"""Compiles and runs an operator's C++ example against an installed package."""

import signal
import subprocess
import sys
from pathlib import Path

from comm_ops.build.cann_toolkit import require_toolkit
from comm_ops.build.toolchain import NATIVE_DIR, Target, build
from comm_ops.declaration import Operator
from comm_ops.errors import EXIT_CRASH, UsageError
from comm_ops.packaging import installed
from comm_ops.packaging.installed import InstalledPackage
from comm_ops.packaging.provider import Provider
from comm_ops.packaging.providers import builtin_provider, package_provider
from comm_ops.packaging.vendor_folder import RUNTIME_FOLDER, RUNTIME_LINK_NAMES

EXAMPLE_HEADERS = NATIVE_DIR / "example"


def run_example(operator: Operator, vendor: str | None, soc: str | None, debug: bool) -> int:
    """Against `vendor`'s custom package, or with None the full one. Returns the exit status."""
    named = operator.source_dir / "examples" / f"test_aclnn_{operator.name}.cpp"
    # An adopted operator's example has the name that its own project gave it.
    source = named if named.is_file() else min(named.parent.glob("test_aclnn_*.cpp"), default=None)
    if source is None:
        raise UsageError(f"{operator.name} has no example: there is no {named}")
    provider = _installed_provider(operator, vendor)
    if soc and provider.device != "cpu":
        provider.require_soc(soc)
    print(f"Running {source.name} on {provider.device}, against {provider.description}", flush=True)
    for note in provider.notes:
        print(note, file=sys.stderr, flush=True)
    program = _compile(source, provider, debug)
    print(f"Example program: {program}", file=sys.stderr, flush=True)
    status = subprocess.run([program]).returncode
    if status < 0:
        print(f"{source.name} died: {signal.strsignal(-status)}", file=sys.stderr)
        return EXIT_CRASH
    return status


def _installed_provider(operator: Operator, vendor: str | None) -> Provider:
    name = installed.package_name(vendor) if vendor else installed.FULL_PACKAGE_NAME
    roots = [*installed.opp_roots(), installed.user_opp_root()]
    places = [p for p in installed.active_packages() if p.is_from(vendor or name)]
    places += [InstalledPackage(root / "vendors" / name, "in a default place") for root in roots]
    for package in places:
        if package.folder.is_dir() and package.offers(operator):
            return package_provider(operator, package.device or "npu", package)
    if not vendor and (builtin := builtin_provider(operator)):
        return builtin
    looked = {
        p.folder: f"it has no {operator.name}" if p.folder.is_dir() else "not there" for p in places
    }
    flags = f" --ops={operator.name} --vendor_name={vendor}" if vendor else ""
    raise UsageError(
        f"no installed {'custom' if vendor else 'full'} package has {operator.name}. Looked on "
        f"{installed.CUSTOM_PATH} and in:\n"
        + "".join(f"  {folder}: {why}\n" for folder, why in looked.items())
        + f"Build one with --pkg{flags}, run its .run file and source the line that it prints."
        + ("" if vendor else " For a custom package, say `eager cust`.")
    )


def _compile(source: Path, provider: Provider, debug: bool) -> Path:
    lib = provider.library.parent
    if provider.device == "npu":
        runtime = require_toolkit().home
    else:
        runtime = lib.parent.parent / RUNTIME_FOLDER
    link_flags = [f"-L{lib}", f"-L{runtime / 'lib64'}", f"-l:{provider.library.name}"]
    # CANN declares the communicator functions weak, so a linker would find libhccl unneeded.
    link_flags += ["-Wl,--no-as-needed", *(f"-l{name}" for name in RUNTIME_LINK_NAMES)]
    if (runtime / "lib64/libhcomm.so").exists():
        link_flags.append("-lhcomm")  # it defines them
    for folder in (lib, runtime / "lib64"):
        link_flags += ["-Xlinker", "-rpath", "-Xlinker", str(folder)]  # -Wl, would split at commas
    headers = provider.header.parent
    includes = [headers, headers.parent, runtime / "include", runtime / "include/aclnn"]
    return build(
        Target(
            source.stem,
            [source],
            [*includes, EXAMPLE_HEADERS],
            link_flags=link_flags,
            debug=debug,
            warnings=provider.operator.bundled and provider.device != "npu",
        )
    )
