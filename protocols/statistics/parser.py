"""Formulas and lone expressions from text. A formula's terms follow Wilkinson and Rogers (1973)."""

from collections.abc import Collection, Iterable
from functools import lru_cache

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics import constants, syntax
from hushfit.protocols.statistics.calls import as_factor, as_variable, expression_of
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Apply,
    Constant,
    Expression,
    Name,
    columns_of,
    kind_of,
)
from hushfit.protocols.statistics.formula import Formula, Term, Variable
from hushfit.protocols.statistics.functions import Kind
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.terms.plain import Plain
from hushfit.protocols.statistics.terms.registry import term_type

MAX_TERMS = 500
MAX_DEGREE = 6

_CONDITIONS = ("==", "!=", "<", "<=", ">", ">=", "&", "!")

_Terms = list[frozenset[Variable]]


@lru_cache(maxsize=256)
def parse(text: str) -> Formula:
    """Read a formula, or raise BadInput with the place and the reason."""
    if "~" not in text:
        raise BadInput("a formula has the form `response ~ term + term`; this one has no ~")
    tree = syntax.read(text, "formula")
    if not tree.operates("~"):
        raise tree.error("a formula has the form `response ~ term + term`")
    return _Reader().formula(tree)


@lru_cache(maxsize=256)
def parse_expression(text: str, wanted: Kind = "either") -> Expression:
    """Read an expression on columns, such as a subset or weights."""
    return expression_of(syntax.read(text, "expression"), wanted)


def parse_variable(text: str) -> Expression:
    """Read an expression as a term would: a condition is a factor of FALSE and TRUE."""
    return as_variable(parse_expression(text))


def spell_out(text: str, columns: Iterable[str]) -> str:
    """The formula with its dot replaced by these columns, less those of the response."""
    formula, columns = parse(text), list(columns)
    check_words(formula.expressions, columns)
    if not formula.has_dot:
        return text
    others = [name for name in columns if name not in columns_of(formula.response)]
    if not others:
        raise BadInput(f"the dot in {text} stands for the other columns, and there are none")
    spelled, text = " + ".join(map(_spelling, others)), formula.text
    dots = [node for node in syntax.read(text, "formula").walk() if node.is_word(".")]
    for dot in reversed(dots):
        before, after = text[: dot.start], text[dot.end :]
        is_added = before.rstrip()[-1] in "~+(" and after.lstrip()[:1] in "+-)"
        text = before + (spelled if is_added else f"({spelled})") + after
    return parse(text).text


def check_words(expressions: Iterable[Expression | None], columns: Collection[str]) -> None:
    """Against a whole table's columns: each bare word must be a constant or a column, not both."""
    for expression in expressions:
        match expression:
            case Constant(label=word) if word in constants.WORDS and word in columns:
                raise BadInput(
                    f"{word} is a constant, and a column too. For the column, write `{word}` in "
                    "backticks. For the constant, write its value or rename the column"
                )
            case Apply("==" | "!=", (_, Name(word))) if word != PARTY and not any(
                word.casefold().split() == column.casefold().split() for column in columns
            ):
                value = {"T": "TRUE", "F": 'FALSE or "F"'}.get(word, f'"{word}"')
                raise BadInput(
                    f"in {expression.label}, {word} is no column. If it is a value, write {value}, "
                    "and in a shell put the whole expression in single quotes"
                )
            case Apply(_, arguments):
                check_words(arguments, columns)


def _spelling(name: str) -> str:
    if "`" in name or not name:
        raise BadInput(f"a formula cannot name the column {name!r}. Rename it, or list the terms")
    is_plain = name.isascii() and name[0].isalpha() and name.replace(".", "_").isidentifier()
    return name if is_plain and name not in constants.WORDS else f"`{name}`"


