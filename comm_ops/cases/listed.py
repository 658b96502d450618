"""The cases of an operator that lists its own Scenarios."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from comm_ops.cases.case import Case, Level
from comm_ops.declaration import Operator, Scenario
from comm_ops.declaration.dtypes import canonical_dtype
from comm_ops.declaration.functions import call_by_name, mistake_in, raised_by
from comm_ops.declaration.shapes import RANKS, Shape
from comm_ops.errors import UsageError, unknown_name


def scenarios_of(operator: Operator, ranks: int) -> list[Scenario]:
    function = operator.scenarios
    assert function
    returned = call_by_name(function, {RANKS: ranks})
    try:
        found = list(returned)
    except UsageError as error:
        raise mistake_in(function, f"gives a bad Scenario: {error}") from None
    except Exception as error:
        raise raised_by(function, error) from None
    if not all(isinstance(each, Scenario) for each in found) or not any(s.gate for s in found):
        raise mistake_in(function, "must give Scenarios, at least one of them with gate=True")
    return found


def listed_cases(operator: Operator, ranks: int, level: Level, shape: Shape | None) -> list[Case]:
    """`shape` replaces that of every scenario."""
    assert operator.scenarios
    cases = []
    for scenario in scenarios_of(operator, ranks):
        if scenario.gate or level != "l0":
            own = dataclasses.replace(scenario, shape=scenario.shape if shape is None else shape)
            try:
                dtypes = [canonical_dtype(own.dtype)] if own.dtype else operator.dtypes
                cases += [_case_of(operator, own, level, d) for d in dtypes if d in operator.dtypes]
            except UsageError as error:
                raise mistake_in(operator.scenarios, f"gives a bad Scenario: {error}") from None
    if not cases and level == "l0":
        # A variant may have dropped the dtype that the gate names.
        gate = next(each for each in scenarios_of(operator, ranks) if each.gate)
        gate = dataclasses.replace(gate, shape=gate.shape if shape is None else shape)
        cases = [_case_of(operator, gate, level, dtype) for dtype in operator.dtypes]
    return list(dict.fromkeys(cases))


def unusual(values: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
    """A case holds only what differs from the usual, so that one case has one id."""
    return {name: value for name, value in values.items() if value != usual.get(name)}


def settings_of(operator: Operator, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Fields of a Case, from attributes, params, groups' rank counts and `uneven`, by name."""
    attributes = {each.name: each for each in operator.attributes}
    params = {name: choices[0] for name, choices in operator.params.items()}
    groups = {group.name: group.sizes[0] for group in operator.groups[1:]}
    known = [*attributes, *params, *groups, *(["uneven"] if operator.per_rank else [])]
    for name in chosen:
        if not known:
            raise UsageError(f"{operator.name} has no attribute, so none named {name!r}")
        if name not in known:
            raise UsageError(unknown_name("attribute", name, known))
    values = {name: attributes[name].checked(v) for name, v in chosen.items() if name in attributes}
    defaults = {name: each.default for name, each in attributes.items() if not each.choose}
    return {
        "attributes": unusual(values, defaults),
        "params": unusual({name: chosen[name] for name in params if name in chosen}, params),
        "group_sizes": unusual({name: chosen[name] for name in groups if name in chosen}, groups),
        "uneven": "uneven" not in attributes and bool(chosen.get("uneven")),
    }


def all_but(operator: Operator, given: Any) -> tuple[str, ...]:
    """The optional inputs that are absent when only these are given."""
    optional = [tensor.name for tensor in operator.inputs if tensor.optional]
    for name in given:
        if name not in [tensor.name for tensor in operator.inputs]:
            raise UsageError(unknown_name("optional input", name, optional))
    return tuple(sorted(set(optional) - set(given)))


def _case_of(operator: Operator, scenario: Scenario, level: Level, dtype: str) -> Case:
    chosen = {**scenario.attributes, **scenario.params, **scenario.group_sizes}
    forms = {name: getattr(scenario, name) for name in ("data", "sequence", "layout", "split")}
    chosen |= {"uneven": True} if scenario.uneven or scenario.idle else {}
    return Case(
        op=operator.name,
        level=level,
        shape=tuple(scenario.shape),
        dtype=dtype,
        absent=all_but(operator, scenario.given),
        other_shape=tuple(sorted(scenario.other_shape)),
        **forms,
        idle=scenario.idle,
        **settings_of(operator, chosen),
    )
