"""Finding operators, and the Python files that belong to them."""

import dataclasses
import functools
import sys
import traceback
import types
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from comm_ops.declaration.operator import Operator
from comm_ops.declaration.repository import read_repository
from comm_ops.errors import UsageError, unknown_name

PACKAGE = Path(__file__).resolve().parent.parent


def bundled_root() -> Path:
    """The project that holds our experimental/ and golden/: the checkout, or a wheel's copy."""
    in_wheel = PACKAGE / "bundled"
    return in_wheel if in_wheel.is_dir() else PACKAGE.parent


def operator_files(project: Path | str | None = None) -> dict[str, Path]:
    """Each operator's op.py by name. A project's operator hides a bundled one."""
    files = {path.parent.name: path for path in sorted(PACKAGE.glob("operators/*/op.py"))}
    files.update(_experimental(bundled_root()))
    if project is not None:
        root = Path(project).resolve()
        if not (root / "experimental").is_dir():
            raise UsageError(f"--project {project}: there is no experimental/ folder in it")
        files.update(_experimental(root))
    return files


def project_operator_files(project: Path | str) -> dict[str, Path]:
    """Like `operator_files`, without the bundled ones."""
    return _experimental(Path(project).resolve())


def find_operator(name: str, project: Path | str | None = None) -> Operator:
    files = operator_files(project)
    if name in files:
        return _load_operator(files[name])
    if project is None and name in _experimental(Path.cwd()):
        raise UsageError(f"unknown operator {name!r}. It is in this folder: add --project .")
    raise UsageError(unknown_name("operator", name, files))


def find_related(operator: Operator, name: str) -> Operator:
    """The operator that `operator` means by `name`: its own project's, or else a bundled one."""
    own = {} if operator.bundled else _experimental(operator.root)
    if own and name not in own and name in operator_files():
        # A bundled operator may have been adopted under another name.
        mentions = (path for path in own.values() if name.encode() in path.read_bytes())
        variants = [each for each in map(_load_operator, mentions) if each.based_on == name]
        if len(variants) == 1:
            return variants[0]
    return find_operator(name, operator.root if own else None)


def list_operators(project: Path | str | None = None) -> list[Operator]:
    return [_load_operator(path) for _, path in sorted(operator_files(project).items())]


def golden_file(operator: Operator) -> Path:
    names = [name for name in (operator.name, operator.based_on) if name]
    roots = (operator.root, bundled_root())
    paths = [root / "golden" / f"{name}.py" for name in names for root in roots]
    for path in paths:
        if path.is_file():
            return path
    raise UsageError(f"{operator.name} has no golden: write golden() in {paths[0]}")


def load_golden(operator: Operator) -> Callable[..., Any]:
    """`golden(*inputs, rank, **attributes)`; each input is a sequence of arrays by rank."""
    return load_function(golden_file(operator), "golden")


def companion_file(operator: Operator, name: str) -> Path | None:
    """A file beside op.py such as unfused.py, or else that of the operator it is based on."""
    folders = [operator.directory]
    if operator.based_on:
        bundled = operator_files()
        files = {**bundled, **_experimental(operator.root)}
        folders += [files[operator.based_on].parent] if operator.based_on in files else []
        # An operator that was adopted under its own name hides the one that it is based on.
        if operator.based_on == operator.name and operator.name in bundled:
            folders.append(bundled[operator.name].parent)
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def load_unfused(operator: Operator) -> Callable[..., Any]:
    """`unfused(*inputs, group, **attributes)` on torch tensors. Loading it imports torch."""
    path = companion_file(operator, "unfused.py")
    if path is None:
        wanted = operator.directory / "unfused.py"
        raise UsageError(f"{operator.name} has no unfused form: write unfused() in {wanted}")
    return load_function(path, "unfused")


def load_function(path: Path, name: str) -> Callable[..., Any]:
    function = getattr(load_module(path), name, None)
    if not callable(function):
        raise UsageError(f"{path} has no function {name}()")
    return function


@functools.cache
def load_module(path: Path) -> types.ModuleType:
    """Run a user's Python file. An error in it is reported by line, as bad input."""
    # No import system: a bytecode cache can miss an edit made within the same second.
    module = types.ModuleType(f"{path.stem}_{zlib.crc32(bytes(path)):08x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        exec(compile(path.read_bytes(), str(path), "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        if str(error).startswith(f"{path}:"):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        if isinstance(error, SyntaxError) and error.filename == str(path):
            lines = [error.lineno]
        where = f"{path}:{lines[-1]}" if lines else str(path)
        kind = "" if isinstance(error, UsageError) else f"{type(error).__name__}: "
        raise UsageError(f"{where}: {kind}{error}") from None
    return module


def _experimental(root: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    patterns = ("experimental/*/op.py", "experimental/*/*/op.py")
    for path in sorted(path for pattern in patterns for path in root.glob(pattern)):
        if files.setdefault(path.parent.name, path) != path:
            raise UsageError(f"two operators have one name: {files[path.parent.name]} and {path}")
    return files


@functools.cache
def _load_operator(path: Path) -> Operator:
    operator = getattr(load_module(path), "OPERATOR", None)
    if not isinstance(operator, Operator):
        raise UsageError(f"{path} must set OPERATOR = Operator(...)")
    if operator.name != path.parent.name:
        raise UsageError(f"{path} declares {operator.name}, but its folder is {path.parent.name}")
    if path.parent.parent == PACKAGE / "operators":
        root = bundled_root()
    else:
        root = next(up.parent for up in path.parents[1:] if up.name == "experimental")
    bundled = root == bundled_root()
    lines = path.read_bytes().splitlines()
    line = next((n for n, text in enumerate(lines, 1) if text.startswith(b"OPERATOR")), 1)
    checkout = None
    if operator.repository:
        checkout = read_repository(root, operator.repository, operator.sources)
    return dataclasses.replace(
        operator,
        directory=path.parent,
        root=root,
        bundled=bundled,
        written_at=f"{path}:{line}",
        checkout=checkout,
    )
