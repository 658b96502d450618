"""What a package says about itself: comm_ops_package.json at the top of its vendor folder."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from comm_ops.build.cache import file_sha256
from comm_ops.errors import UsageError

RECORD_NAME = "comm_ops_package.json"
RECORD_FORMAT = 1


@dataclass(frozen=True)
class PackagedOperator:
    source_hash: str
    library: str  # from the vendor folder


@dataclass(frozen=True)
class SourceRecord:
    """What an operator was built from. The names are those of `Reach`."""

    bundled: bool
    files: dict[str, str]  # SHA-256 by name
    shared_sources: list[str]


@dataclass(frozen=True, kw_only=True)
class PackageRecord:
    vendor: str
    full: bool
    device: str
    soc: str
    arch: str
    debug: bool
    comm_ops_version: str
    runtime_abi: str  # empty for an NPU package
    operators: dict[str, PackagedOperator]
    files: dict[str, str]  # SHA-256 by path from the vendor folder
    # By operator. Earlier releases wrote none, and ignore it.
    sources: dict[str, SourceRecord] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        text = json.dumps({"format": RECORD_FORMAT, **asdict(self)}, indent=2)
        (folder / RECORD_NAME).write_text(text + "\n", encoding="utf-8")

    def changed_files(self, folder: Path) -> list[str]:
        return [
            name
            for name, sha256 in self.files.items()
            if not (folder / name).is_file() or file_sha256(folder / name) != sha256
        ]


def read_record(folder: Path) -> PackageRecord | None:
    """None for a package that someone else built."""
    path = folder / RECORD_NAME
    try:
        values = json.loads(path.read_bytes())
        if values["format"] != RECORD_FORMAT:
            raise UsageError(
                f"{path} has format {values['format']!r}, and this comm-ops reads "
                f"{RECORD_FORMAT}: upgrade comm-ops, or rebuild the package"
            )
        values["files"] = dict(values["files"])
        values["operators"] = {k: PackagedOperator(**v) for k, v in values["operators"].items()}
        values["sources"] = {
            name: SourceRecord(
                bool(each["bundled"]), dict(each["files"]), list(each["shared_sources"])
            )
            for name, each in values.get("sources", {}).items()
        }
        return PackageRecord(**{each.name: values[each.name] for each in fields(PackageRecord)})
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"cannot read {path} ({error!r}): reinstall the package") from None


def hash_files(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): file_sha256(path) for path in files}
