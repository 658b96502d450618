"""The installed vendor packages, in the order in which CANN searches them."""

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.cache import cache_root
from comm_ops.declaration import Operator
from comm_ops.declaration.socs import soc_of_model
from comm_ops.packaging.elf import read_interface
from comm_ops.packaging.record import PackageRecord, read_record

CUSTOM_PATH = "ASCEND_CUSTOM_OPP_PATH"
OPAPI_LIBRARY = "op_api/lib/libcust_opapi.so"
FULL_PACKAGE_NAME = "comm_ops_full"
_CANN_LIBRARIES = ("libnnopbase.so", "libascendcl.so", "libacl_rt.so")


def package_name(vendor: str) -> str:
    return f"{vendor}_transformer"


@dataclass(frozen=True)
class InstalledPackage:
    folder: Path
    found_by: str

    @functools.cached_property
    def record(self) -> PackageRecord | None:
        return read_record(self.folder)

    @property
    def library(self) -> Path:
        return self.folder / OPAPI_LIBRARY

    @property
    def device(self) -> str | None:
        """None if it has no record and its library would load on any device."""
        if self.record:
            return self.record.device
        needed = read_interface(self.library).needed
        return "npu" if any(name.startswith(_CANN_LIBRARIES) for name in needed) else None

    @property
    def socs(self) -> list[str]:
        """Empty if the package does not tell."""
        if self.record:
            return [] if self.record.device == "cpu" else [self.record.soc]
        kernels = self.folder.glob("op_impl/ai_core/tbe/kernel/ascend*")
        return sorted(soc_of_model(path.name) or path.name for path in kernels)

    def is_from(self, vendor: str) -> bool:
        return self.folder.name in (vendor, package_name(vendor))

    def offers(self, operator: Operator) -> bool:
        """Whether any part of it names the operator. A broken package must not be passed over."""
        if self.record:
            return operator.name in self.record.operators
        exported = stage_one_name(operator) in read_interface(self.library).aclnn_exports
        return exported or self.header(operator) is not None

    def header(self, operator: Operator) -> Path | None:
        include = self.folder / "op_api/include"
        declares = re.compile(rf"\b{stage_one_name(operator)}\s*\(".encode())
        named = sorted(include.rglob(operator.aclnn_header))
        others = (path for path in sorted(include.rglob("*.h")) if os.access(path, os.R_OK))
        return next(iter(named), None) or next(
            (path for path in others if declares.search(path.read_bytes())), None
        )

    def __str__(self) -> str:
        return f"{self.folder} ({self.found_by})"


def stage_one_name(operator: Operator) -> str:
    return f"{operator.aclnn_name}GetWorkspaceSize"


def opp_roots() -> list[Path]:
    """The folders whose vendors/config.ini counts."""
    home = os.environ.get("ASCEND_HOME_PATH")
    roots = [os.environ.get("ASCEND_OPP_PATH"), home and os.path.join(home, "opp")]
    return list(dict.fromkeys(Path(root).resolve() for root in roots if root))


def user_opp_root() -> Path:
    """Where a .run file installs when there is no CANN tree that it may write."""
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    return Path(data, "comm-ops/opp")


def active_packages() -> list[InstalledPackage]:
    """Those on ASCEND_CUSTOM_OPP_PATH, then those in config.ini; each once."""
    entries = [entry for entry in os.environ.get(CUSTOM_PATH, "").split(":") if entry]
    found = [InstalledPackage(Path(entry).resolve(), f"on {CUSTOM_PATH}") for entry in entries]
    # `activate` also puts local builds there, and those are no packages.
    found = [each for each in found if not each.folder.is_relative_to(cache_root().resolve())]
    for root in opp_roots():
        found += configured_packages(root)
    first: dict[Path, InstalledPackage] = {}
    for package in found:
        first.setdefault(package.folder, package)
    return list(first.values())


def configured_packages(root: Path) -> list[InstalledPackage]:
    config = root / "vendors/config.ini"
    line = re.search(r"^\s*load_priority\s*=(.*)$", _config_text(config), re.MULTILINE)
    names = [name.strip() for name in line[1].split(",")] if line else []
    return [InstalledPackage((config.parent / n).resolve(), f"in {config}") for n in names if n]


def config_problems() -> list[str]:
    """Lines in INI syntax that `configured_packages` takes literally, and so misreads."""
    return [
        f"{config}: {line.strip()!r} is not understood. Write load_priority=a,b in lower case, "
        "with no quotes and no comment on its line"
        for config in (root / "vendors/config.ini" for root in opp_roots())
        for line in _config_text(config).splitlines()
        if line.strip().lower().startswith("load_priority")
        and not re.fullmatch(r"\s*load_priority\s*=[^\"'#;]*", line)
    ]


def _config_text(config: Path) -> str:
    try:
        return config.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError:
        return ""


def activate(folder: Path) -> None:
    """Puts a vendor folder first. CANN finds kernels and tiling by this variable, and only once."""
    others = [e for e in os.environ.get(CUSTOM_PATH, "").split(":") if e and e != str(folder)]
    os.environ[CUSTOM_PATH] = ":".join([str(folder), *others])
