"""The earlier calls whose data a wrong output might still hold."""

from comm_ops.cases.calls import Call

RECENT_CALLS = 2


class CallHistory:
    """Keeps descriptions only: the data of any call can be made again."""

    def __init__(self) -> None:
        self._alike: dict[object, list[Call]] = {}

    def add(self, call: Call) -> None:
        calls = self._alike.setdefault(_form(call), [])
        calls.append(call)
        # The first stays, for an operator that caches it.
        del calls[1:-RECENT_CALLS]

    def others_like(self, call: Call, sequence: list[Call]) -> list[tuple[str, Call]]:
        """Calls with the same tensors, each with its name in a diagnosis, the likeliest first."""
        earlier = self._alike.get(_form(call), [])[::-1]
        later = [each for each in sequence[call.number + 1 :] if _form(each) == _form(call)]
        return [
            *(("the previous call", each) for each in earlier[:1]),
            *((f"a later call (call {each.number})", each) for each in later[:1]),
            *((f"a previous call ({_name(each, call)})", each) for each in earlier[1:]),
            *((f"a later call (call {each.number})", each) for each in later[1:][-1:]),
        ]


def _form(call: Call) -> object:
    specs = (call.on(rank).tensors.items() for rank in call.distinct_ranks)
    tensors = tuple((name, spec.shape, spec.dtype) for each in specs for name, spec in each)
    return call.operator, call.members, tensors


def _name(other: Call, call: Call) -> str:
    return f"call {other.number}" + ("" if other.case is call.case else f" of {other.case.id}")
