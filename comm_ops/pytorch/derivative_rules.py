"""The functions of an operator's gradient.py. Their parameters say what they are to be given."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from comm_ops.declaration import Operator
from comm_ops.declaration.catalog import companion_file, load_function, load_module
from comm_ops.errors import UsageError, unknown_name

NEEDS = "needs"
SHAPE_OF = "shape_of_"


class Rule:
    """`gradient` or `tangent`."""

    def __init__(
        self,
        operator: Operator,
        function: Callable[..., Any],
        saved_for: Mapping[str, Collection[str]],
    ) -> None:
        self._function = function
        parameters = inspect.signature(function).parameters
        self.wanted = tuple(parameters)
        tensors = [each.name for each in operator.tensors]
        self.tensors = [name for name in tensors if name in parameters]
        self._saved = [(tensors.index(name), saved_for.get(name)) for name in self.tensors]
        self.shapes = {
            SHAPE_OF + each.name: index
            for index, each in enumerate(operator.inputs)
            if SHAPE_OF + each.name in parameters
        }
        # Rules that know nothing of `needs` were written for zeros, whatever their defaults.
        is_lean = NEEDS in parameters and NEEDS not in (each.name for each in operator.parameters)
        self.zeros_if_unused = {
            name: index
            for index, name in enumerate(f"d_{each.name}" for each in operator.outputs)
            if name in parameters and not (is_lean and parameters[name].default is None)
        }

    def kept(self, tensors: Sequence[Any], needs: set[str]) -> list[Any]:
        """Of all inputs and outputs, those that it names. None stands for one that it can spare."""
        return [
            tensors[index] if served is None or not needs.isdisjoint(served) else None
            for index, served in self._saved
        ]

    def __call__(self, known: Mapping[str, Any]) -> tuple[Any, ...]:
        try:
            arguments = {name: known[name] for name in self.wanted}
        except KeyError as error:
            reason = unknown_name("parameter", error.args[0], known)
            raise UsageError(f"{inspect.getfile(self._function)}: {reason}") from None
        results = self._function(**arguments)
        return results if isinstance(results, tuple) else (results,)


@functools.cache
def rules_of(operator: Operator) -> tuple[Rule | None, Rule | None]:
    """For the gradient and for the tangent."""
    path = companion_file(operator, "gradient.py")
    if path is None:
        return None, None
    module = load_module(path)
    saved_for, tangent = getattr(module, "SAVED_FOR", {}), getattr(module, "tangent", None)
    # A variant may lack some tensors of the operator whose file it shares.
    if path.parent == operator.directory:
        _check_saved_for(operator, saved_for, str(path))
    gradient = Rule(operator, load_function(path, "gradient"), saved_for)
    return gradient, Rule(operator, tangent, {}) if tangent else None


def _check_saved_for(operator: Operator, saved_for: Any, path: str) -> None:
    if not isinstance(saved_for, Mapping) or not all(
        isinstance(each, tuple | list | set) for each in saved_for.values()
    ):
        raise UsageError(f'{path}: SAVED_FOR must map tensors to inputs, as in {{"x1": ("x2",)}}')
    served = [name for names in saved_for.values() for name in names]
    for kind, given, declared in (
        ("tensor", saved_for, operator.tensors),
        ("input", served, operator.inputs),
    ):
        names = [each.name for each in declared]
        for name in (each for each in given if each not in names):
            raise UsageError(f"{path}: SAVED_FOR: {unknown_name(kind, name, names)}")
