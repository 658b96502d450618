"""Every mechanical edit of a C++ file, each with a name that unrelated edits leave alone."""

import collections
import hashlib
import re
from dataclasses import dataclass

import tree_sitter_cpp
from tree_sitter import Language, Parser

_PARSER = Parser(Language(tree_sitter_cpp.language()))
# Macros that the grammar would take for types. They are blanked, so that offsets stay.
_QUALIFIERS = re.compile(
    rb"__aicore__|__global__|__gm__|COMM_OPS_INLINE|COMM_OPS_END_TARGET"
    rb"|COMM_OPS_BEGIN_TARGET\(.*\)|__attribute__\(\(vector_size\(\d+\)\)\)"
)
_OTHER_OPERATOR = {
    "+": "-",
    "-": "+",
    "*": "+",
    "/": "*",
    "%": "/",
    "+=": "=",
    "-=": "+=",
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "==": "!=",
    "!=": "==",
    "&&": "||",
    "||": "&&",
    "&": "|",
    "|": "&",
    "<<": ">>",
    ">>": "<<",
}
_OTHER_NAME = {
    "true": "false",
    "false": "true",
    "min": "max",
    "max": "min",
    "Add": "Sub",
    "Mul": "Add",
    "CAST_RINT": "CAST_TRUNC",
    "HCCL_REDUCE_SUM": "HCCL_REDUCE_MAX",
    "PIPE_V": "PIPE_MTE2",
    "_MM_FROUND_TO_NEAREST_INT": "_MM_FROUND_TO_ZERO",
}
_COUNTING_TYPE = re.compile(r"u?int(\d+_t)?|size_t|GM_ADDR|char|void")
# What only words a message, or is checked by the compiler.
_LEFT_ALONE = {"throw_statement", "static_assert_declaration", "preproc_def", "comment"}
_HOLDS_STATEMENTS = {"compound_statement", "declaration_list", "field_declaration_list"}


@dataclass(frozen=True)
class Mutant:
    name: str
    file: str
    line: int
    function: str
    kind: str
    code: str
    """The statement, or the head of a compound one, with the edit as «before → after»."""
    start: int
    stop: int
    replacement: str

    def applied_to(self, source):
        """The lines keep their numbers."""
        lost_lines = source.count(b"\n", self.start, self.stop) - self.replacement.count("\n")
        edit = self.replacement.encode() + b"\n" * lost_lines
        return source[: self.start] + edit + source[self.stop :]

    def __str__(self):
        return f"{self.name} {self.file.rpartition('/')[2]}:{self.line} {self.code}"


def mutants_of(file, source):
    root = _PARSER.parse(_QUALIFIERS.sub(lambda found: b" " * len(found[0]), source)).root_node
    nodes = list(_walk(root))
    counting = _counting_names(nodes)
    seen, mutants = collections.Counter(), []
    for node in nodes:
        for kind, edited, replacement in _edits(node, counting):
            function, code = _function_of(edited), _described(source, edited, replacement)
            seen[function, code] += 1
            # Without white space, so that formatting the file again renames nothing.
            identity = f"{file} {function} {''.join(code.split())} {seen[function, code]}"
            name = hashlib.sha256(identity.encode()).hexdigest()[:8]
            place = name, file, edited.start_point[0] + 1, function
            mutants.append(Mutant(*place, kind, code, *edited.byte_range, replacement))
    return mutants


def _walk(node):
    if node.type in _LEFT_ALONE:
        return
    yield node
    is_directive = node.type.startswith("preproc_")
    for child in node.children:
        if not (is_directive and child == node.child_by_field_name("condition")):
            yield from _walk(child)


def _text(node):
    return node.text.decode()


def _edits(node, counting):
    """Each is a kind, the node to replace, and its replacement."""
    part, text = node.child_by_field_name, _text(node)
    if node.type in ("binary_expression", "assignment_expression"):
        operator = part("operator")
        if _text(operator) in _OTHER_OPERATOR:
            yield "operator", operator, _OTHER_OPERATOR[_text(operator)]
        if _text(operator) in ("+", "-"):
            yield "offset", node, _text(part("left"))
    elif node.type == "conditional_expression":
        for branch in ("consequence", "alternative"):
            yield "operator", node, f"({_text(part(branch))})"
    elif node.type == "number_literal":
        yield from (("constant", node, other) for other in _neighbours(text))
    elif node.type in ("identifier", "true", "false") and text in _OTHER_NAME:
        yield "constant", node, _OTHER_NAME[text]
    elif _is_deletable(node):
        yield "deletion", node, ";"
    if _is_handed_on(node) and _counts(node, counting):
        yield from (("offset", node, f"{text} {step}") for step in ("+ 1", "- 1"))


def _neighbours(literal):
    if whole := re.fullmatch(r"(0x[0-9A-Fa-f]+|\d+)([uUlL]*)", literal):
        value, written = int(whole[1], 0), hex if "x" in literal else str
        return [written(other) + whole[2] for other in (value + 1, value - 1) if other >= 0]
    return [f"({literal} * 2 + 1)"]


def _is_deletable(node):
    if node.type == "if_statement":
        return node.child_by_field_name("alternative") is None
    deletable = node.type in ("expression_statement", "continue_statement", "break_statement")
    # Deleting the whole of an `if` has the same effect.
    return deletable and node.parent.type != "if_statement"


def _is_handed_on(node):
    lists = ("argument_list", "subscript_argument_list", "initializer_list")
    return node.parent is not None and node.parent.type in lists


def _counts(node, counting):
    """Whether it is a number or an address, as far as this file's declarations tell."""
    if node.type == "binary_expression":
        return _text(node.child_by_field_name("operator")) in "+-*/%"
    if node.type == "field_expression":
        return _text(node.child_by_field_name("field")) in counting or _text(node).startswith(
            "tiling"
        )
    return node.type == "identifier" and _text(node) in counting


def _counting_names(nodes):
    counting, others = set(), set()
    for node in nodes:
        declared = node.child_by_field_name("type")
        for declarator in node.children_by_field_name("declarator") if declared else ():
            names = counting if _COUNTING_TYPE.fullmatch(_text(declared)) else others
            names.add(_text(_innermost(declarator)))
    return counting - others


def _innermost(declarator):
    while inner := declarator.child_by_field_name("declarator"):
        declarator = inner
    return declarator


def _function_of(node):
    while node and node.type != "function_definition":
        node = node.parent
    return re.sub(r"\(.+", "", _text(_innermost(node)), flags=re.DOTALL) if node else ""


def _described(source, edited, replacement):
    statement = edited
    while not statement.type.endswith(("statement", "declaration", "definition", "loop")):
        statement = statement.parent
    bodies = [each for each in statement.children if each.type in _HOLDS_STATEMENTS]
    stop = bodies[0].start_byte if bodies else statement.end_byte
    before = source[statement.start_byte : edited.start_byte].decode()
    old = source[edited.start_byte : min(edited.end_byte, stop)].decode()
    after = source[edited.end_byte : stop].decode()
    return " ".join(f"{before}«{old} → {replacement}»{after}".split())
