"""The binary that provides an operator to a run, and the checks on it."""

import ctypes
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from comm_ops import results
from comm_ops.build.cache import digest, file_sha256
from comm_ops.declaration import Operator
from comm_ops.errors import UsageError
from comm_ops.packaging.elf import read_interface
from comm_ops.packaging.installed import stage_one_name

if TYPE_CHECKING:
    from comm_ops.build.sim_first_use import KernelsOnFirstUse

Origin = Literal["project", "package", "local", "builtin"]
WARNING = results.WARNING


class PackageWarning(UserWarning):
    """What runs may not be the code that the user expects."""


@dataclass(frozen=True, kw_only=True)
class Provider:
    operator: Operator
    device: str
    origin: Origin
    description: str  # such as "the local build"
    library: Path
    header: Path
    code: Path  # `library`, or the library beside it that holds this operator's code
    socs: tuple[str, ...] = ()  # what it was built for; empty if unknown or irrelevant
    vendor: str | None = None
    source_hash: str | None = None
    files_hash: str | None = None  # of a local build: it also covers what the sources include
    notes: tuple[str, ...] = ()  # for the user: hidden providers, stale packages
    stale: bool = False  # a package that was built from other sources than those at hand
    kernels: "KernelsOnFirstUse | None" = None  # those that `code` lacks

    def load(self) -> ctypes.CDLL:
        """The library with both stages. Load the device's own libraries first."""
        try:
            library = ctypes.CDLL(str(self.library), os.RTLD_LOCAL | os.RTLD_NOW)
            # By name, the loader could hand back another package's library of the same soname.
            code = ctypes.CDLL(str(self.code), os.RTLD_LOCAL | os.RTLD_NOW)
        except OSError as error:
            raise UsageError(
                f"{self.library} did not load: {error}. It belongs to {self.description}."
            ) from None
        is_direct = self.operator.direct and self.device == "sim"
        for symbol in (
            () if is_direct else (stage_one_name(self.operator), self.operator.aclnn_name)
        ):
            if not hasattr(library, symbol):
                exports = ", ".join(sorted(read_interface(self.library).aclnn_exports)[:8])
                raise UsageError(
                    f"no such symbol: {self.library} loaded, but has no {symbol} (its aclnn "
                    f"symbols: {exports or 'none'}). It belongs to {self.description}."
                )
        return code

    def require_soc(self, soc: str) -> None:
        if self.socs and soc not in self.socs:
            raise UsageError(
                f"{self.description} was built for {' and '.join(self.socs)}, but this run is on "
                f"{soc}. Build it with --soc={soc}"
                + (f", or run with --soc {self.socs[0]}." if self.device == "sim" else ".")
            )

    def record(self) -> dict[str, Any]:
        """For the report. Ranks run the same code if their `identity` is equal."""
        sha256 = {path: file_sha256(path) for path in (self.library, self.code)}
        # Each host compiles for itself, and its paths end up in the binary.
        compiled_here = self.origin in ("project", "local")
        sources = self.source_hash, self.files_hash, self.socs
        content = sources if compiled_here else list(sha256.values())
        return {
            "origin": self.origin,
            "description": self.description,
            "library": str(self.library),
            "sha256": sha256[self.library],
            "code": str(self.code),
            "code_sha256": sha256[self.code],
            "header": str(self.header),
            "device": self.device,
            "socs": list(self.socs),
            "vendor": self.vendor,
            "source_hash": self.source_hash,
            "identity": digest(self.device, content),
        }


def require_same_binaries(records: Sequence[Mapping[str, Any]]) -> None:
    """Takes every rank's `Provider.record()`, in rank order."""
    ranks: dict[str, list[int]] = {}
    for rank, record in enumerate(records):
        ranks.setdefault(record["identity"], []).append(rank)
    if len(ranks) > 1:
        lines = [
            f"  rank {', '.join(map(str, group))}: {records[group[0]]['library']} "
            f"(identity {identity[:12]}, from {records[group[0]]['description']})"
            for identity, group in ranks.items()
        ]
        raise UsageError(
            "the ranks' binaries differ. Install one package, or the same sources, for all:\n"
            + "\n".join(lines)
        )
