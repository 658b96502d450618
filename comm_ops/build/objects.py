"""Compiles one source file, unless the cache has it.

A recipe (compiler, flags, file name) has a folder. In it, each `*.inputs` lists the files that a
compilation read, and `<state>.o` is the object for one content of such a list. If that content
does not compile, there is `<state>.errors` instead.
"""

import json
import logging
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.cache import cache_root, digest, locked, scratch_folder
from comm_ops.build.compiler import BuildError, Compiler, parse_depfile
from comm_ops.build.inputs import Inputs
from comm_ops.build.leniency import with_errors_restored
from comm_ops.build.missing_headers import NOT_FOUND, as_not_found, failing_headers, missing_headers
from comm_ops.build.precompiled import precompiled_header

log = logging.getLogger("comm_ops.build")

_SOURCE_ERROR = re.compile(r":\d+:\d+: error: ")


@dataclass(frozen=True)
class CompiledObject:
    path: Path
    inputs: list[str]  # portable names

    def warnings(self) -> str:
        return self.path.with_suffix(".log").read_text(encoding="utf-8")


class ObjectRecipe:
    def __init__(
        self,
        compiler: Compiler,
        source: Path,
        flags: Sequence[str],
        include_dirs: Sequence[Path],
        inputs: Inputs,
        standard_headers: Sequence[str] = (),
    ) -> None:
        self.compiler = compiler
        self.source = source
        self.flags = flags
        self.standard_headers = standard_headers
        self.include_dirs = include_dirs
        self.inputs = inputs
        self.arguments = [*flags, *(f"-I{folder}" for folder in include_dirs), "-c", str(source)]
        words = [inputs.portable(word) for word in (*self.arguments, *standard_headers)]
        self.key = digest(compiler.identity, words)
        self.folder = cache_root() / "objects" / self.key
        self._asked_at = time.time_ns()

    def find(self, suffix: str = ".o") -> CompiledObject | None:
        for listing in self.folder.glob("*.inputs"):
            names = json.loads(listing.read_bytes())
            path = self.folder / f"{self.inputs.state(names)}{suffix}"
            if path.exists():
                return CompiledObject(path, names)
        return None

    def make(self) -> CompiledObject:
        own_content = self.inputs.state([self.inputs.portable(self.source)])
        with locked(f"object-{self.key}-{own_content}"), scratch_folder() as scratch:
            if found := self.find():
                return found
            if failed := self.find(".errors"):
                errors = failed.path.read_text(encoding="utf-8")
                raise BuildError(self._failure, self.inputs.located(errors))
            self.folder.mkdir(parents=True, exist_ok=True)
            # Ranks that waited for a failing compilation share its error instead of repeating it.
            failure = self.folder / f"{digest(self.source, own_content)}.failed"
            if failure.exists():
                failed_at, summary, output = json.loads(failure.read_bytes())
                if failed_at > self._asked_at:
                    raise BuildError(summary, output)
            try:
                return self._compile(scratch)
            except BuildError as error:
                output = self._past_missing_headers(error.output)
                _publish(scratch, failure, json.dumps([time.time_ns(), error.summary, output]))
                raise BuildError(error.summary, output) from None

    @property
    def _failure(self) -> str:
        return f"{self.source} does not compile"

    def _past_missing_headers(self, output: str) -> str:
        """The compiler stops at the first header that it cannot find. This gives all the errors."""
        if not NOT_FOUND.search(output):
            return output
        names = missing_headers(self.compiler, self.arguments)
        if not names:
            return output
        folders = [*self.include_dirs, failing_headers(names)]
        again = ObjectRecipe(
            self.compiler, self.source, self.flags, folders, self.inputs, self.standard_headers
        )
        try:
            again.make()
        except BuildError as error:
            return as_not_found(error.output)
        return output

    def _compile(self, scratch: Path) -> CompiledObject:
        log.info("%s %s", "scanning" if "-E" in self.flags else "compiling", self.source)
        output, depfile = scratch / "object.o", scratch / "object.d"
        arguments = [*self.arguments, *self.inputs.prefix_map_flags()]
        prefix = None
        if self.standard_headers:
            prefix = str(precompiled_header(self.compiler, self.standard_headers, self.flags))
            arguments = ["-include", prefix, *arguments]
        arguments += ["-MMD", "-MT", "object", "-MF", str(depfile), "-o", str(output)]
        previous_state = None
        while True:
            started = time.time_ns()
            failure = None
            try:
                printed = self._run(arguments)
            except BuildError as error:
                # A missing header, a full disk or a killed compiler may be gone the next time.
                if not depfile.exists() or not _is_the_sources_fault(error.output):
                    raise
                failure, printed = error, error.output
            read = [os.path.abspath(p) for p in parse_depfile(os.fsdecode(depfile.read_bytes()))]
            read = [path for path in read if path != prefix]
            names = sorted({self.inputs.portable(path) for path in self._with_rivals(read)})
            state = self.inputs.reread().state(names)
            # A file saved during the compilation would file the old code under the new content.
            if state == previous_state or not any(_changed_since(p, started) for p in read):
                break
            previous_state = state
        path = self.folder / f"{state}.o"
        if failure:
            _publish(scratch, path.with_suffix(".errors"), self.inputs.portable(printed))
        else:
            _publish(scratch, path.with_suffix(".log"), printed)
        _publish(scratch, self.folder / f"{digest(names)}.inputs", json.dumps(names))
        if failure:
            raise failure
        output.rename(path)
        return CompiledObject(path, names)

    def _run(self, arguments: Sequence[str]) -> str:
        try:
            printed = self.compiler.run(arguments, self._failure)
        except BuildError as error:
            raise BuildError(error.summary, with_errors_restored(error.output)) from None
        if (restored := with_errors_restored(printed)) != printed:
            raise BuildError(self._failure, restored)
        return printed

    def _with_rivals(self, read: Sequence[str]) -> set[str]:
        """Adds the paths at which a new header would hide one that was read."""
        searched = [str(self.source.parent), *map(str, self.include_dirs)]
        paths = set(read)
        for path in read:
            for position, folder in enumerate(searched):
                if path.startswith(folder + os.sep):
                    paths.update(earlier + path[len(folder) :] for earlier in searched[:position])
        return paths


def _is_the_sources_fault(output: str) -> bool:
    other_causes = ("fatal error", "Fatal error", "internal compiler error", "out of memory")
    return bool(_SOURCE_ERROR.search(output)) and not any(each in output for each in other_causes)


def _changed_since(path: str, moment: int) -> bool:
    try:
        return os.stat(path).st_ctime_ns >= moment
    except OSError:
        return True


def _publish(scratch: Path, path: Path, text: str) -> None:
    staged = scratch / path.name
    staged.write_text(text, encoding="utf-8")
    staged.rename(path)
