"""From the survey to each model's design, and to the bins of its residuals."""

from collections.abc import Iterable, Sequence

import msgspec

from hushfit.actors import Party
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.checks import Bins
from hushfit.protocols.rows.knots import Axis, Knots, Wish, knot_search, ranks_between, wish_for
from hushfit.protocols.rows.site import LONG_CHUNK, Site
from hushfit.protocols.rows.survey import Survey, operand
from hushfit.protocols.statistics import needs
from hushfit.protocols.statistics.design import Design, design_from
from hushfit.protocols.statistics.encodings import Encoding, Spline
from hushfit.protocols.statistics.expressions import Expression, Name, columns_of, evaluate
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.solve import collinearity

BIN_ROWS = 10
MAX_BINS = 12


def first_numeric_column(formula: Formula, survey: Survey) -> Name | None:
    for variable in formula.variables:
        if operand(variable) not in survey.factors:
            return Name(columns_of(variable.expression)[0])
    return None


async def agree_designs(
    me: Party, site: Site, formulas: Sequence[Formula], survey: Survey, rules: Rules
) -> list[Design]:
    answers: dict[needs.Need, Encoding] = {}
    splines: dict[Expression, list[needs.Knots]] = {}
    for variable in dict.fromkeys(v for f in formulas for v in f.variables):
        answers[needs.Summary(variable.expression)] = survey.encoding(operand(variable))
        if variable.knots:
            if not survey.spreads[variable.expression].scale:
                raise collinearity(variable.label)
            splines.setdefault(variable.expression, []).append(variable.knots)
    wishes = {
        x: [wish_for(need, survey.n, rules, survey.spreads[x]) for need in each]
        for x, each in splines.items()
    }
    found = await _search(me, site, wishes, survey, rules, True)
    for x, each in splines.items():
        spread = survey.spreads[x]
        for need, knots in zip(each, found[x], strict=True):
            answers[need] = Spline(spread.centre, spread.scale, knots, need.natural)
    return [design_from(formula, answers) for formula in formulas]


async def agree_bins(
    me: Party, site: Site, columns: Iterable[Name | None], survey: Survey, rules: Rules
) -> dict[Name | None, Bins]:
    """Bins of about equal size. Their edges are found and checked as knots are."""
    least = max(BIN_ROWS, rules.interval_rows)
    ranks = ranks_between(1, survey.n, min(MAX_BINS, survey.n // (3 * least)) - 1)
    names = [name for name in columns if name and ranks and survey.spreads[name].scale]
    wishes: dict[Expression, list[Wish]] = {name: [Wish(name.label, ranks=ranks)] for name in names}
    rules = msgspec.structs.replace(rules, interval_rows=least)
    edges = await _search(me, site, wishes, survey, rules, False)
    return {
        name: Bins(name, survey.spreads[name], edges[name][0]) for name in names if edges[name][0]
    }


async def _search(
    me: Party,
    site: Site,
    wishes: dict[Expression, list[Wish]],
    survey: Survey,
    rules: Rules,
    may_move: bool,
) -> dict[Expression, list[Knots]]:
    if not wishes:
        return {}
    axes = {x: Axis(x.label, survey.spreads[x], tuple(each)) for x, each in wishes.items()}
    counts = await me.compute(
        site.total, lambda batch: [a.count(evaluate(x, batch)) for x, a in axes.items()], LONG_CHUNK
    )
    knots = await knot_search(me, list(counts), [*axes.values()], survey.n, rules, may_move)
    return dict(zip(axes, knots, strict=True))
