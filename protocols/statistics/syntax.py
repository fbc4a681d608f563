"""R's syntax as a tree, by precedence climbing. What a tree means is decided elsewhere.

The text may come from another organisation, so its length and depth are limited.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.advice import INSTEAD

MAX_CHARACTERS = 10_000
MAX_NESTING = 20
MAX_OPERATIONS = 100

_TOKEN = re.compile(
    r"""(?:(?:base|stats|splines|mgcv|survival|dplyr)::)?(?P<name>(?:[^\W\d]|\.(?![0-9]))[\w.]*)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)L?
      | `(?P<quoted>[^`]+)`
      | (?P<text>"(?:[^"\\]|\\["'\\])*"|'(?:[^'\\]|\\["'\\])*')
      | (?P<symbol>\*\*|[<>=!]=|&&|\|\||::|%[^%\s]{0,8}%|\S)""",
    re.VERBOSE,
)
_LOOSEST_FIRST = ["~", "| ||", "& &&", "", "== != < <= > >=", "+ -", "* /", "%in% %% %/%", ":", ""]
_BINARY = {
    operator: level
    for level, operators in enumerate([*_LOOSEST_FIRST, "^ **"])
    for operator in operators.split()
}
_UNARY = {"!": _BINARY["=="], "-": _BINARY["^"], "+": _BINARY["^"]}
_STRAY = {
    "$": "name a column alone, without its table",
    "[": "name a column alone, and choose rows with --subset",
    "=": "to compare, write ==",
    "~": "only a formula has a ~, and only one. In place of case_when(), nest ifelse()",
    "::": "write the function without its package",
    **dict.fromkeys("\"'`", "this quotation mark is not closed"),
    **dict.fromkeys("“”‘’", "use straight quotation marks"),
}


class Source(NamedTuple):
    text: str
    noun: str
    """What messages call it: a formula, or an expression."""

    def error(self, start: int, end: int, reason: str) -> BadInput:
        shown = self.text[start:end][:40]
        place = f"{shown!r} (character {start + 1})" if shown else "its end"
        return BadInput(f"cannot read the {self.noun} at {place}: {reason}")


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    kind: str
    """name, quoted (a name in backticks), number, text, operator or call."""
    head: str
    """The name, the numeral, the text, the operator or the function. Parentheses are "("."""
    source: Source
    start: int
    end: int
    arguments: tuple["Node", ...] = ()
    names: tuple[str, ...] = ()
    """Of a call's arguments, with "" for one that is given by position."""

    @property
    def label(self) -> str:
        return self.source.text[self.start : self.end]

    def calls(self, *functions: str) -> bool:
        return self.kind == "call" and self.head in functions

    def operates(self, *operators: str) -> bool:
        return self.kind == "operator" and self.head in operators

    def is_word(self, *words: str) -> bool:
        return self.kind == "name" and self.head in words

    def error(self, reason: str) -> BadInput:
        return self.source.error(self.start, self.end, reason)

    def walk(self) -> Iterator["Node"]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.arguments)

    def match(self, *parameters: str) -> dict[str, "Node"]:
        """A call's arguments as R matches them: by name, by the start of one, then by position.

        The first parameter is required.
        """
        found = self.named(*parameters)
        free = [name for name in parameters if name not in found]
        if len(self.positional) > len(free):
            raise self.positional[len(free)].error(self._takes(parameters))
        found.update(zip(free, self.positional, strict=False))
        if parameters[0] not in found:
            raise self.error(f"{self.head}() needs its argument {parameters[0]}")
        return found

    @property
    def positional(self) -> list["Node"]:
        return [node for name, node in zip(self.names, self.arguments, strict=True) if not name]

    def named(self, *parameters: str) -> dict[str, "Node"]:
        found: dict[str, Node] = {}
        for name, node in zip(self.names, self.arguments, strict=True):
            if not name:
                continue
            matches = (
                [name] if name in parameters else [p for p in parameters if p.startswith(name)]
            )
            if len(matches) != 1 or matches[0] in found:
                unknown = f"{name}= is unknown or repeated here; {self._takes(parameters)}"
                raise self.error(INSTEAD.get(f"{name}=", unknown))
            found[matches[0]] = node
        return found

    def _takes(self, parameters: Sequence[str]) -> str:
        return f"{self.head}() takes {', '.join(parameters) or 'no named argument'}"


