"""`comm-ops adopt`: describes a checkout once, and drafts its operators."""

import contextlib
import dataclasses
import functools
import os
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.cache import CacheError
from comm_ops.build.compiler import BuildError
from comm_ops.build.sim_gaps import gaps_in
from comm_ops.build.sim_library import simulator_library
from comm_ops.build.sim_own_api import OwnApi
from comm_ops.build.sim_sources import OperatorSources, checkout_top
from comm_ops.declaration.catalog import find_operator, project_operator_files
from comm_ops.errors import UsageError
from comm_ops.scaffold.adopt import drafted_files
from comm_ops.scaffold.build_files import BuildFiles, cmake_project_of
from comm_ops.scaffold.build_needs import NeedsFinder
from comm_ops.scaffold.description import Description
from comm_ops.scaffold.discovery import FoundOperator, free_name
from comm_ops.scaffold.includes import Checkout
from comm_ops.scaffold.literals import literal
from comm_ops.scaffold.project import add_operator


@dataclass(frozen=True)
class Outcome:
    operator: FoundOperator
    verdict: str  # drafted, kept, skipped or failed
    detail: str = ""


class Adoption:
    def __init__(self, start: Path, project: Path) -> None:
        self._project = project
        versioned = (up for up in (start, *start.parents) if (up / ".git").exists())
        self._root = next(versioned, None) or _outermost_project(start)
        self.description = Description(project, self._root)
        self._finders: dict[Path, NeedsFinder] = {}
        self._existing = project_operator_files(project)

    def describe(self, operators: Sequence[FoundOperator]) -> str:
        """Says whether the description was written, extended or kept."""
        new = {o.folder: self._finder(o.folder) for o in operators if not self._adopted_as(o)}
        for folder in sorted(new, key=lambda each: new[each].build_files.top):
            self.description.cover(folder, new[folder])
        return self.description.save()

    def draft(self, operators: Sequence[FoundOperator], jobs: int) -> Iterator[Outcome]:
        # A compiler that is missing or broken is no fault of any operator.
        simulator_library()
        taken = {*self._existing, *(each.name for each in operators)}
        planned = []
        for each in operators:
            adopted = self._adopted_as(each)
            name = adopted or each.name
            if not adopted and name in self._existing:
                rival = self._source_of(name)
                name = free_name(name, each.folder, rival, taken, self._root)
                taken.add(name)
            planned.append(dataclasses.replace(each, name=name))
        pool = ThreadPoolExecutor(jobs)
        try:
            yield from pool.map(self._draft, planned)
        finally:
            pool.shutdown(cancel_futures=True)

    def _draft(self, operator: FoundOperator) -> Outcome:
        name, folder = operator.name, operator.folder
        if name in self._existing:
            return Outcome(operator, "kept")
        try:
            repository = self.description.settings_for(folder)
            own_api = OwnApi.of_project(self._project)
            given = OperatorSources(
                folder, op_type=operator.op_type, repository=repository, own_api=own_api
            )
            needs = self._finder(folder).find(given, jobs=1)
            if not needs.by_soc:
                socs = ", ".join(each.soc for each in needs.opdef.configs)
                return Outcome(operator, "skipped", f"it is only for {socs or 'other processors'}")
            files = drafted_files(name, self._project, needs, self.description.name)
            # A golden may be there from before, when only op.py was deleted to be drafted anew.
            new = {
                path: text for path, text in files.items() if not (self._project / path).exists()
            }
            add_operator(self._project, name, new)
        except CacheError:
            raise
        except BuildError as error:
            gaps = gaps_in(error.output).text(most_others=5)
            return Outcome(operator, "failed", f"its OpDef cannot be read\n{gaps}")
        except (UsageError, OSError) as error:
            return Outcome(operator, "failed", str(error))
        except Exception:
            # Not even a fault of our own may stop the other operators.
            return Outcome(operator, "failed", traceback.format_exc(limit=-3).rstrip())
        return Outcome(operator, "drafted")

    def _finder(self, folder: Path) -> NeedsFinder:
        top = cmake_project_of(folder, self._root) or self._root
        if top not in self._finders:
            # A project that is one folder of operators may take headers from beside itself.
            searched = checkout_top(top) if top == folder and top != self._root else top
            self._finders[top] = NeedsFinder(Checkout(searched), BuildFiles(top, self._root))
        return self._finders[top]

    def _adopted_as(self, operator: FoundOperator) -> str | None:
        """The project's operator with these sources, under whatever name."""
        written = literal(os.path.relpath(operator.folder, self._root)).encode()
        for name in sorted(self._existing, key=lambda name: name != operator.name):
            if name == operator.name or written in self._texts[name]:
                try:
                    ours = find_operator(name, self._project)
                except UsageError:
                    # The user is in the middle of editing it.
                    if name.startswith(operator.name):
                        return name
                    continue
                if ours.source_dir == operator.folder and operator.op_type in ("", ours.op_type):
                    return name
        return None

    def _source_of(self, name: str) -> Path:
        with contextlib.suppress(UsageError):
            return find_operator(name, self._project).source_dir
        return self._project

    @functools.cached_property
    def _texts(self) -> dict[str, bytes]:
        return {name: path.read_bytes() for name, path in self._existing.items()}


def _outermost_project(start: Path) -> Path:
    """For a checkout that git does not keep: the top of the folders that build it."""
    marks = ("build.sh", "CMakeLists.txt")
    root = start
    while root != root.parent and any((root.parent / name).is_file() for name in marks):
        root = root.parent
    return checkout_top(root) if not any((root / name).is_file() for name in marks) else root
