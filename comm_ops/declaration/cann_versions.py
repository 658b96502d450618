"""The CANN releases that are supported, which one an install holds, and which one is simulated."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from comm_ops.errors import UsageError

SIMULATED_VARIABLE = "COMM_OPS_CANN_VERSION"
OLDEST = (8, 5)
NEWEST_CHECKED = (9, 0)
SUPPORTED = "CANN 8.5 and 9.0"
NO_ASCEND950 = "COMM_OPS_NO_ASCEND950"
"""The macro under which an OpDef leaves that chip out, since CANN 8.5 refuses its name."""

Part = Literal["runtime", "compiler", "builtins"]
_PART_FOLDERS = {
    "runtime": ("share/info/runtime", "runtime"),
    "compiler": ("share/info/asc-devkit", "compiler", "toolkit"),
    "builtins": ("share/info/ops_transformer", "share/info/runtime"),
}
_CHIPS_OF_BOTH = {
    *("ascend910", "ascend910b", "ascend910_93", "ascend910_55", "ascend910_96"),
    *("ascend310p", "ascend310b"),
    *("ascend610lite", "bs9sx1a", "bs9sx2a", "mc61am21a", "mc62cm12a", "kirinx90", "kirin9030"),
}
_CHIPS = {
    (8, 5): _CHIPS_OF_BOTH | {"ascend910_95"},
    (9, 0): _CHIPS_OF_BOTH | {"ascend950"},
}


@dataclass(frozen=True)
class CannVersion:
    release: tuple[int, int]
    text: str
    """As the vendor writes it, such as 8.3.RC1 or 9.0.0."""

    def __str__(self) -> str:
        return f"CANN {self.text}"

    def knows_chip(self, name: str) -> bool:
        """Whether an OpDef may name it in AddConfig. A newer release is taken to know any."""
        chips = _CHIPS[OLDEST if self.release < NEWEST_CHECKED else NEWEST_CHECKED]
        return self.release > NEWEST_CHECKED or name in chips


def parse_version(text: str) -> CannVersion | None:
    found = re.fullmatch(r"([0-9]{1,3})\.([0-9]{1,3})([.-][\w.-]+)?", text, re.ASCII)
    return CannVersion((int(found[1]), int(found[2])), text) if found else None


def installed_version(home: Path, part: Part = "runtime") -> CannVersion | None:
    """That of the libraries, build tools or MC2 operators in `home`. None if it is not recorded."""
    return next(filter(None, map(parse_version, _recorded(home, part))), None)


def require_supported(home: Path, part: Part = "runtime") -> CannVersion | None:
    """An install that records no version is let through, since nothing shows that it is old."""
    version = installed_version(home, part)
    if version and version.release < OLDEST:
        raise UsageError(
            f"{version} in {home} is too old: comm-ops supports {SUPPORTED}. "
            "Install one and source its set_env.sh, or pass --device sim"
        )
    return version


def simulated_version() -> CannVersion:
    """The release whose refusals the simulator warns of."""
    return chosen_version() or CannVersion(NEWEST_CHECKED, ".".join(map(str, NEWEST_CHECKED)))


def chosen_version() -> CannVersion | None:
    """By the variable, or by the active toolkit."""
    if text := os.environ.get(SIMULATED_VARIABLE, "").strip():
        version = parse_version(text)
        if version is None or version.release < OLDEST:
            raise UsageError(
                f"{SIMULATED_VARIABLE}={text!r} must be a version such as 8.5 or 9.0: "
                f"comm-ops supports {SUPPORTED}"
            )
        return version
    home = os.environ.get("ASCEND_HOME_PATH")
    active = installed_version(Path(home), "compiler") if home else None
    return active if active and active.release >= OLDEST else None


def _recorded(home: Path, part: Part) -> Iterator[str]:
    """What may be the version, the most exact source first."""
    for folder in _PART_FOLDERS[part]:
        fields = _fields(home / folder / "version.info")
        # Before 8.5, Version is an inner number: 8.0.0 has 7.6. From then on version_dir is "cann".
        yield from (fields.get(key, "") for key in ("version_dir", "Version"))
    # Such as [7.6.0.1.220:8.0.0].
    running = _fields(home / "version.cfg").get(f"{part}_running_version", "")
    yield running.strip("[]").rpartition(":")[2]
    for path in sorted(home.glob("*-linux/ascend_*_install.info")):
        yield _fields(path).get("version", "")


def _fields(path: Path) -> dict[str, str]:
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError:
        return {}
    pairs = (line.partition("=") for line in lines)
    return {key.strip(): value.strip().strip("\"'") for key, _, value in pairs}
