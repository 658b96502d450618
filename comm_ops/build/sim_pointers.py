"""Reads from a kernel's preprocessed code what it does with addresses in UB.

A wrong yes only makes the sanitizer see less, so each question is answered yes in doubt.
"""

import re

_GROUP = r"(?:\((?:[^()]|\([^()]*\))*\)|\[(?:[^][]|\[[^][]*\])*\])"
# Such as `buffers_[i].template Get<float>()[n].GetPhyAddr()`.
_ADDRESS = rf"\b(?=\w)(?:[\w.:]|->|template\s|<[\w\s:]+>|{_GROUP}){{1,200}}?GetPhyAddr\s*{_GROUP}"
_UB_POINTER = r"__ubuf__\s[\w\s:<>]+\*"
_CAST_OF_AN_ADDRESS = re.compile(
    rf"{_UB_POINTER}\s*[)>][\s(]*(?:{_ADDRESS}(?![\s)]*[-&%])|get_imm\b)"
)
_DECLARATION = re.compile(rf"{_UB_POINTER}\s*\w+\b(?!\s*[={{(]\s*(?:0|nullptr|NULL|__null)\b)")

_NAME_OF_AN_ADDRESS = re.compile(r"(\w+)\s*=[^=;][^;,]*?GetPhyAddr\b")
_CASTS = r"(?:[\s(]|\w+_cast\s*<[^;()]*>|\([\w\s:*]+\))*"


def may_cast_offsets_to_pointers(code: str) -> bool:
    """If not, a pointer near 0 is a null pointer, and no address in UB."""
    return any(
        not _CAST_OF_AN_ADDRESS.match(code, use.start())
        and not _DECLARATION.match(code, use.start())
        for use in re.finditer(r"\b__ubuf__\b", code)
    )


def relates_addresses(code: str) -> bool:
    """Whether it subtracts or compares two results of GetPhyAddr, or variables that hold them."""
    statements = [each for each in code.split(";") if "GetPhyAddr" in each]
    if not statements:
        return False
    names = {name for each in statements for name in _NAME_OF_AN_ADDRESS.findall(each)}
    variables = [rf"\b{name}\b" for name in sorted(names)]
    left = "|".join([rf"GetPhyAddr\s*{_GROUP}", *variables])
    right = "|".join([_ADDRESS, *(rf"(?:this->)?{each}(?!\s*\[)" for each in variables)])
    return re.search(rf"(?:{left})[\s)]*(?:-|[<>]=?|[=!]=){_CASTS}(?:{right})", code) is not None
