"""Compiles one source file, unless the cache has it.

A recipe (compiler, flags, file name) has a folder in listings/, with a listing for each set of
files that a compilation depended on. The recipe and the state of those files name an entry in
objects/, which holds the output or the errors.
"""

import logging
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build import precompiled
from comm_ops.build.cache import (
    cache_root,
    cached_folder,
    digest,
    is_intact,
    locked,
    repair_generated,
    scratch_folder,
    store_record,
)
from comm_ops.build.cache_records import read_record
from comm_ops.build.cache_users import children, hold
from comm_ops.build.compiler import BuildError, Compiler, parse_depfile
from comm_ops.build.dialect.own_names import YieldNames, clashing_names
from comm_ops.build.dialect.rewriting import Rewrite, compile_rewritten, identity_of
from comm_ops.build.digests import CLOCK_TICK_NS, signature_of
from comm_ops.build.inputs import Inputs
from comm_ops.build.leniency import PLAIN_FIELDS, may_need_plain_fields, with_errors_restored
from comm_ops.build.listing import Listing, list_dependencies
from comm_ops.build.missing_headers import NOT_FOUND, as_not_found, failing_headers, missing_headers
from comm_ops.errors import UsageError

log = logging.getLogger("comm_ops.build")

MOST_ATTEMPTS = 5
_SOURCE_ERROR = re.compile(r":\d+:\d+: error: ")
_LISTING_NAME = re.compile(r"[0-9a-f]{24}")
_OUTPUT, _WARNINGS, _ERRORS = "object.o", "warnings", "errors"
_Outcome = tuple[dict[str, str], list[str]]


@dataclass(frozen=True)
class CompiledObject:
    """The outcome of a compilation."""

    folder: Path
    listing: Listing

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def path(self) -> Path:
        return self.folder / _OUTPUT

    @property
    def failed(self) -> bool:
        return (self.folder / _ERRORS).exists()

    def warnings(self) -> str:
        return (self.folder / _WARNINGS).read_text(encoding="utf-8")

    def errors(self) -> str:
        return (self.folder / _ERRORS).read_text(encoding="utf-8")


