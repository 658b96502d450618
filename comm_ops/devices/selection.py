"""Which device, chip and card a run uses. Nothing is loaded into this process."""

from comm_ops.declaration import Operator
from comm_ops.declaration.direct import require_direct_runs
from comm_ops.declaration.socs import DEFAULT_SOC, SOCS, soc_of_model
from comm_ops.devices import cann
from comm_ops.errors import UsageError
from comm_ops.options import RunOptions


def choose_device(operator: Operator, options: RunOptions) -> str:
    name = options.device if options.device != "auto" else _automatic(operator, options)
    if operator.direct and _has_kernel(options):
        require_direct_runs(operator, name, options.impl)
    if name == "npu":
        cann.probe_cards()
    elif name == "sim" and not _has_kernel(options):
        raise UsageError(f"--impl {options.impl} has no kernel to simulate: use --device cpu")
    if options.soc == "cpu" and name != "cpu":
        raise UsageError(f"--soc cpu does not go with --device {name}")
    if options.cores is not None and name != "sim":
        raise UsageError(f"--cores picks a simulated chip, but the device is {name}")
    return name


def choose_soc(device: str, options: RunOptions) -> str | None:
    if device == "cpu":
        return None
    if device == "sim":
        soc = options.soc or DEFAULT_SOC
        SOCS[soc].vector_cores(options.cores)
        return soc
    model = cann.probe_cards().model
    found = soc_of_model(model)
    if found is None:
        raise UsageError(f"the card is {model!r}, but the known chips are {', '.join(SOCS)}")
    if options.soc not in (None, found):
        raise UsageError(f"--soc {options.soc}, but the card is {model} ({found})")
    return found


def choose_card(device: str, options: RunOptions, local_rank: int) -> int:
    """Cards are numbered as CANN does, from 0 among those of ASCEND_RT_VISIBLE_DEVICES."""
    cards = options.devices
    if cards is not None and local_rank >= len(cards):
        raise UsageError(f"--devices names {len(cards)} card(s), but this host runs more ranks")
    card = local_rank if cards is None else cards[local_rank]
    if device == "npu" and card >= (count := cann.probe_cards().count):
        raise UsageError(
            f"a rank needs card {card}, but CANN sees {count}, numbered from 0. Check the rank "
            "count, --devices and ASCEND_RT_VISIBLE_DEVICES, or try `comm-ops doctor`"
        )
    return card


def _automatic(operator: Operator, options: RunOptions) -> str:
    if options.soc == "cpu":
        return "cpu"
    if operator.direct and _has_kernel(options):
        return "sim"
    if cann.driver_present():
        try:
            cann.probe_cards()
        except UsageError as error:
            raise UsageError(f"this host has an Ascend driver, but {error}") from None
        return "npu"
    return "sim" if operator.has_ascendc and _has_kernel(options) else "cpu"


def _has_kernel(options: RunOptions) -> bool:
    return options.impl in ("aclnn", "torch")
