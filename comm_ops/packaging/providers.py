"""Chooses which binary provides an operator, in the vendor's order."""

import os
import platform
from dataclasses import replace
from pathlib import Path

from comm_ops.build.cache import cache_root, digest
from comm_ops.build.cache_records import replace_file
from comm_ops.build.cache_space import LOCAL_BUILDS, earlier_root
from comm_ops.build.cann_project import build_with_cann
from comm_ops.build.cann_toolkit import find_toolkit
from comm_ops.build.operators import build_operator, why_not_buildable
from comm_ops.build.reached_files import Reach, contents
from comm_ops.build.settings import DEFAULT_VENDOR, BuildSettings, checked_vendor, for_mssanitizer
from comm_ops.build.source_hash import runtime_serves, source_hash
from comm_ops.declaration import Operator, list_operators
from comm_ops.declaration.catalog import companion_file, operator_files
from comm_ops.declaration.direct import require_direct_runs
from comm_ops.declaration.socs import DEFAULT_SOC
from comm_ops.errors import UsageError
from comm_ops.packaging import installed
from comm_ops.packaging.builtin_release import why_not_built_in
from comm_ops.packaging.elf import read_interface
from comm_ops.packaging.installed import InstalledPackage, stage_one_name
from comm_ops.packaging.provider import WARNING, Origin, Provider
from comm_ops.packaging.staleness import package_warnings, staleness_of

_KINDS = {"sim": "a simulator package", "cpu": "a CPU package", "npu": "an NPU package"}


def find_provider(
    operator: Operator,
    device: str,
    *,
    soc: str | None = None,
    vendor: str | None = None,
    project: Path | str | None = None,
    debug: bool = False,
    kernels_on_first_use: bool = False,
    asan: bool = False,
) -> Provider:
    """Builds the sources if they are the provider. On npu, call it before CANN's operators load.

    The order: a project's sources, ASCEND_CUSTOM_OPP_PATH, config.ini, the local build, built-ins.
    `vendor` narrows the search to that vendor. With no `soc`, a package for any SoC is accepted.
    With `kernels_on_first_use`, call a simulated operator only through `OperatorLibrary`.
    """
    if operator.direct:
        require_direct_runs(operator, device, "torch")
    # Breakpoints need all the code at the start, and a profile must not time the compiler.
    later = kernels_on_first_use and not debug and not os.environ.get("COMM_OPS_PROFILE_DIR")
    settings = BuildSettings(
        device,
        soc or DEFAULT_SOC,
        checked_vendor(vendor or DEFAULT_VENDOR),
        debug,
        kernels_on_first_use=later,
        asan=asan,
        sanitizer=for_mssanitizer(device),
    )
    packages = installed.active_packages()
    passed_over = {p: why for p in packages if (why := _why_not(p, operator, device, vendor))}
    usable = [package for package in packages if package not in passed_over]
    in_project = project is not None and operator.root == Path(project).resolve()
    in_project = in_project or not operator.bundled
    no_sources = _why_no_local_build(operator, device, vendor)

    # A full package stands for the built-ins, which come last unless the user activated it.
    outranking = [p for p in usable if vendor or not _ranks_as_builtin(p)]
    wants_sources = in_project or debug or asan or settings.sanitizer
    if not no_sources and (not outranking or (wants_sources and not vendor)):
        provider = _from_sources(operator, settings, "project" if in_project else "local")
        hidden = [f"the package {package}" for package in usable]
    elif usable:
        chosen = (outranking or usable)[0]
        provider = package_provider(operator, device, chosen)
        hidden = [f"the package {package}" for package in usable if package != chosen]
        hidden += _own_kernels(operator, device, chosen)
    elif device == "npu" and not vendor and (builtin := builtin_provider(operator)):
        provider, hidden = builtin, []
    else:
        raise UsageError(_no_library(operator, device, passed_over, no_sources))

    if asan and provider.origin == "package":
        raise UsageError(
            f"--asan builds the kernel's sources, but {provider.description} would run"
        )
    if soc and device != "cpu":
        provider.require_soc(soc)
    notes = [f"{provider.description} hides {other}" for other in hidden]
    notes += [
        f"passed over the package {package}: {why}"
        for package, why in passed_over.items()
        if not package.folder.is_dir() or (not vendor and package.offers(operator))
    ]
    notes += [f"{WARNING}{problem}" for problem in installed.config_problems()]
    return replace(provider, notes=(*provider.notes, *notes))


