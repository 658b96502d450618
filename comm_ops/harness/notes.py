"""What the summary says about how a run is judged, and about settings that have no effect."""

import difflib
from collections.abc import Iterator

from comm_ops.cases.formats import is_float
from comm_ops.cases.golden import OPTIONAL_FUNCTIONS, optional_function
from comm_ops.checking.standards import THRESHOLD, Standard
from comm_ops.declaration import Operator
from comm_ops.declaration.catalog import golden_file, load_module
from comm_ops.declaration.chains import steps_of
from comm_ops.declaration.functions import parameter_names, takes_any_keyword
from comm_ops.declaration.shapes import parse_dim
from comm_ops.options import RunOptions
from comm_ops.packaging.providers import has_bundled_namesake


def run_notes(operator: Operator, options: RunOptions, standard: Standard) -> list[str]:
    notes = [] if standard.name == "default" else [f"precision standard: {standard.name}"]
    if options.schedules > 1 and options.device != "sim":
        notes.append(f"--schedules has no effect on {options.device}")
    if options.schedule_seed and options.device != "sim":
        notes.append(f"--schedule-seed has no effect on {options.device}")
    if options.cases and options.level not in ("l0", "all"):
        notes.append("--level has no effect with --cases: each row is one L1 case")
    if options.repeat > 1:
        notes.append(f"each case ran with {options.repeat} seeds")
    steps = steps_of(operator)
    if len(steps) > 1:
        notes.append(f"each call ran the chain {', then '.join(step.name for step in steps)}")
    for step in steps:
        if has_bundled_namesake(step):
            notes.append(f"{step.directory} hides the bundled operator {step.name}")
        notes += _how_outputs_are_judged(step, standard)
        notes += [f"{step.written_at}: {text}" for text in _idle_fields(step)]
        notes += _idle_functions(step)
    return notes


def _how_outputs_are_judged(operator: Operator, standard: Standard) -> Iterator[str]:
    untouched = []
    for output in (each for each in operator.outputs if not each.opaque):
        dtypes = {row.tensors[output.name] for row in operator.rows}
        covered = standard.name != "default" and output.moved is not True and dtypes & {*THRESHOLD}
        if output.has_tolerance:
            stated = f"atol={output.atol or 0:g}, rtol={output.rtol or 0:g}"
            outcome = f", but {standard.name} replaces it" if covered else ""
            yield f"{output.name} has a stated tolerance, {stated}{outcome}"
        elif output.moved or not dtypes <= {*THRESHOLD}:
            untouched.append(output)
    if standard.name != "default" and untouched:
        flags = "--rtol and --atol apply" if standard.is_stated else f"{standard.name} applies"
        rule = "computed outputs in float16, bfloat16 or float32"
        integers = any(
            not is_float(row.tensors[o.name]) for row in operator.rows for o in untouched
        )
        rule += ", and integers with an unrounded golden" * (standard.is_stated and integers)
        names = ", ".join(output.name for output in untouched)
        yield f"{flags} only to {rule}; otherwise the default holds, as for {names}"
    if opaque := [output.name for output in operator.outputs if output.opaque]:
        yield f"opaque, so only shape, dtype and guards are checked: {', '.join(opaque)}"
    if not operator.outputs:
        yield f"{operator.name} has no output: a pass says that it ended, and broke no rule"


def _idle_fields(operator: Operator) -> Iterator[str]:
    """Released declarations may hold these, so they are no errors."""
    optional = [each.name for each in operator.inputs if each.optional]
    tensors = [each.name for each in operator.tensors]
    for key, limits in operator.limits.items():
        for name in (name for name in limits.absent if name not in optional):
            yield f"absent in limits[{key!r}] has no effect: {name} is no optional input"
        for name in (name for name in limits.tensor_dtypes if name not in tensors):
            yield f"tensor_dtypes in limits[{key!r}] has no effect: {name} is no tensor"
    axes = [dim.text for dim in operator.shape_rule.dims]
    for size in (size for size in operator.tiles if parse_dim(size).text not in axes):
        yield f"tiles for {size} have no effect: it is no axis of ({operator.shape_rule.text})"
    for output in operator.outputs:
        derives_bound = output.moved is not True and not output.has_tolerance
        if output.roundings != 1 and not derives_bound:
            yield f"roundings of {output.name} has no effect: no bound is derived for it"
    maker = optional_function(operator, "make_inputs")
    takers = [maker, *(each.choose for each in operator.attributes)]
    taken = {name for function in takers if function for name in parameter_names(function)}
    for name in (name for name in operator.params if name not in taken):
        if not (maker and takes_any_keyword(maker)):
            yield f"param {name} changes no input: neither make_inputs nor a choose takes it"
    deciding = {name for row in operator.rows for name in row.attributes}
    for each in operator.attributes:
        if each.samples and (operator.scenarios or each.name in deciding):
            yield f"samples of {each.name} have no effect: scenarios or dtype_rows set it"


def _idle_functions(operator: Operator) -> Iterator[str]:
    if all(output.opaque for output in operator.outputs):
        return
    path = golden_file(operator)
    defined = {name for name, value in vars(load_module(path)).items() if callable(value)}
    for wanted in set(OPTIONAL_FUNCTIONS) - defined:
        for near in difflib.get_close_matches(wanted, defined, n=1, cutoff=0.8):
            yield f"{path}: comm-ops does not call {near}(). Did you mean {wanted}()?"
    if "make_inputs" in defined and not optional_function(operator, "make_inputs"):
        yield f"{path}: comm-ops does not call this make_inputs(), which takes neither rng nor rank"
    if "between_steps" in defined and not operator.after:
        yield f"{path}: between_steps() has no effect, since op.py has no after="
