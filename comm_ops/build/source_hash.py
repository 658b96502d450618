"""Hashes that tell whether a binary was built from the sources at hand."""

from collections.abc import Iterable
from pathlib import Path

from comm_ops.build import released_helpers
from comm_ops.build.cache import digest, file_sha256
from comm_ops.build.sim_own_api import OwnApi
from comm_ops.build.toolchain import NATIVE_DIR
from comm_ops.declaration import Operator

ASCENDC_FOLDERS = ("op_host", "op_kernel", "op_api")
HEADER_SUFFIXES = (".h", ".hpp", ".inc")
SOURCE_SUFFIXES = (".cpp", ".cc", ".c", *HEADER_SUFFIXES)
# Of earlier releases, to which the runtime has only added since. Their packages still run.
# tests/native/runtime/test_released_abi.py checks what they rely on.
_EARLIER_ABIS = {"cpu": ("8f151ede334db1a94fe1c226",), "sim": ("4af849e335ade060288d44b8",)}
# The argument checks compute no result, so a change to them makes no package stale.
_CPU_CHECKS = ("checks.", "general/")


def source_hash(operator: Operator, device: str, *, as_released: bool = False) -> str:
    """Of what the operator's binary for `device` is made from, wherever that lies."""
    # Folders outside the project can be a whole checkout, too large to read on every run.
    near = (operator.root, NATIVE_DIR)
    shared = [path for path in include_dirs(operator) if any(map(path.is_relative_to, near))]
    if device == "cpu":
        folders = [operator.directory / "op_cpu", NATIVE_DIR / "cpu"]
        own, helpers = _contents(folders, SOURCE_SUFFIXES)
        helpers = {name: each for name, each in helpers.items() if not name.startswith(_CPU_CHECKS)}
        kernels = [own, released_helpers.CPU if as_released else helpers]
        headers = _contents(shared, HEADER_SUFFIXES)
        return digest(kernels, headers, file_sha256(operator.directory / "op.py"))
    named = [*shared_sources(operator), *first_headers(operator)]
    extras = [operator.macros, [(p.name, p.is_file() and file_sha256(p)) for p in named]]
    choices: list[object] = [operator.host_macros, operator.kernel_file, operator.skipped_sources]
    choices += [operator.per_soc, not operator.op_api]
    own_api = OwnApi.of_project(operator.root).include_dirs if device == "sim" else ()
    if checkout := operator.checkout:
        choices += [checkout.macros, checkout.host_macros, checkout.kernel_options]
    headers = _contents(shared, HEADER_SUFFIXES)
    if as_released and (folder := NATIVE_DIR / "ascendc") in shared:
        headers[shared.index(folder)] |= released_helpers.ASCENDC
    return digest(
        _contents([operator.source_dir / name for name in ASCENDC_FOLDERS], SOURCE_SUFFIXES),
        headers,
        operator.kernel_options,
        # Left out when empty, so that packages from before these fields do not turn stale.
        *(extras if any(extras) else ()),
        *(choices if any(choices) else ()),
        *_contents(own_api, HEADER_SUFFIXES),
    )


def includes_hash(operator: Operator) -> str:
    """Of its include_dirs and its folders of shared sources, those outside the project too."""
    searched = [path for path in shared_sources(operator) if path.is_dir()]
    searched += operator.checkout.shared_sources if operator.checkout else ()
    return digest(
        _contents(include_dirs(operator), HEADER_SUFFIXES) + _contents(searched, SOURCE_SUFFIXES)
    )


def runtime_abi(device: str) -> str:
    """Of the headers through which a package reaches the runtime. It brings its own simulator."""
    headers = _contents([NATIVE_DIR / "include"], HEADER_SUFFIXES)
    return digest(headers) if device == "cpu" else digest(headers, device)


def runtime_serves(abi: str, device: str) -> bool:
    return abi in (runtime_abi(device), *_EARLIER_ABIS[device])


def include_dirs(operator: Operator) -> list[Path]:
    return [operator.path_of(folder) for folder in operator.include_dirs]


def shared_sources(operator: Operator) -> list[Path]:
    return [operator.path_of(name) for name in operator.shared_sources]


def first_headers(operator: Operator) -> list[Path]:
    return [operator.path_of(name) for name in operator.include_first]


def source_files(folder: Path, suffixes: tuple[str, ...] = SOURCE_SUFFIXES) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in suffixes and path.is_file())


def _contents(folders: Iterable[Path], suffixes: tuple[str, ...]) -> list[dict[str, str]]:
    return [
        {str(path.relative_to(top)): file_sha256(path) for path in source_files(top, suffixes)}
        for top in folders
    ]
