"""Builds every dtype and key of an operator, and goes on past each failure to list them all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from comm_ops.build.cache import CacheError
from comm_ops.build.compiler import BuildError
from comm_ops.build.direct_operator import bound_functions, build_direct_operator
from comm_ops.build.settings import BuildSettings
from comm_ops.build.sim_agreement import declared_combinations, require_agreement
from comm_ops.build.sim_as_cann import cann_refusals
from comm_ops.build.sim_errors import find_gaps
from comm_ops.build.sim_gaps import Gap, Gaps, gaps_in
from comm_ops.build.sim_host import HostFiles
from comm_ops.build.sim_kernel_choice import choose_kernel
from comm_ops.build.sim_kernels import generate_kernels
from comm_ops.build.sim_opdef import GE_TYPES, HostCode, OpDef, SocConfig, read_opdef_alone
from comm_ops.build.sim_operator import SimBuilder, find_config, find_opdef, unknown_chips
from comm_ops.build.sim_sources import sources_of
from comm_ops.build.sim_tiling_text import tiling_classes_in
from comm_ops.build.toolchain import Source
from comm_ops.declaration.operator import Operator
from comm_ops.declaration.socs import SOCS
from comm_ops.errors import UsageError


@dataclass
class CheckResult:
    name: str
    soc: str = ""
    combinations: int = 0  # of dtypes
    keys: int = 0
    gaps: dict[str, Gaps] = field(default_factory=dict)  # by part: such as host or kernel
    notes: list[str] = field(default_factory=list)
    skipped: str = ""  # why there was nothing to build

    @property
    def verdict(self) -> str:
        return "fails" if self.gaps else "skipped" if self.skipped else "builds"

    def add(self, part: str, gaps: Gaps) -> None:
        if gaps:
            self.gaps[part] = self.gaps.get(part, Gaps()) | gaps

    @contextmanager
    def recording(self, part: str) -> Iterator[None]:
        try:
            yield
        except CacheError:
            raise
        except BuildError as error:
            self.add(part, gaps_in(error.output))
        except UsageError as error:
            self.add_error(part, str(error))

    def add_error(self, part: str, message: str) -> None:
        self.add(part, Gaps(others=(Gap(message, "", 0, message),)))


def check_operator(
    operator: Operator, soc: str | None, *, declared_only: bool = False, jobs: int | None = None
) -> CheckResult:
    """Without `soc`, it takes the first of ours that the OpDef has."""
    result = CheckResult(operator.name, soc or "")
    if operator.direct:
        return _check_direct(operator, soc or next(iter(SOCS)), jobs)
    if not operator.has_ascendc and not operator.checkout:
        result.skipped = "it has no Ascend C source"
        return result
    with result.recording("declaration"):
        opdef = None
        files = HostFiles(sources_of(operator, soc or next(iter(SOCS))))
        with result.recording("host"):
            opdef = read_opdef_alone(files, jobs)
        known = [each.soc for each in opdef.configs] if opdef else list(SOCS)
        result.soc = soc or next((each for each in SOCS if each in known), "")
        if result.soc not in known:
            result.skipped = f"its OpDef is only for {', '.join(known) or 'other processors'}"
            return result
        builder = SimBuilder(operator, BuildSettings("sim", result.soc, jobs=jobs))
        result.notes += builder.op_api.notes
        _Check(builder, result, declared_only).run(opdef)
    return result


def _check_direct(operator: Operator, soc: str, jobs: int | None) -> CheckResult:
    """Its host code decides which kernels there are, so one build has them all."""
    result = CheckResult(operator.name, soc, combinations=len(operator.rows))
    with result.recording("declaration"):
        bound_functions(operator)
    if all(file.is_file() for file in operator.direct_files):
        with result.recording("source"):
            build_direct_operator(operator, BuildSettings("sim", soc, jobs=jobs))
    return result


@dataclass
class _Check:
    builder: SimBuilder
    result: CheckResult
    declared_only: bool

    def run(self, opdef: OpDef | None) -> None:
        builder, result = self.builder, self.result
        host = self._read_host()
        with result.recording("host"):
            opdef = find_opdef(builder.operator, host) if host else opdef
        if opdef is None:
            result.notes.append("its kernel and op_api are not checked, since they need the OpDef")
            return
        result.notes += unknown_chips(opdef)
        config = next(each for each in opdef.configs if each.soc == result.soc)
        with result.recording("host"):
            find_config(opdef, result.soc)
        with result.recording("declaration"):
            has_op_api = bool(builder.op_api.entry_file)
            require_agreement(builder.operator, opdef, config, has_op_api=has_op_api)
        if not self._compile("host", builder.op_api_sources(opdef, config)):
            result.notes.append(
                "op_api=False in op.py leaves out its op_api, which does not compile"
            )
        combinations = self._combinations(config)
        with result.recording("kernel"):
            self._compile_kernel(host, opdef, config, combinations)
        if host and not {"host", "kernel"} & {*result.gaps}:
            with self._linking():
                builder.link(host, opdef, config, combinations)
        if files := dict.fromkeys(file for _, file in builder.linker.traps.values()):
            names = ", ".join(os.path.relpath(file, builder.sources.folder) for file in files)
            result.notes.append(f"a call fails if it reaches what could not be built: {names}")

    def _read_host(self) -> HostCode | None:
        if self._compile("host", self.builder.host_sources()):
            with self._linking():
                return self.builder.read_host()
        return None

    def _compile_kernel(
        self, host: HostCode | None, opdef: OpDef, config: SocConfig, combinations: list[int]
    ) -> None:
        files, config = choose_kernel(self.builder.sources, opdef, config)
        classes = host.tiling_classes if host else tiling_classes_in(self.builder.host_sources())
        kernels = generate_kernels(files, opdef, config, classes, combinations, False)
        self.result.keys = len({each.instance.key for each in kernels.binaries})
        self._compile("kernel", kernels.sources)

    def _combinations(self, config: SocConfig) -> list[int]:
        if self.declared_only:
            chosen = declared_combinations(self.builder.operator, config)
        else:
            types = [t for each in config.tensors for t in (each.types, each.kernel_types) if t]
            unknown = {name for each in types for name in each} - {*GE_TYPES}
            every = range(config.combinations)
            chosen = [i for i in every if not any(each[i] in unknown for each in types)]
            if unknown:
                self.result.notes.append(
                    f"{len(every) - len(chosen)} of its dtype combinations are left out: the "
                    f"simulator does not support {', '.join(sorted(unknown))}"
                )
        self.result.combinations = len(chosen)
        if not chosen:
            raise UsageError("it has no combination of dtypes that the simulator supports")
        return chosen

    def _compile(self, part: str, sources: list[Source]) -> bool:
        gaps = find_gaps(sources, warnings=self.builder.warnings, jobs=self.builder.settings.jobs)
        self.result.add(part, gaps)
        if sources and not gaps:
            self.result.notes += cann_refusals(sources, self.result.soc, self.builder.settings.jobs)
        return not gaps

    @contextmanager
    def _linking(self) -> Iterator[None]:
        """A symbol whose file does not compile is reported by what that file misses."""
        linker = self.builder.linker
        with self.result.recording("host"):
            try:
                yield
            except BuildError:
                if not linker.broken:
                    raise
                self._compile("host", linker.broken)
                names = tuple(Gap(name, "", 0, "undefined reference") for name in linker.undefined)
                self.result.add("host", Gaps(names=names))
