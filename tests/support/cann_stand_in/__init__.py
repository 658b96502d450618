"""A stand-in for a CANN install, with the shape and the refusals that the vendor's sources show.

Behind it are our runtime and our kernels, so it tests the code that drives a card, and not a card.
"""

import os

from support.cann_stand_in.install import add_toolkit, write_install
from support.cann_stand_in.operators import add_builtins, write_package
from support.packages import without_packages

from comm_ops.declaration import find_operator
from comm_ops.declaration.socs import SOCS


def stand_in_environment(
    folder,
    name="all_gather_add",
    project=None,
    *,
    soc="ascend910b",
    version="9.0.0",
    cards=8,
    simulated=False,
    takes_views=True,
    toolkit=False,
    fault=None,
):
    """What set_env.sh would give, with the operator and the earlier steps of its chain installed.

    A built-in operator goes into libopapi_transformer.so, and any other into a vendor's package.
    `simulated` runs its Ascend C source even if it has a CPU kernel, which is quicker.
    Without `takes_views` it acts as if its OpDef had no AutoContiguous.
    `fault` is FUNCTION:KIND; see standInFault in core.h.
    """
    home, vendor = folder / "cann", folder / "vendors/stand_in"
    write_install(home, version)
    if toolkit:
        add_toolkit(home)
    operator = find_operator(name, project)
    if operator.builtin:
        add_builtins(home, operator, soc)
    else:
        write_package(vendor, home, operator, soc, simulated=simulated)
    searched = [str(home / "lib64"), os.environ.get("LD_LIBRARY_PATH")]
    return without_packages(
        folder,
        ASCEND_HOME_PATH=home,
        ASCEND_OPP_PATH=home / "opp",
        ASCEND_CUSTOM_OPP_PATH=None if operator.builtin else vendor,
        LD_LIBRARY_PATH=os.pathsep.join(filter(None, searched)),
        STAND_IN_SOC=soc,
        STAND_IN_MODEL=SOCS[soc].models[SOCS[soc].vector_cores(None)],
        STAND_IN_CARDS=cards,
        STAND_IN_REFUSES_VIEWS=None if takes_views else 1,
        STAND_IN_FAULT=fault,
    )
