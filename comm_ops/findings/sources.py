"""Between the paths that a kernel was compiled with, and names that hold on any machine."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from comm_ops.build.cache import cache_root
from comm_ops.build.source_hash import include_dirs
from comm_ops.declaration import Operator
from comm_ops.declaration.catalog import PACKAGE
from comm_ops.findings.statements import Statements


class Sources:
    """The source files of a run's operators."""

    def __init__(self, root: Path, operators: Sequence[Operator], *, packaged: bool) -> None:
        """`packaged` says that a kernel may have been compiled in another folder."""
        self._root, self._packaged = root.resolve(), packaged
        self._own = _unique(operator.source_dir for operator in operators)
        # A folder with its operator's name is part of a repository's layout, so names keep it.
        self._named = {each.source_dir for each in operators if each.source_dir.name == each.name}
        linked = [(folder / "op_kernel").resolve().parent for folder in self._own]
        shared = [folder for operator in operators for folder in include_dirs(operator)]
        self._folders = _unique([*self._own, *linked, *shared])
        above = [parent for folder in self._folders for parent in folder.parents]
        self._bases = _unique([self._root, *self._folders, *above])
        self._statements: dict[Path, Statements | None] = {}

    def file_of(self, compiled_as: str) -> Path | None:
        """The source file that a finding names."""
        path = Path(compiled_as)
        if path.parts[:1] == ("cache",):
            path = cache_root().joinpath(*path.parts[1:])
        elif path.parts[:2] == ("comm_ops", "native"):
            path = PACKAGE.parent / path
        here = path.is_absolute() and path.is_file()
        if here and not self._packaged and not path.resolve().is_relative_to(cache_root()):
            return self._as_reached(path)
        return self._original(path) or (path.resolve() if here else None)

    def name_of(self, file: Path) -> str:
        """From the project's root, or else from a folder that the operator's declaration names."""
        base = self._base_of(file)
        names = [file.relative_to(folder).as_posix() for folder in (base, *base.parents[:-1])]
        # Two include folders may each have a file of the shortest name.
        return next((name for name in names if self.is_named(file, name)), names[0])

    def file_named(self, name: str) -> Path | None:
        return next((base / name for base in self._bases if (base / name).is_file()), None)

    def is_named(self, file: Path, name: str) -> bool:
        """A header has several names when operators reach it through different folders."""
        named = self.file_named(name)
        if named is not None:
            return named.samefile(file)
        parts = PurePosixPath(name).parts
        return file.resolve().parts[-len(parts) :] == parts

    def is_own(self, name: str) -> bool:
        """Whether a file of this name is, or would be, in the folder of one of the operators."""
        paths = [self._root / name, *(folder.parent / name for folder in self._named)]
        return any(path.is_relative_to(folder) for path in paths for folder in self._own)

    def statements(self, file: Path) -> Statements | None:
        """None if the file cannot be read."""
        if file not in self._statements:
            try:
                self._statements[file] = Statements(file.read_text("utf-8-sig", errors="replace"))
            except OSError:
                self._statements[file] = None
        return self._statements[file]

    def _base_of(self, file: Path) -> Path:
        if file.is_relative_to(self._root):
            return self._root
        holding = [folder for folder in self._folders if file.is_relative_to(folder)]
        if holding:
            bases = [folder.parent if folder in self._named else folder for folder in holding]
            return min(bases, key=_depth)
        if file.is_relative_to(PACKAGE):
            return PACKAGE.parent
        common = (Path(os.path.commonpath([file, folder])) for folder in self._folders)
        base = max(common, key=_depth, default=file.parent)
        # With only / in common, the rest would be an absolute path in all but its first character.
        return base if _depth(base) > 1 else file.parent

    def _as_reached(self, path: Path) -> Path:
        """Follows links, except one that leads out of every known folder."""
        real, reached = path.resolve(), path.parent.resolve() / path.name
        written = Path(os.path.normpath(path))
        known = (each for each in (real, reached, written) if self._is_known(each))
        return next((each for each in known if each.is_file() and each.samefile(real)), real)

    def _original(self, copy: Path) -> Path | None:
        """The source file whose path ends most like that of the copy."""
        parts = Path(os.path.normpath(copy)).relative_to(copy.anchor).parts
        endings = (parts[start:] for start in range(len(parts)))
        candidates = (base.joinpath(*ending) for ending in endings for base in self._bases)
        found = (each for each in candidates if each.is_file() and self._is_known(each))
        return next((self._as_reached(each) for each in found), None)

    def _is_known(self, path: Path) -> bool:
        inside = any(path.is_relative_to(folder) for folder in (self._root, *self._folders))
        return inside and not path.is_relative_to(cache_root())


def _unique(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(paths))


def _depth(path: Path) -> int:
    return len(path.parts)
