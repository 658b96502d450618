"""Tells which scalars of a drafted call are the names, sizes and rank numbers of its groups."""

import re
from collections.abc import Sequence

from comm_ops.declaration import FromCommunicator, Group
from comm_ops.scaffold.parameters import DraftParameter

_GROUP = re.compile(r"group|group_[a-z]{2}|[a-z]{2}_group")
_FACTS = {
    FromCommunicator.SIZE: re.compile(r"(?:(\w+)_)?(?:world|rank)_?size"),
    FromCommunicator.RANK: re.compile(r"(?:(\w+)_)?rank_?id|rank"),
}


def assign_groups(scalars: Sequence[DraftParameter], defined: Sequence[str]) -> tuple[Group, ...]:
    """Changes `scalars`. `defined` are the names in the OpDef's HcclGroup, if there is one.

    Returns the groups to declare, which is none if there is only one.
    """
    texts = {each.name: each for each in scalars if isinstance(each.value, str)}
    naming = [texts[name] for name in defined if name in texts]
    naming = naming or [each for name, each in texts.items() if _GROUP.fullmatch(name)]
    labels = [_label(each.name) or f"G{place}" for place, each in enumerate(naming)]
    groups = tuple(
        # A group that the OpDef does not require is usually left empty.
        Group(label, sizes=() if not place else (0,) if each.value_is_known else (1,))
        for place, (label, each) in enumerate(zip(labels, naming, strict=True))
    )

    def assign(scalar: DraftParameter, value: FromCommunicator, place: int, sure: bool) -> None:
        scalar.value, scalar.value_is_known = value, sure
        scalar.group = labels[place] if place else None

    for place, scalar in enumerate(naming):
        assign(scalar, FromCommunicator.NAME, place, sure=True)
    for fact, pattern in _FACTS.items() if naming else ():
        integers = (each for each in scalars if type(each.value) is int)
        found = [(each, match) for each in integers if (match := pattern.fullmatch(each.name))]
        for scalar, match in found:
            prefix = _label(match[1] or "")
            if prefix in labels or not prefix:
                assign(scalar, fact, labels.index(prefix) if prefix else 0, sure=True)
            elif len(found) == len(naming) == 1:
                assign(scalar, fact, 0, sure=False)
    return groups if len(groups) > 1 else ()


def is_rank_number(name: str) -> bool:
    return bool(_FACTS[FromCommunicator.RANK].fullmatch(name))


def _label(name: str) -> str:
    """`group_ep` and `ep` give EP."""
    return "".join(word for word in name.split("_") if word != "group").upper()
