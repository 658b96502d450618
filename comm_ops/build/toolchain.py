"""Builds a shared library or a program. Everything native in comm-ops is compiled through here."""

import json
import logging
import os
import platform
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from comm_ops.build.cache import cached_folder, digest, is_intact, link_to
from comm_ops.build.cache_place import name_in_cache
from comm_ops.build.cache_users import hold
from comm_ops.build.compiler import BuildError, Compiler, find_compiler
from comm_ops.build.dialect.rewriting import Rewrite, identity_of
from comm_ops.build.digests import content_of
from comm_ops.build.inputs import PACKAGE_DIR, Inputs
from comm_ops.build.listing import Listing, joined
from comm_ops.build.objects import MOST_ATTEMPTS, CompiledObject, ObjectRecipe
from comm_ops.errors import UsageError

NATIVE_DIR = PACKAGE_DIR / "native"
PREBUILT_DIR = PACKAGE_DIR / "prebuilt"
STAMP_FORMAT = 2
_STAMP_NAME = "stamp.json"

log = logging.getLogger("comm_ops.build")


@dataclass(frozen=True)
class Source:
    """A source file with flags of its own. It may be listed several times with different flags."""

    path: Path
    flags: Sequence[str] = ()
    include_dirs: Sequence[Path] = ()  # searched before the target's
    standard_headers: Sequence[str] = ()  # such as "vector": included first, and precompiled
    rewrites: Sequence[Rewrite] = ()  # edit its preprocessed text, in this order
    header_flags: Sequence[str] = ()  # for `standard_headers`, in place of most of `flags`


@dataclass(frozen=True)
class Target:
    name: str  # the file's name; one that ends in ".so" is a shared library, and that is its soname
    sources: Sequence[Path | Source]
    include_dirs: Sequence[Path] = ()
    flags: Sequence[str] = ()  # come after the defaults, so "-O3" or "-g" wins
    libraries: Sequence[Path] = ()  # shared libraries to link; the result finds them by itself
    link_flags: Sequence[str] = ()
    debug: bool = False  # -O0 -g in place of -O2
    warnings: bool = True  # -Wall -Wextra; with COMM_OPS_WERROR=1 any warning fails the build
    # A folder whose location does not matter: equal sources in another place share the build, and
    # a wheel can carry it. File names in the binary are then relative to it. comm_ops/native and
    # the cache always count as such.
    root: Path | None = None


def build(target: Target, jobs: int | None = None) -> Path:
    """The built file, from the wheel or the cache where possible. Safe under concurrent callers."""
    inputs = Inputs(target.root, debug=target.debug)
    sources = [_complete(source, target) for source in target.sources]
    recipe = _recipe_key(target, sources, inputs)
    if prebuilt := _find_prebuilt(recipe, inputs):
        return prebuilt

    compiler = find_compiler()
    libraries = [_library_identity(library) for library in target.libraries]
    linking = [recipe, libraries, target.link_flags, compiler.linker_identity(target.link_flags)]
    strict = target.warnings and os.environ.get("COMM_OPS_WERROR") == "1"
    # A warm build reads no object, so it need not check them.
    keys = [_object_recipe(compiler, source, inputs).known_outcome() for source in sources]
    if all(keys) and not strict and is_intact(folder := hold("binaries", digest(linking, keys))):
        return folder / target.name

    objects, inputs = _current_objects(compiler, sources, inputs, jobs)
    for source, compiled in zip(sources, objects, strict=True):
        if strict and (warnings := inputs.located(compiled.warnings())):
            raise BuildError(f"{source.path} has warnings, and COMM_OPS_WERROR is 1", warnings)

    def link(folder: Path) -> None:
        _link(compiler, target, objects, folder)
        listing = joined([compiled.listing for compiled in objects])
        stamp = {"format": STAMP_FORMAT, "recipe": recipe, "inputs": vars(listing)}
        stamp["state"] = listing.own_state(inputs)
        (folder / _STAMP_NAME).write_text(json.dumps(stamp))

    key = digest(linking, [compiled.key for compiled in objects])
    return cached_folder("binaries", key, link) / target.name


def compiled_objects(target: Target, jobs: int | None = None) -> list[CompiledObject]:
    """One for each source. Nothing is linked, and `build` reuses them."""
    sources = [_complete(source, target) for source in target.sources]
    inputs = Inputs(target.root, debug=target.debug)
    return _current_objects(find_compiler(), sources, inputs, jobs)[0]


def known_outcomes(target: Target) -> list[str | None]:
    """For each source, a name for its object or its errors, or None if the cache has neither."""
    compiler, inputs = find_compiler(), Inputs(target.root, debug=target.debug)
    sources = (_complete(source, target) for source in target.sources)
    return [_object_recipe(compiler, source, inputs).known_outcome() for source in sources]


def is_compiled(target: Target) -> bool:
    """Whether the cache has the objects of all its sources."""
    compiler, inputs = find_compiler(), Inputs(target.root, debug=target.debug)
    recipes = (_object_recipe(compiler, _complete(s, target), inputs) for s in target.sources)
    return all(recipe.find() for recipe in recipes)


def compile_failures(target: Target, jobs: int | None = None) -> list[BuildError]:
    """Compiles every source, whatever fails, and links nothing. `build` reuses the objects."""
    compiler, inputs = find_compiler(), Inputs(target.root, debug=target.debug)

    def failure(source: Path | Source) -> BuildError | None:
        recipe = _object_recipe(compiler, _complete(source, target), inputs)
        try:
            recipe.find() or recipe.make()
        except BuildError as error:
            return error
        return None

    with _pool(jobs) as pool:
        return [error for error in pool.map(failure, target.sources) if error]


