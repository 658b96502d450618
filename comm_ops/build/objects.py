"""Compiles one source file, unless the cache has it.

A recipe (compiler, flags, file name) has a folder. In it, each `*.inputs` lists the files that a
compilation read, and `<state>.o` is the object for one content of such a list.
"""

import json
import logging
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.cache import cache_root, digest, locked, scratch_folder
from comm_ops.build.compiler import BuildError, Compiler, parse_depfile
from comm_ops.build.inputs import Inputs

log = logging.getLogger("comm_ops.build")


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
    ) -> None:
        self.compiler = compiler
        self.source = source
        self.include_dirs = include_dirs
        self.inputs = inputs
        self.arguments = [*flags, *(f"-I{folder}" for folder in include_dirs), "-c", str(source)]
        self.key = digest(compiler.identity, [inputs.portable(word) for word in self.arguments])
        self.folder = cache_root() / "objects" / self.key
        self._asked_at = time.time_ns()

    def find(self) -> CompiledObject | None:
        for listing in self.folder.glob("*.inputs"):
            names = json.loads(listing.read_bytes())
            path = self.folder / f"{self.inputs.state(names)}.o"
            if path.exists():
                return CompiledObject(path, names)
        return None

    def make(self) -> CompiledObject:
        own_content = self.inputs.state([self.inputs.portable(self.source)])
        with locked(f"object-{self.key}-{own_content}"), scratch_folder() as scratch:
            if found := self.find():
                return found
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
                record = json.dumps([time.time_ns(), error.summary, error.output])
                _publish(scratch, failure, record)
                raise

    def _compile(self, scratch: Path) -> CompiledObject:
        log.info("compiling %s", self.source)
        output, depfile = scratch / "object.o", scratch / "object.d"
        arguments = [*self.arguments, *self.inputs.prefix_map_flags()]
        arguments += ["-MMD", "-MT", "object", "-MF", str(depfile), "-o", str(output)]
        previous_state = None
        while True:
            started = time.time_ns()
            warnings = self.compiler.run(arguments, f"{self.source} does not compile")
            read = [os.path.abspath(p) for p in parse_depfile(os.fsdecode(depfile.read_bytes()))]
            names = sorted({self.inputs.portable(path) for path in self._with_rivals(read)})
            state = self.inputs.reread().state(names)
            # A file saved during the compilation would file the old code under the new content.
            if state == previous_state or not any(_changed_since(p, started) for p in read):
                break
            previous_state = state
        path = self.folder / f"{state}.o"
        _publish(scratch, path.with_suffix(".log"), warnings)
        _publish(scratch, self.folder / f"{digest(names)}.inputs", json.dumps(names))
        output.rename(path)
        return CompiledObject(path, names)

    def _with_rivals(self, read: Sequence[str]) -> set[str]:
        """Adds the paths at which a new header would hide one that was read."""
        searched = [str(self.source.parent), *map(str, self.include_dirs)]
        paths = set(read)
        for path in read:
            for position, folder in enumerate(searched):
                if path.startswith(folder + os.sep):
                    paths.update(earlier + path[len(folder) :] for earlier in searched[:position])
        return paths


def _changed_since(path: str, moment: int) -> bool:
    try:
        return os.stat(path).st_ctime_ns >= moment
    except OSError:
        return True


def _publish(scratch: Path, path: Path, text: str) -> None:
    staged = scratch / path.name
    staged.write_text(text, encoding="utf-8")
    staged.rename(path)
