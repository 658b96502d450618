"""The binary of a directly launched operator. No package holds one, so it is always built here."""

from comm_ops.build.cache import digest
from comm_ops.build.direct_operator import bound_functions, build_direct_operator
from comm_ops.build.reached_files import Reach, contents
from comm_ops.build.settings import DEFAULT_VENDOR, BuildSettings
from comm_ops.declaration import Operator
from comm_ops.declaration.socs import DEFAULT_SOC
from comm_ops.errors import UsageError
from comm_ops.packaging.provider import Provider


def direct_provider(
    operator: Operator, soc: str | None, *, vendor: str | None = None, debug: bool = False
) -> Provider:
    if vendor not in (None, DEFAULT_VENDOR):
        raise UsageError(f"{operator.name} is launched directly, so no --vendor_name has it")
    settings = BuildSettings("sim", soc or DEFAULT_SOC, debug=debug)
    bound_functions(operator)
    library = build_direct_operator(operator, settings)
    reached = contents(Reach(operator, "sim", settings.soc).files())
    options = [operator.macros, operator.host_macros, operator.kernel_options, operator.per_soc]
    return Provider(
        operator=operator,
        device="sim",
        origin="local" if operator.bundled else "project",
        description=f"the local build of {', '.join(map(str, operator.direct_files))}",
        library=library,
        code=library,
        header=operator.direct_files[0],
        socs=(settings.soc,),
        source_hash=digest(reached, options),
    )