def read(text: str, noun: str) -> Node:
    """The tree of a whole text, or BadInput with the place and the reason."""
    if len(text) > MAX_CHARACTERS:
        raise BadInput(f"the {noun} may have at most {MAX_CHARACTERS:,} characters")
    text = " ".join(text.splitlines()).replace("\t", " ").strip()
    if not all(character.isprintable() or character.isspace() for character in text):
        raise BadInput(f"the {noun} may not hold control characters")
    reader = _Reader(Source(text, noun))
    tree = reader.operation(0)
    if reader.next.kind != "end":
        raise reader.unexpected("an operator or the end")
    return tree


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source, end = source, len(source.text)
        self.tokens = [
            Node(kind, match[kind], source, *match.span())
            for match in _TOKEN.finditer(source.text)
            if (kind := match.lastgroup)
        ]
        self.tokens += [Node("end", "", source, end, end)] * 2
        self.position = self.nesting = self.depth = 0

    def operation(self, loosest: int) -> Node:
        """Everything from here that is joined by operators of this level or tighter."""
        self.depth += 1
        if self.depth > MAX_OPERATIONS:
            raise self.next.error(f"a term may have at most {MAX_OPERATIONS} operations")
        start = self.next.start
        if operator := self.accept(*_UNARY):
            left = self.node("operator", operator, start, [self.operation(_UNARY[operator])])
        else:
            left = self.operand()
        while self.next.kind == "symbol" and _BINARY.get(self.next.head, -1) >= loosest:
            operator = self.take().head.replace("**", "^")
            right = self.operation(_BINARY[operator] + (operator != "^"))
            left = self.node("operator", operator, start, [left, right])
        self.depth -= 1
        return left

    def operand(self) -> Node:
        token = self.next
        if opening := self.accept("(", "["):
            arguments, names = self.arguments(")" if opening == "(" else "]")
            if opening == "(" and names == [""]:
                return self.node("operator", "(", token.start, arguments)
            return self.node("call", "c", token.start, arguments, names)  # a list as in Python
        if token.kind in ("symbol", "end"):
            raise self.unexpected("a column, a number or a function")
        self.take()
        if token.kind == "name" and self.accept("("):
            call = self.node("call", token.head, token.start, *self.arguments(")"))
            if self.next.kind == "name" and self.next.head.startswith("."):
                raise call.error("Python's methods and attributes are not part of R's syntax")
            return call
        if token.kind == "text":
            return self.node("text", re.sub(r"\\(.)", r"\1", token.head[1:-1]), token.start, [])
        return token

    def arguments(self, closing: str) -> tuple[list[Node], list[str]]:
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise self.next.error(f"parentheses may nest at most {MAX_NESTING} deep")
        arguments: list[Node] = []
        names: list[str] = []
        while not self.accept(closing):
            if arguments and not self.accept(","):
                raise self.unexpected(closing)
            is_named = self.next.kind == "name" and self.tokens[self.position + 1].label == "="
            names.append(self.take().head if is_named else "")
            self.position += is_named
            arguments.append(self.operation(_BINARY["|"]))
        self.nesting -= 1
        return arguments, names

    def node(
        self, kind: str, head: str, start: int, arguments: list[Node], names: Sequence[str] = ()
    ) -> Node:
        end = self.tokens[self.position - 1].end
        return Node(kind, head, self.source, start, end, tuple(arguments), tuple(names))

    @property
    def next(self) -> Node:
        return self.tokens[self.position]

    def take(self) -> Node:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, *symbols: str) -> str:
        return self.take().head if self.next.label in symbols else ""

    def unexpected(self, expected: str) -> BadInput:
        return self.next.error(_STRAY.get(self.next.label, f"expected {expected}"))
