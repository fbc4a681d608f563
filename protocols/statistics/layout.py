"""How R codes each term (Chambers and Hastie 1992, section 2.4.1), and where we may centre it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.encodings import Encoding, Factor
from hushfit.protocols.statistics.formula import Formula, Term, Variable

_Product = frozenset[Variable]


class Coding(NamedTuple):
    term: Term
    marginal: list[bool]
    """For each variable: the model spans the term without it."""
    redundant: bool
    """The columns add up to the constant, so the last is left out. R reports NA for it."""


def codings(
    formula: Formula, encodings: Mapping[str, Encoding], has_constant: bool
) -> Iterator[Coding]:
    """Of the terms whose variables all have an encoding."""
    terms = [t for t in formula.terms if all(each.label in encodings for each in t.variables)]
    variables = {variable for term in terms for variable in term.variables}
    factors = {
        v for v in variables if isinstance(encodings[v.label], Factor) and not v.kind.penalised
    }
    contrasts: dict[Term, set[Variable]] = {}
    # Sets of variables whose product, with contrasts for the factors, lies in the model.
    spanned: set[_Product] = {frozenset()} if has_constant else set()
    redundant = set()
    awaits_first_factor = not has_constant
    for index, term in enumerate(terms):
        members = frozenset(term.variables)
        earlier = *formula.absorbed, *terms[:index]
        contrasts[term] = {
            factor
            for factor in members & factors
            if len(members) == 1 or any(members - {factor} <= {*t.variables} for t in earlier)
        }
        if awaits_first_factor and members & factors:
            contrasts[term].discard(next(each for each in term.variables if each in factors))
            awaits_first_factor = False
        if members <= factors and not contrasts[term] and frozenset() in spanned:
            redundant.add(term)
        spanned |= _without_any(members, members & factors - contrasts[term])

    for term in terms:
        members = frozenset(term.variables)
        optional, marginal = set(members & factors - contrasts[term]), []
        for variable in term.variables:
            if variable in factors:
                marginal.append(variable in contrasts[term])
                continue
            marginal.append(_without_any(members - {variable}, optional) <= spanned)
            if marginal[-1]:
                optional.add(variable)
            elif variable.kind.needs_margin(beside_factor=bool(members & factors)):
                raise _lacks(term, [each for each in term.variables if each != variable])
            if variable.kind.needs_main_effect and Term((variable,)) not in terms:
                raise _lacks(term, [variable])
        if term.repeats_constant and frozenset() not in spanned:
            raise _lacks(term, [])
        yield Coding(term, marginal, term in redundant or term.repeats_constant)


def _without_any(members: _Product, optional: Iterable[Variable]) -> set[_Product]:
    subsets = {members}
    for variable in optional:
        subsets |= {subset - {variable} for subset in subsets}
    return subsets


def _lacks(term: Term, margin: list[Variable]) -> BadInput:
    rest = ":".join(variable.label for variable in margin) or "an intercept"
    return BadInput(
        f"{term.label} needs {rest} in the model too. Without it, R's result depends on the "
        "column's exact minimum or mean, which is not opened"
    )