def has_bundled_namesake(operator: Operator) -> bool:
    return not operator.bundled and operator.name in operator_files()


def remember_local_build(operator: Operator, vendor: str) -> None:
    """Lets a run with this --vendor_name use the local build, while a mistyped one is refused."""
    replace_file(cache_root() / LOCAL_BUILDS / digest(operator.directory, vendor), b"")


def _has_local_build(operator: Operator, vendor: str | None) -> bool:
    name = digest(operator.directory, vendor)
    return any((root / LOCAL_BUILDS / name).exists() for root in (cache_root(), earlier_root()))


def _why_not(
    package: InstalledPackage, operator: Operator, device: str, vendor: str | None
) -> str | None:
    if not package.folder.is_dir():
        return "there is no such folder"
    if vendor and not package.is_from(vendor):
        return f"it is not from vendor {vendor}"
    if not package.offers(operator):
        if not package.library.exists():
            return f"it has no {installed.OPAPI_LIBRARY}"
        return f"no such symbol as {stage_one_name(operator)} in it"
    # CANN would load it whatever we choose, so on a card it is refused and not passed over.
    if device != "npu" and package.device not in (None, device):
        return f"it is {_KINDS.get(str(package.device))}, and this run is on {device}"
    return None


def _why_no_local_build(operator: Operator, device: str, vendor: str | None) -> str | None:
    if reason := why_not_buildable(operator, device):
        return reason
    if device == "npu" and find_toolkit() is None:
        return "there is no CANN toolkit to compile it with"
    if vendor not in (None, DEFAULT_VENDOR) and not _has_local_build(operator, vendor):
        return f"it was not built with --vendor_name={vendor}"
    return None


def _own_kernels(operator: Operator, device: str, package: InstalledPackage) -> list[str]:
    """What a package hides, other than packages."""
    bundled = f"the bundled operator {operator.name}"
    if not why_not_buildable(operator, device):
        return [f"the sources in {operator.source_dir}" + f" ({bundled})" * operator.bundled]
    if not operator.bundled or (package.record and package.record.full):
        return []
    return [bundled + ", which CANN has built in" * (device == "npu" and operator.builtin)]


def _ranks_as_builtin(package: InstalledPackage) -> bool:
    activated = installed.CUSTOM_PATH in package.found_by.split()
    return package.record is not None and package.record.full and not activated


def _from_sources(operator: Operator, settings: BuildSettings, origin: Origin) -> Provider:
    toolkit = find_toolkit() if settings.device == "npu" else None
    kernels = None
    notes: tuple[str, ...]
    if toolkit:
        name = installed.package_name(settings.vendor)
        folder = build_with_cann([operator], settings, toolkit, name)
        made = package_provider(operator, "npu", InstalledPackage(folder, "in the build cache"))
        library, header, notes = made.library, made.header, ()
    else:
        built = build_operator(operator, settings)
        library, header, notes = built.library, built.header, built.notes
        kernels = built.kernels
    return Provider(
        operator=operator,
        device=settings.device,
        origin=origin,
        description=f"the local build of {operator.source_dir}",
        library=library,
        code=library,
        header=header,
        socs=() if settings.device == "cpu" else (settings.soc,),
        vendor=settings.vendor,
        source_hash=source_hash(operator, settings.device),
        files_hash=digest(contents(Reach(operator, settings.device, settings.soc).files())),
        kernels=kernels,
        notes=notes,
    )


def package_provider(operator: Operator, device: str, package: InstalledPackage) -> Provider:
    record = package.record
    description = f"the package {package}"
    remedy = "Rebuild and reinstall it, or uninstall it."
    if package.device not in (None, device):
        raise UsageError(
            f"{description} is {_KINDS.get(str(package.device))}, which cannot run on an NPU. "
            f"Uninstall it or take it off {installed.CUSTOM_PATH}, and build with the CANN toolkit."
        )
    if not package.library.is_file():
        raise UsageError(f"no library: {description} has no {installed.OPAPI_LIBRARY}. {remedy}")
    header = package.header(operator)
    if header is None:
        raise UsageError(
            f"{description} has no {operator.aclnn_header}, so its arguments are unknown. {remedy}"
        )
    if record and device != "npu" and not runtime_serves(record.runtime_abi, device):
        raise UsageError(
            f"{description} was built against another runtime (comm-ops "
            f"{record.comm_ops_version}). {remedy}"
        )
    if device == "npu":
        installed.activate(package.folder)
    packed = record.operators[operator.name] if record else None
    staleness = staleness_of(operator, package)
    return Provider(
        operator=operator,
        device=device,
        origin="package",
        description=description,
        library=package.library,
        code=_existing(package.folder / packed.library if packed else package.library, remedy),
        header=header,
        socs=tuple(package.socs),
        vendor=record.vendor if record else package.folder.name,
        source_hash=packed.source_hash if packed else None,
        notes=tuple(package_warnings(operator, package, staleness)),
        stale=staleness.stale,
    )


