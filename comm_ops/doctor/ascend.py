"""Checks of CANN, the cards, and the installed operator packages."""

import os
from pathlib import Path

from comm_ops.build.cann_toolkit import find_toolkit
from comm_ops.declaration import cann_versions
from comm_ops.devices import cann
from comm_ops.doctor.finding import Finding
from comm_ops.errors import UsageError
from comm_ops.packaging.elf import read_interface
from comm_ops.packaging.installed import InstalledPackage, active_packages

_CANN_REMEDY = "install the CANN toolkit and source its set_env.sh"
_VISIBLE_CARDS = "ASCEND_RT_VISIBLE_DEVICES"


def check_cann() -> list[Finding]:
    has_driver = cann.driver_present()
    try:
        folder = cann.library_folder()
    except UsageError as error:
        text = _without_remedy(error)
        if has_driver:
            found = Finding(
                "CANN", "PROBLEM", f"there is an Ascend driver, but {text}", _CANN_REMEDY
            )
        else:
            found = Finding("CANN", "absent", text, f"for --device npu, {_CANN_REMEDY}")
        return [found, Finding("devices", "ok", "cpu, sim; no npu")]
    return [_install(folder), _cards(has_driver)]


def check_packages() -> list[Finding]:
    findings = list(map(_package, active_packages()))
    return findings or [Finding("packages", "ok", "none installed; operators come from sources")]


def usable_cards() -> int:
    try:
        return cann.probe_cards().count if cann.driver_present() else 0
    except UsageError:
        return 0


def _install(libraries: Path) -> Finding:
    versions = [cann.version()]
    text = f"libraries in {libraries} ({versions[0] or 'no recorded version'}); "
    if toolkit := find_toolkit():
        versions.append(toolkit.version)
        text += f"compiler {toolkit.compiler} ({toolkit.version or 'no recorded version'})"
    else:
        text += "no compiler, so builds are for sim"
    releases = [version.release for version in versions if version]
    if any(release < cann_versions.OLDEST for release in releases):
        text += f"\ntoo old: comm-ops supports {cann_versions.SUPPORTED}"
        return Finding("CANN", "PROBLEM", text, "install one of those and source its set_env.sh")
    if any(release > cann_versions.NEWEST_CHECKED for release in releases):
        text += f"\nnewer than {cann_versions.SUPPORTED}, which comm-ops was checked against"
    return Finding("CANN", "ok", text)


def _cards(has_driver: bool) -> Finding:
    try:
        cards = cann.probe_cards()
    except UsageError as error:
        text = f"cpu, sim; no npu: {_without_remedy(error)}"
        if not has_driver:
            return Finding("devices", "absent", text, "for --device npu, install the Ascend driver")
        remedy = (
            f"see whether `npu-smi info` lists the cards, check {_VISIBLE_CARDS} and your "
            f"permission on /dev/davinci*, and read CANN's logs in {cann.log_folder()}"
        )
        return Finding("devices", "PROBLEM", text, remedy)
    visible = os.environ.get(_VISIBLE_CARDS)
    limited = f" ({_VISIBLE_CARDS}={visible})" if visible else ""
    return Finding("devices", "ok", f"cpu, sim, npu: {cards.count} x {cards.model}{limited}")


def _package(package: InstalledPackage) -> Finding:
    reinstall = "install the package again"
    if not package.library.is_file():
        text = f"{package} has no {package.library.name}"
        return Finding("package", "PROBLEM", text, f"{reinstall}, or take it off that list")
    try:
        record = package.record
        if record and (changed := record.changed_files(package.folder)):
            text = f"{package}: {changed[0]} is missing or was changed"
            return Finding("package", "PROBLEM", text, reinstall)
        exports = read_interface(package.library).aclnn_exports
        foreign = [name for name in exports if not name.endswith("GetWorkspaceSize")]
        names = ", ".join(sorted(record.operators if record else foreign)) or "no operators"
        target = " ".join([package.device or "any device", *package.socs])
    except (UsageError, OSError) as error:
        return Finding("package", "PROBLEM", f"{package}: {error}", reinstall)
    return Finding("package", "ok", f"{package}\nfor {target}: {names}")


def _without_remedy(error: UsageError) -> str:
    return str(error).removesuffix(f". {cann.REMEDY}")
