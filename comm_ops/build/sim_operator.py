"""Builds an Ascend C operator for the simulator, from the same sources that CANN takes."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from comm_ops.build.cache import generated_folder
from comm_ops.build.runtime import runtime_library
from comm_ops.build.settings import BuildSettings, BuiltOperator
from comm_ops.build.sim_agreement import declared_combinations, require_agreement
from comm_ops.build.sim_entry import AclnnEntry
from comm_ops.build.sim_errors import explained
from comm_ops.build.sim_first_use import KernelsOnFirstUse
from comm_ops.build.sim_host import HOST_LINK_FLAGS, HostFiles
from comm_ops.build.sim_kernel_choice import choose_kernel
from comm_ops.build.sim_kernels import KernelRows
from comm_ops.build.sim_library import HOST_INCLUDES, simulator_library
from comm_ops.build.sim_link import HostLinker
from comm_ops.build.sim_op_api import op_api_of, own_headers
from comm_ops.build.sim_opdef import HostCode, OpDef, SocConfig, read_host_code
from comm_ops.build.sim_signature import signature_rule
from comm_ops.build.sim_sources import sources_of
from comm_ops.build.toolchain import Source, Target
from comm_ops.declaration.cann_versions import NO_ASCEND950, chosen_version, simulated_version
from comm_ops.declaration.operator import Operator
from comm_ops.errors import UsageError
from comm_ops.results import WARNING

_MAX_GROUPS = 2


def build_sim_operator(operator: Operator, settings: BuildSettings) -> BuiltOperator:
    builder = SimBuilder(operator, settings)
    host = builder.read_host()
    opdef = find_opdef(operator, host)
    config = find_config(opdef, settings.soc)
    require_agreement(operator, opdef, config, has_op_api=bool(builder.op_api.entry_file))
    return builder.link(host, opdef, config, declared_combinations(operator, config))


class SimBuilder:
    """The steps of one operator's build."""

    def __init__(self, operator: Operator, settings: BuildSettings) -> None:
        self.operator, self.settings = operator, settings
        self.sources = sources_of(operator, settings.soc)
        self.files = HostFiles(self.sources)
        self.linker = HostLinker(self.files)
        self.op_api = op_api_of(operator, self.files)
        # Warnings about other people's code are not ours to report.
        self.warnings = operator.bundled

    def host_sources(self) -> list[Source]:
        return [self.files.source(path) for path in self.files.required]

    def op_api_sources(self, opdef: OpDef, config: SocConfig) -> list[Source]:
        if not self.op_api.entry_file:
            return []
        return [self.files.source(self.op_api.entry_file, [self._entry(opdef, config)[1]])]

    def read_host(self) -> HostCode:
        return read_host_code(
            self.host_sources(),
            debug=self.settings.debug,
            warnings=self.warnings,
            jobs=self.settings.jobs,
            link=self.linker.link,
        )

    def link(
        self, host: HostCode, opdef: OpDef, config: SocConfig, combinations: Sequence[int]
    ) -> BuiltOperator:
        operator, debug = self.operator, self.settings.debug
        kernel, config = choose_kernel(self.sources, opdef, config)
        entry, headers = self._entry(opdef, config)
        self.linker.generated_headers = [headers]
        with explained(kernel.kernel):
            rows, later = KernelRows(kernel, opdef, config, host.tiling_classes, debug), None
            if self.settings.kernels_on_first_use:
                later = KernelsOnFirstUse(rows, combinations, warnings=self.warnings)
            kernels = rows.all_keys(() if later else combinations)
            text = entry.source(kernels, kernel.options, signature_rule(operator, opdef, config))
            generated = generated_folder({"entry.cpp": text})
            callable_part = [Source(generated / "entry.cpp", ["-O0"], [headers, *HOST_INCLUDES])]
            callable_part += self.op_api_sources(opdef, config)
            target = Target(
                f"libcomm_ops_sim_{operator.name}.so",
                [*kernels.sources, *self.host_sources(), *callable_part],
                libraries=[simulator_library(), runtime_library()],
                link_flags=["-Wl,--no-undefined", "-Wl,-Bsymbolic", *HOST_LINK_FLAGS],
                debug=debug,
                warnings=self.warnings,
            )
            library = self.linker.link(target, self.settings.jobs)
        notes = (*self.op_api.notes, *unknown_chips(opdef))
        built = BuiltOperator(library, headers / entry.header_name, notes=notes, kernels=later)
        if not self.op_api.entry_file:
            return built
        # Callers of a hand-written op_api include its header, not the generated one.
        header, *extra = own_headers(self.op_api.entry_file, operator.aclnn_name)
        return dataclasses.replace(built, header=header, extra_headers=tuple(extra))

    def _entry(self, opdef: OpDef, config: SocConfig) -> tuple[AclnnEntry, Path]:
        """With the folder of its header."""
        entry = AclnnEntry(
            opdef,
            config,
            inner=bool(self.op_api.entry_file),
            stands_for_l0op=self.op_api.needs_l0op,
        )
        return entry, self.op_api.inner_headers(entry, opdef.op_type)


def find_opdef(operator: Operator, host: HostCode) -> OpDef:
    folder = operator.source_dir / "op_host"
    opdef = next((each for each in host.operators if each.op_type == operator.op_type), None)
    if opdef is None:
        found = ", ".join(each.op_type for each in host.operators)
        remedy = f"It has {found}: rename it, or set op_type in op.py" if found else "Add one"
        raise UsageError(f"{folder} has no OP_ADD({operator.op_type}). {remedy}")
    if not opdef.has_tiling:
        raise UsageError(
            f"{folder} has no tiling function for {opdef.op_type}: use AICore().SetTiling or "
            f"IMPL_OP_OPTILING({opdef.op_type}).Tiling"
        )
    if len(opdef.groups) > _MAX_GROUPS:
        raise UsageError(
            f"{folder}: the simulator supports {_MAX_GROUPS} names in HcclGroup at most"
        )
    for group in opdef.groups:
        if not any(each.name == group and each.kind == "str" for each in opdef.attributes):
            raise UsageError(f"{folder}: HcclGroup names {group}, which is no String attribute")
    return opdef


def unknown_chips(opdef: OpDef) -> list[str]:
    """Warnings. CANN's build looks up every AddConfig, whichever chip it builds for."""
    version = simulated_version()
    # With no release chosen, the operator may be meant for another one, so --strict lets it pass.
    kind = WARNING if chosen_version() else ""
    remedies = {"ascend950": f"Put its lines under #ifndef {NO_ASCEND950}, or use CANN 9.0"}
    return [
        f"{kind}{version} would not build {opdef.op_type} for any chip, since it does not know "
        f'"{soc}" in AddConfig. {remedies.get(soc, "Correct or remove that name")}'
        for soc in (config.soc for config in opdef.configs)
        if not version.knows_chip(soc)
    ]


def find_config(opdef: OpDef, soc: str) -> SocConfig:
    config = next((each for each in opdef.configs if each.soc == soc), None)
    if config is None:
        known = ", ".join(each.soc for each in opdef.configs) or "none"
        raise UsageError(
            f'the OpDef of {opdef.op_type} lacks AICore().AddConfig("{soc}"). Add it, or pick '
            f"one of its SoCs with --soc: {known}"
        )
    for tensor in config.tensors:
        if tensor.unsupported:
            raise UsageError(
                f"the simulator lacks {tensor.unsupported}, which {tensor.name} has in the OpDef "
                f"of {opdef.op_type}"
            )
    return config
