"""Every file that an operator's sources can include, wherever it lies. It goes by their text.

A file is named by the way to it from one of the operator's folders, such as
"sources/op_kernel/../common/x.h", so a copy of the project has the same names.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.digests import content_of
from comm_ops.build.listing import names_in, text_of
from comm_ops.build.sim_layout import find_as_installed
from comm_ops.build.sim_own_api import OwnApi
from comm_ops.build.source_hash import ASCENDC_FOLDERS, SOURCE_SUFFIXES
from comm_ops.declaration import Operator

SOURCES = "sources"
_AS_INSTALLED = " as installed"
_PATH_OPTION = re.compile(r"(?:^| )-(I|isystem|iquote|idirafter|include|imacros) ?(/\S+)")


@dataclass(frozen=True)
class ReachedFile:
    path: str
    content: str


class Reach:
    """Of one operator's build for one device and SoC."""

    def __init__(self, operator: Operator, device: str, soc: str) -> None:
        for_soc, checkout = operator.per_soc.get(soc, {}), operator.checkout

        def written(field: str) -> list[str]:
            return [*getattr(operator, field), *for_soc.get(field, ())]

        def listed(field: str) -> list[Path]:
            return [*map(operator.path_of, written(field)), *getattr(checkout, field, ())]

        def words(field: str) -> list[str]:
            return [*written(field), *getattr(checkout, field, ())]

        macros: list[str] = []
        if device == "cpu":
            self._folders = {SOURCES: operator.directory}
            self._own = [f"{SOURCES}/op_cpu"]
            include_dirs = [operator.directory / each for each in operator.include_dirs]
            named = []
        else:
            self._folders = {SOURCES: operator.source_dir}
            self._own = [f"{SOURCES}/{name}" for name in ASCENDC_FOLDERS]
            own_api = OwnApi.of_project(operator.root) if device == "sim" else OwnApi()
            include_dirs = [*listed("include_dirs"), *own_api.include_dirs]
            named = [*listed("shared_sources"), *listed("include_first")]
            named += [*own_api.for_kernels, *own_api.for_host_code]
            if entry := for_soc.get("kernel_file", operator.kernel_file):
                named.append((operator.source_dir / "op_kernel" / entry).resolve())
            if operator.direct:
                self._own, named = [], [*named, *operator.direct_files]
            macros = [*words("macros"), *words("host_macros")]
            macros += [each[2:] for each in words("kernel_options") if each.startswith("-D")]
        self._defines = "".join(f"\n#define {macro.replace('=', ' ', 1)}" for macro in macros)
        included = {f"include{n}": folder for n, folder in enumerate(include_dirs)}
        # Only CANN's compiler is given these options.
        options = " ".join(operator.kernel_options) if device == "npu" else ""
        for number, (flag, path) in enumerate(_PATH_OPTION.findall(options)):
            if flag in ("include", "imacros"):
                named.append(Path(path))
            else:
                included[f"option{number}"] = Path(path)
        self._searched = [*self._own, *included]
        self._shared = {f"shared{n}": path for n, path in enumerate(named) if path.is_dir()}
        files = {f"beside{n}": path for n, path in enumerate(named) if not path.is_dir()}
        self._named = [f"{label}/{path.name}" for label, path in files.items()]
        self._folders |= included | self._shared | {k: path.parent for k, path in files.items()}
        self._listings: dict[str, set[str]] = {}

    def files(self, also: Iterable[str] = ()) -> dict[str, ReachedFile]:
        """By name. `also` names sources in its shared folders, of which a build takes only some."""
        starts = [f"{top}/{name}" for top in self._own for name in self._sources_in(top)]
        return self._reached_from([*starts, *self._named, *also])

    def kernel_files(self) -> dict[str, ReachedFile]:
        """Those of op_kernel, and what they include."""
        top = f"{SOURCES}/op_kernel"
        return self._reached_from([f"{top}/{name}" for name in self._sources_in(top)])

    def _reached_from(self, starts: Iterable[str]) -> dict[str, ReachedFile]:
        pending = [(name, self.path_of(name)) for name in starts]
        reached, followed = {}, set()
        asked: set[str] = set()
        for name, path in pending:
            if name in reached or (content := content_of(path)) is None:
                continue
            reached[name] = ReachedFile(path, content)
            # Headers that include each other through ".." have names without end.
            place = os.path.realpath(os.path.dirname(path)), os.path.basename(path)
            if place not in followed:
                followed.add(place)
                for included in sorted(names_in(text_of(path) + self._defines)):
                    pending += self._meanings(included, name, path, asked)
        return reached

    def shared_names(self, paths: Iterable[Path]) -> list[str]:
        """For `also`, from the files that a build compiled."""
        pairs = ((label, top, path) for path in paths for label, top in self._shared.items())
        return [f"{label}/{p.relative_to(top)}" for label, top, p in pairs if p.is_relative_to(top)]

    def path_of(self, name: str) -> str:
        label, separator, rest = name.partition("/")
        return f"{self._folders.get(label, label)}{separator}{rest}"

    def is_at_hand(self, name: str) -> bool:
        """False if this machine lacks the whole folder, which says nothing of its files."""
        folder = self._folders.get(name.partition("/")[0])
        return folder is None or folder.is_dir()

    def _sources_in(self, top: str) -> list[Path]:
        folder = Path(self.path_of(top))
        return [path.relative_to(folder) for path in files_below(folder, SOURCE_SUFFIXES)]

    def _meanings(
        self, included: str, name: str, path: str, asked: set[str]
    ) -> Iterator[tuple[str, str]]:
        """All of them, since the order of search differs between kernel and host."""
        if os.path.isabs(included):
            yield included, included
            return
        beside = os.path.join(os.path.dirname(path), included)
        if os.path.isfile(beside):
            yield f"{os.path.dirname(name)}/{included}", beside
        elif included.startswith("../") and (
            installed := find_as_installed(included, Path(path).resolve())
        ):
            yield f"{os.path.dirname(name)}/{included}{_AS_INSTALLED}", str(installed)
        if included not in asked:
            asked.add(included)
            for top in self._searched:
                if included.partition("/")[0] in self._listing(top):
                    yield f"{top}/{included}", self.path_of(f"{top}/{included}")

    def _listing(self, top: str) -> set[str]:
        if top not in self._listings:
            try:
                self._listings[top] = {".", "..", *os.listdir(self.path_of(top))}
            except OSError:
                self._listings[top] = set()
        return self._listings[top]


def contents(files: dict[str, ReachedFile]) -> dict[str, str]:
    return {name: file.content for name, file in sorted(files.items())}


def files_below(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Through links to folders too, unless they lead back."""
    files = []
    for parent, below, names in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        above = {up.resolve() for up in Path(parent).parents if up.is_relative_to(folder)}
        leads = {name: Path(parent, name).resolve() for name in below}
        below[:] = [n for n, to in leads.items() if to not in above and not here.is_relative_to(to)]
        files += [Path(parent, name) for name in names if name.endswith(suffixes)]
    return sorted(path for path in files if path.is_file())