class ObjectRecipe:
    def __init__(
        self,
        compiler: Compiler,
        source: Path,
        flags: Sequence[str],
        include_dirs: Sequence[Path],
        inputs: Inputs,
        standard_headers: Sequence[str] = (),
        rewrites: Sequence[Rewrite] = (),
        header_flags: Sequence[str] = (),
    ) -> None:
        self.compiler = compiler
        self.source = source
        self.flags = flags
        self.standard_headers = standard_headers
        self.rewrites = rewrites
        self.header_flags = header_flags
        self.include_dirs = include_dirs
        self.inputs = inputs
        self.options = [*flags, *(f"-I{folder}" for folder in include_dirs)]
        self.arguments = [*self.options, "-c", str(source)]
        words = [*map(inputs.portable, self.arguments), *map(identity_of, rewrites)]
        self.key = digest(compiler.identity_with(flags), words, standard_headers)

    def known_outcome(self) -> str | None:
        """The key of its object or errors, without checking the entry."""
        return next((each.key for each in self._candidates() if each.folder.is_dir()), None)

    def find(self) -> CompiledObject | None:
        found = self._intact_outcome()
        return None if found is None or found.failed else found

    def make(self) -> CompiledObject:
        outcome = self._outcome()
        if outcome.failed:
            raise BuildError(self._failure, self.inputs.located(outcome.errors()))
        return outcome

    @property
    def _failure(self) -> str:
        return f"{self.source} does not compile"

    def _candidates(self) -> Iterator[CompiledObject]:
        for path in children(hold("listings", self.key), _LISTING_NAME):
            if fields := read_record(path):
                listing = Listing(**fields)
                yield CompiledObject(hold("objects", self._key_for(listing)), listing)

    def _key_for(self, listing: Listing) -> str:
        return digest(self.key, listing.state(self.inputs))

    def _intact_outcome(self) -> CompiledObject | None:
        return next((each for each in self._candidates() if is_intact(each.folder)), None)

    def _outcome(self) -> CompiledObject:
        repair_generated(self.include_dirs)
        own_content = self.inputs.state([self.inputs.portable(self.source)])
        with locked(f"object-{self.key}-{own_content}"):
            self.inputs = self.inputs.reread()
            if found := self._intact_outcome():
                return found
            try:
                return self._compile()
            except BuildError as error:
                if past := self._past_missing_headers(error.output):
                    return past
                raise

    def _past_missing_headers(self, output: str) -> CompiledObject | None:
        """The compiler stops at the first header that it cannot find. This gives all the errors."""
        names = missing_headers(self.compiler, self.arguments) if NOT_FOUND.search(output) else []
        if not names:
            return None
        folders = [*self.include_dirs, failing_headers(names)]
        again = ObjectRecipe(
            self.compiler,
            self.source,
            self.flags,
            folders,
            self.inputs,
            self.standard_headers,
            self.rewrites,
            self.header_flags,
        )
        outcome = again._outcome()
        if not outcome.failed:
            return None
        self.inputs = again.inputs
        return self._store(outcome.listing, {_ERRORS: as_not_found(outcome.errors())}, None)

    def _compile(self) -> CompiledObject:
        arguments = [*self.options, *self.inputs.prefix_map_flags()]
        standard = self._standard_headers()
        if standard:
            arguments = ["-include", str(standard.folder / precompiled.HEADER_NAME), *arguments]
        log.info("%s %s", "scanning" if "-E" in self.flags else "compiling", self.source)
        previous_key = None
        for _ in range(MOST_ATTEMPTS):
            with scratch_folder() as scratch:
                started, places = time.time_ns(), self._places()
                searched = self.compiler.include_path(self.flags)
                # From here on, a save gets a time after `started`.
                time.sleep(max(0, started + CLOCK_TICK_NS - time.time_ns()) / 1e9)
                texts, read = self._run_leniently(arguments, scratch)
                if standard:
                    read = [path for path in read if not path.startswith(str(standard.folder))]
                    read += standard.listing.installed_files
                self.inputs = self.inputs.reread()
                own_folders = [str(folder) for folder in (self.source.parent, *self.include_dirs)]
                listing = list_dependencies(read, own_folders, searched, self.flags, self.inputs)
                key = self._key_for(listing)
                # A file saved during the compilation would file the old code under the new content.
                changed = places != self._places() or listing.changed_since(started, self.inputs)
                if key == previous_key or not changed:
                    return self._store(listing, texts, scratch / _OUTPUT)
                previous_key = key
        raise UsageError(f"{self.source} or a header of it keeps changing while it is compiled")

    def _standard_headers(self) -> CompiledObject | None:
        if not self.standard_headers:
            return None
        header = precompiled.header_of(self.standard_headers)
        flags = precompiled.header_flags(self.header_flags or self.flags)
        recipe = ObjectRecipe(self.compiler, header, flags, (), Inputs(None, debug=False))
        return recipe.find() or recipe.make()

    def _places(self) -> list[str]:
        """Changes if one of the searched folders is replaced, or gains or loses a file."""
        root = cache_root()
        folders = (f for f in (self.source.parent, *self.include_dirs) if f.is_dir())
        return [
            signature_of(folder.stat()) for folder in folders if not folder.is_relative_to(root)
        ]

    def _run_leniently(self, arguments: Sequence[str], scratch: Path) -> _Outcome:
        """Tries again where the simulator's own headers may have caused the errors."""
        first = self._run(arguments, scratch, self.rewrites)
        if may_need_plain_fields(first[0].get(_ERRORS, "")):
            arguments = [PLAIN_FIELDS, *arguments]
            first = self._run(arguments, scratch, self.rewrites)
        names: set[str] = set()
        texts, read = first
        # The values of an enumeration clash only once its own name no longer does.
        while more := clashing_names(self.inputs.located(texts.get(_ERRORS, ""))) - names:
            names |= more
            rewrites: list[Rewrite] = [YieldNames(tuple(sorted(names))), *self.rewrites]
            texts, read = self._run(arguments, scratch, rewrites)
        return first if _ERRORS in texts else (texts, read)

    def _run(
        self, arguments: Sequence[str], scratch: Path, rewrites: Sequence[Rewrite]
    ) -> _Outcome:
        """Returns the entry's texts by name, and the files that were read."""
        depfile = scratch / "object.d"
        arguments = [*arguments, "-MD", "-MT", "object", "-MF", str(depfile)]
        try:
            warned = self._run_compiler(arguments, scratch / _OUTPUT, rewrites)
            printed = with_errors_restored(warned)
            failed = printed != warned
        except BuildError as error:
            printed, failed = with_errors_restored(error.output), True
            # A killed compiler may do better the next time.
            if not depfile.exists() or not _is_the_sources_fault(printed):
                raise BuildError(self._failure, printed) from None
        if not depfile.exists():
            raise BuildError(self._failure, printed or "the compiler wrote nothing")
        texts = {_ERRORS if failed else _WARNINGS: self.inputs.portable_message(printed)}
        return texts, parse_depfile(os.fsdecode(depfile.read_bytes()))

    def _run_compiler(
        self, arguments: Sequence[str], output: Path, rewrites: Sequence[Rewrite]
    ) -> str:
        if not rewrites:
            return self.compiler.run([*arguments, "-c", self.source, "-o", output], self._failure)
        return compile_rewritten(
            self.compiler, self.source, rewrites, arguments, output, self._failure
        )

    def _store(
        self, listing: Listing, texts: dict[str, str], output: Path | None
    ) -> CompiledObject:
        def fill(folder: Path) -> None:
            for name, text in texts.items():
                (folder / name).write_text(text, encoding="utf-8")
            if _ERRORS in texts or output is None or not output.exists():
                return
            if self.source.name == precompiled.HEADER_NAME:
                shutil.copyfile(self.source, folder / self.source.name)
                output.rename(folder / f"{self.source.name}.gch")
            else:
                output.rename(folder / _OUTPUT)

        folder = cached_folder("objects", self._key_for(listing), fill)
        record = hold("listings", self.key) / digest(vars(listing))
        if read_record(record) is None:
            store_record(record, vars(listing))
        return CompiledObject(folder, listing)


def _is_the_sources_fault(output: str) -> bool:
    other_causes = ("fatal error", "Fatal error", "internal compiler error", "out of memory")
    return bool(_SOURCE_ERROR.search(output)) and not any(each in output for each in other_causes)
