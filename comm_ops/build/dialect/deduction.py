"""Values that a partial specialisation deduces as another type than they have.

    template <class T, T... N> struct List;
    template <class T, size_t... N> struct Size<List<T, N...>>;

CANN's compiler matches this with `List<int, 1>`, and g++ only if the `size_t` is `auto`.
"""

from collections.abc import Sequence

from comm_ops.build.dialect.templates import Parameter, Template, template_at, template_parameters
from comm_ops.build.dialect.unit import Unit


def widen_deduced_values(unit: Unit) -> None:
    classes: dict[str, Template] = {}
    for keyword in unit.find("template"):
        template = template_at(unit, keyword)
        if template is None or template.parameters is not None:
            continue
        if template.arguments is None:
            classes[template.name] = template
            continue
        for index in range(*template.arguments):
            if unit.tokens[index] in classes and unit.tokens[index + 1] == "<":
                declared = template_parameters(unit, classes[unit.tokens[index]])
                _widen(unit, template_parameters(unit, template), declared, index + 1)


def _widen(
    unit: Unit, own: Sequence[Parameter], declared: Sequence[Parameter], opening: int
) -> None:
    """`opening` starts a list of arguments for the parameters in `declared`."""
    spans = unit.split(opening + 1, unit.closing(opening) or 0) if declared else []
    pairs = [
        (declared[min(position, len(declared) - 1)], unit.spelled(*span).rstrip(". "))
        for position, span in enumerate(spans)
    ]
    own_types = {each.name for each in own if each.is_type}
    open_types = {each.name for each, given in pairs if each.is_type and given in own_types}
    values = {given for each, given in pairs if unit.tokens[each.kind[0]] in open_types}
    for parameter in own:
        start, stop = parameter.kind
        if parameter.name in values and not {*unit.tokens[start:stop]} & {"auto", *own_types}:
            unit.replace(start, stop, "auto" if parameter.is_simple else "auto...")