def _existing(library: Path, remedy: str) -> Path:
    if not library.is_file():
        raise UsageError(f"no library: {library} is missing. {remedy}")
    return library


def _cann_folders() -> list[Path]:
    """The op_api-like folders of CANN itself, each with include/ and its libraries."""
    home = os.environ.get("ASCEND_HOME_PATH")
    homes = [Path(home)] if home else [root.parent for root in installed.opp_roots()]
    return homes + [root / "built-in/op_impl/ai_core/tbe/op_api" for root in installed.opp_roots()]


def builtin_provider(operator: Operator) -> Provider | None:
    folders = _cann_folders()
    headers = (
        folder / include / operator.aclnn_header
        for folder in folders
        for include in ("include/aclnnop", "include/aclnnop/level2", "include")
    )
    # In reverse, split libraries such as libopapi_transformer.so come before libopapi.so.
    libraries = (
        library
        for folder in folders
        for lib in ("lib64", f"lib/linux/{platform.machine()}")
        for library in sorted((folder / lib).glob("libopapi*.so"), reverse=True)
        if stage_one_name(operator) in read_interface(library).aclnn_exports
    )
    header = next((path for path in headers if path.is_file()), None)
    library = next(libraries, None) if header else None
    if header is None or library is None:
        return None
    return Provider(
        operator=operator,
        device="npu",
        origin="builtin",
        description="CANN's built-in operators",
        library=library,
        code=library,
        header=header,
    )


def _no_library(
    operator: Operator, device: str, packages: dict[InstalledPackage, str], no_sources: str | None
) -> str:
    places = [f"{package}: {why}" for package, why in packages.items()]
    if not os.environ.get(installed.CUSTOM_PATH, "").strip(":"):
        places.insert(0, f"{installed.CUSTOM_PATH}: not set (source a package's bin/set_env.bash)")
    for root in installed.opp_roots():
        if not installed.configured_packages(root):
            places.append(f"{root / 'vendors/config.ini'}: lists no vendor")
    places += installed.config_problems()
    if not installed.opp_roots():
        places.append("vendors/config.ini: neither ASCEND_OPP_PATH nor ASCEND_HOME_PATH is set")
    places.append(f"the local build of {operator.directory}: {no_sources}")
    if device == "npu":
        folders = ", ".join(map(str, _cann_folders())) or "$ASCEND_HOME_PATH"
        absent = why_not_built_in(operator) or f"no header and libopapi*.so for it in {folders}"
        places.append(f"CANN's built-ins: {absent}")
    looked = "".join(f"\n  {place}" for place in places)
    ways = "".join(f"\n  {way}" for way in _other_ways(operator, device))
    advice = f"\nYou can:{ways}" if ways else ""
    return f"no library provides {operator.aclnn_name} on {device}. Looked in:{looked}{advice}"


def _other_ways(operator: Operator, device: str) -> list[str]:
    """For an operator that has no kernel without a card, or a built-in one on `sim`."""
    runs_on_cpu_instead = operator.builtin and device == "sim"
    if (
        device == "npu"
        or operator.has_ascendc
        or (operator.has_cpu_kernel and not runs_on_cpu_instead)
    ):
        return []
    name = operator.name
    ways = [
        f"run another kernel with the same golden: comm-ops run {other.name}"
        for other in (list_operators() if operator.bundled else ())
        if other.based_on == name and (other.has_ascendc or other.has_cpu_kernel)
    ]
    if operator.has_cpu_kernel:
        ways.append("run its CPU kernel: use --device cpu")
    if companion_file(operator, "unfused.py"):
        ways.append("check its PyTorch form: add --impl unfused")
    if operator.builtin:
        ways.append(
            f"simulate its Ascend C sources: comm-ops new {name} --from SOURCES --project DIR, "
            "then run it with --project DIR"
        )
    return ways