def sources_of_built(built: Path) -> list[Path]:
    """The source files of a result of `build`, apart from those in movable folders."""
    stamp = built.parent / _STAMP_NAME
    names = json.loads(stamp.read_bytes())["inputs"]["files"] if stamp.exists() else []
    return [Path(name) for name in names if name.startswith("/") and name.endswith((".cpp", ".cc"))]


def export_prebuilt(built: Path, prebuilt_dir: Path, subfolder: str = "") -> None:
    """Copies a result of `build` to what will be a wheel's PREBUILT_DIR.

    Libraries that others link go at the top, where those in a subfolder find them.
    """
    stamp = json.loads((built.parent / _STAMP_NAME).read_bytes())
    stamp["file"] = os.path.join(subfolder, built.name)
    (prebuilt_dir / subfolder).mkdir(parents=True, exist_ok=True)
    shutil.copy(built, prebuilt_dir / stamp["file"])
    (prebuilt_dir / f"{stamp['recipe']}.json").write_text(json.dumps(stamp))


def _complete(source: Path | Source, target: Target) -> Source:
    """The source with all its flags, and absolute paths."""
    if not isinstance(source, Source):
        source = Source(source)
    flags = ["-std=c++17", "-fPIC", "-pthread", *(["-O0", "-g"] if target.debug else ["-O2"])]
    flags += ["-Wall", "-Wextra"] if target.warnings else []
    return Source(
        Path(os.path.abspath(source.path)),
        [*flags, *target.flags, *source.flags],
        [Path(os.path.abspath(folder)) for folder in (*source.include_dirs, *target.include_dirs)],
        source.standard_headers,
        source.rewrites,
        source.header_flags,
    )


def _object_recipe(compiler: Compiler, source: Source, inputs: Inputs) -> ObjectRecipe:
    return ObjectRecipe(
        compiler,
        source.path,
        source.flags,
        source.include_dirs,
        inputs,
        source.standard_headers,
        source.rewrites,
        source.header_flags,
    )


def _pool(jobs: int | None) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(jobs or len(os.sched_getaffinity(0)))


def _recipe_key(target: Target, sources: Sequence[Source], inputs: Inputs) -> str:
    """Names how the target is built, leaving out the compiler and the files' content."""
    commands = [
        (s.path, *s.flags, *s.include_dirs, *s.standard_headers, *map(identity_of, s.rewrites))
        for s in sources
    ]
    return digest(
        platform.machine(),
        target.name,
        [[inputs.portable(str(w)) for w in words] for words in commands],
        [library.name for library in target.libraries],
        [inputs.portable(flag) for flag in target.link_flags],
    )


def _find_prebuilt(recipe: str, inputs: Inputs) -> Path | None:
    try:
        stamp = json.loads((PREBUILT_DIR / f"{recipe}.json").read_bytes())
    except FileNotFoundError:
        return None
    if stamp["format"] != STAMP_FORMAT:
        return None
    current = Listing(**stamp["inputs"]).own_state(inputs) == stamp["state"]
    return PREBUILT_DIR / stamp["file"] if current else None


def _library_identity(library: Path) -> tuple[str, str | None]:
    name = name_in_cache(library)
    return name, content_of(library) if os.path.isabs(name) else None


def _current_objects(
    compiler: Compiler, sources: Sequence[Source], inputs: Inputs, jobs: int | None
) -> tuple[list[CompiledObject], Inputs]:
    """With the view of the files that they all fit. An edit meanwhile must not mix two versions."""
    for _ in range(MOST_ATTEMPTS):
        inputs = inputs.reread()
        recipes = [_object_recipe(compiler, source, inputs) for source in sources]
        found = [recipe.find() for recipe in recipes]
        if all(found):
            return [each for each in found if each], inputs
        _compile_missing([r for r, hit in zip(recipes, found, strict=True) if not hit], jobs)
    changing = next(r.source for r, hit in zip(recipes, found, strict=True) if not hit)
    raise UsageError(f"{changing} or a header of it keeps changing while it is built")


def _compile_missing(recipes: Sequence[ObjectRecipe], jobs: int | None) -> None:
    pool = _pool(jobs)
    try:
        # Only the first failure is shown: a broken header would repeat itself in every source.
        list(pool.map(ObjectRecipe.make, recipes))
    finally:
        pool.shutdown(cancel_futures=True)


def _link(
    compiler: Compiler, target: Target, objects: Sequence[CompiledObject], folder: Path
) -> None:
    log.info("linking %s", target.name)
    # Links beside the result let it name its libraries by $ORIGIN, which survives being packed.
    for library in target.libraries:
        links = (path for path in library.parent.glob("*.so") if path.is_symlink())
        indirect = [path.parent / path.readlink() for path in links]
        for needed in (Path(os.path.abspath(path)) for path in (library, *indirect)):
            if needed.name != target.name and not (folder / needed.name).is_symlink():
                link_to(needed, folder / needed.name)
    shared = ["-shared", f"-Wl,-soname,{target.name}"] if target.name.endswith(".so") else []
    compiler.run(
        [
            *shared,
            "-pthread",
            *(compiled.path for compiled in objects),
            f"-L{folder}",
            *(f"-l:{library.name}" for library in target.libraries),
            # RPATH, unlike RUNPATH, outranks the LD_LIBRARY_PATH of someone else's package.
            "-Wl,--disable-new-dtags,-rpath,$ORIGIN:$ORIGIN/..",
            *target.link_flags,
            "-o",
            folder / target.name,
        ],
        f"{target.name} does not link",
    )