def _response(node: Node) -> Expression:
    if node.calls("cbind"):
        if len(node.arguments) != 2:
            raise node.error(
                "write cbind(successes, failures), or fit each response in its own model"
            )
        parts = list(node.arguments)
    elif node.calls("Surv"):
        given = node.match("time", "time2", "event", "type")
        kind = given.pop("type", None)
        if len(given) != 2 or (kind and constants.values(kind) != ["right"]):
            raise node.error("write Surv(time, event). Only right-censored times are fitted")
        parts = [given.pop("time"), *given.values()]
    else:
        return expression_of(node)
    return Apply(node.head, tuple(expression_of(part, "number") for part in parts), node.label)


class _Reader:
    def __init__(self) -> None:
        self.intercept, self.has_dot = True, False
        self.variables: dict[Variable, None] = {}
        self.offsets: dict[Expression, None] = {}
        self.strata: dict[Expression, None] = {}
        self.calls: dict[frozenset[Variable], Term] = {}

    def formula(self, tree: Node) -> Formula:
        response = _response(tree.arguments[0])
        written = sorted(self.terms(tree.arguments[1], "+"), key=len)
        absorbed = self.absorbed(written)
        found = [term for term in written if term not in absorbed]
        intercept = self.intercept and not tree.arguments[0].calls("Surv")
        if not found and not intercept and not self.has_dot:
            raise BadInput("the formula has no term and no intercept")
        used = [each for each in self.variables if any(each in term for term in found)]
        terms = tuple(
            self.calls.get(term) or Term(tuple(each for each in used if each in term))
            for term in found
        )
        for term in terms:
            self.check(term)
        if any(each.expression in (response, as_factor(response, "")) for each in used):
            raise BadInput(f"the response {response.label} is also a predictor")
        return Formula(
            tree.source.text,
            response,
            terms,
            tuple(self.offsets),
            intercept,
            tuple(used),
            tuple(self.strata),
            self.has_dot,
            tuple(Term(tuple(term)) for term in absorbed),
        )

    def absorbed(self, terms: _Terms) -> _Terms:
        """The margins that are constant in each stratum, as strata(f) is in x*strata(f)."""
        for variable in self.variables:
            if variable.label.startswith("strata(") and frozenset([variable]) not in terms:
                raise BadInput(f"write x*{variable.label}, so that the model has those strata")
        strata = {as_factor(each, "") for each in self.strata} | {*self.strata}
        constant = [term for term in terms if all(each.expression in strata for each in term)]
        others = [term for term in terms if term not in constant]
        return [term for term in constant if any(term < other for other in others)]

    def check(self, term: Term) -> None:
        if term.call:
            return
        for variable in term.variables:
            if variable.kind.stands_alone and len(term.variables) > 1:
                raise BadInput(f"{term.label}: {variable.label} cannot be part of an interaction")
        if sum(variable.kind.penalised for variable in term.variables) > 1:
            raise BadInput(f"{term.label} joins two s() terms; use te(x, z), or ns() for one")

    def terms(self, node: Node, sign: str = "") -> _Terms:
        """`sign` is + or - if the node is added to the whole model or removed from it."""
        # A long sum is a deep tree, which is walked down its left side without recursion.
        operations = []
        while node.kind == "operator" and len(node.arguments) == 2:
            if node.head in ("|", "||"):
                raise node.error('for a random intercept, write s(g, bs="re"); for "or", I(a | b)')
            operations.append((node, sign))
            node, sign = node.arguments[0], sign if node.head in ("+", "-") else ""
        found = self.operand(node, sign)
        for operation, own_sign in reversed(operations):
            found = list(dict.fromkeys(self.operate(found, operation, own_sign)))
            if len(found) > MAX_TERMS:
                raise operation.error(f"a formula may have at most {MAX_TERMS} terms")
        return found

    def operate(self, left: _Terms, operation: Node, sign: str) -> _Terms:
        node = operation.arguments[1]
        match operation.head:
            case "+":
                return left + self.terms(node, sign)
            case "-":
                removed = set(self.terms(node, _opposite(sign)))
                return [term for term in left if term not in removed]
            case ":":
                return _interact(left, self.terms(node), operation)
            case "*":
                right = self.terms(node)
                return left + right + _interact(left, right, operation)
            case "/":
                return left + _interact([frozenset().union(*left)], self.terms(node), operation)
            case "%in%":
                return _interact(left, [frozenset().union(*self.terms(node))], operation)
            case "^":
                return self.power(left, operation)
        raise operation.error("arithmetic and comparisons go inside I(...)")

    def power(self, terms: _Terms, operation: Node) -> _Terms:
        if len(terms) < 2 and not self.has_dot:
            raise operation.error(
                "^ crosses several terms, as in (a + b)^2. A power goes inside I(...)"
            )
        found = terms
        for _ in range(1, constants.whole_number(operation.arguments[1], "^", 1, MAX_DEGREE)):
            found = _interact(terms, found, operation)
        return found

    def operand(self, node: Node, sign: str) -> _Terms:
        if node.head == "(" and node.arguments and node.arguments[0].head in _CONDITIONS:
            return [self.variables_of(node.arguments[0])]
        if node.kind == "operator":
            if node.head == "!":
                raise node.error("a condition goes inside I(...)")
            if node.head != "-":
                return self.terms(node.arguments[0], sign)
            if not sign:
                raise node.error("put the terms to remove last, as in a*b - a")
            self.terms(node.arguments[0], _opposite(sign))
        elif node.kind == "number":
            if not sign or float(node.head) not in (0, 1):
                raise node.error(
                    "only 0 and 1 are terms, to be added or removed. Arithmetic needs I(...)"
                )
            self.intercept = (float(node.head) == 1) == (sign == "+")
        elif node.calls("strata") and not sign and len(node.arguments) == 1:
            self.add_special(node, "+")
            x = expression_of(node.arguments[0])
            variable = Variable(node.label, x if kind_of(x) == "text" else as_factor(x, node.label))
            self.variables[variable] = None
            return [frozenset([variable])]
        elif node.calls("offset", "strata"):
            self.add_special(node, sign)
        elif node.is_word("."):
            self.has_dot = True
        else:
            return [self.variables_of(node)]
        return []

    def add_special(self, node: Node, sign: str) -> None:
        if sign != "+":
            raise node.error(f"{node.head}() can only be added, as in `+ {node.head}(x)`")
        if node.head == "offset":
            self.offsets[expression_of(node.match("object")["object"], "number")] = None
            return
        if node.named() or not node.arguments:
            raise node.error("write strata(.party), or strata(.party, x)")
        self.strata |= dict.fromkeys(as_variable(expression_of(each)) for each in node.arguments)

    def variables_of(self, node: Node) -> frozenset[Variable]:
        variables = [Variable(*operand) for operand in (term_type(node) or Plain).read(node)]
        self.variables |= dict.fromkeys(variables)
        if len(set(variables)) < len(variables) or len(variables) > MAX_DEGREE:
            raise node.error(f"a term joins at most {MAX_DEGREE} variables, all different")
        if len(variables) > 1:
            self.calls.setdefault(frozenset(variables), Term(tuple(variables), node.label))
        return frozenset(variables)


def _opposite(sign: str) -> str:
    return {"+": "-", "-": "+", "": ""}[sign]


def _interact(left: _Terms, right: _Terms, operation: Node) -> _Terms:
    found: dict[frozenset[Variable], None] = {}
    for term in left:
        found |= dict.fromkeys(filter(None, (term | other for other in right)))
        if len(found) > MAX_TERMS:
            raise operation.error(f"a formula may have at most {MAX_TERMS} terms")
    if any(len(term) > MAX_DEGREE for term in found):
        raise operation.error(f"an interaction may join at most {MAX_DEGREE} variables")
    return list(found)
