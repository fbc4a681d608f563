"""From two aligned tables to fitted models: the public agreements around `column_fit`."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.blocks.announcement import announce
from hushfit.protocols.columns import variables
from hushfit.protocols.columns.fit import Plan, Refused, fit
from hushfit.protocols.columns.models import Candidate, Site
from hushfit.protocols.columns.together import add_bins, check_together
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.encodings import Encoding, Numeric
from hushfit.protocols.statistics.expressions import columns_of
from hushfit.protocols.statistics.formula import Formula, Variable
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.solve import collinearity

T = TypeVar("T")


def check_terms(formulas: Sequence[Formula], holders: Mapping[str, int]) -> None:
    """A term is computed in the clear, so one party must hold all its columns."""
    for formula in formulas:
        parts = {each.label: columns_of(each) for each in (formula.response, *formula.offsets)}
        for label, columns in (parts | {t.label: t.columns for t in formula.terms}).items():
            if len({holders[column] for column in columns}) != 1:
                raise Refusal(
                    f"{label} must use the columns of just one party. In a column split, an "
                    "interaction or an expression cannot span both"
                )


async def fit_models(
    me: Party,
    site: Site,
    formulas: Sequence[Formula],
    order_by: str | None,
    shuffled: bool,
    dropped: int,
    diagnose: bool = True,
) -> list[Model]:
    rules = site.rules
    own = await _unless_refused(me, lambda: variables.encode(formulas, site.batch, rules, me.tape))
    theirs = (await announce(me, own.declared, dict[str, Encoding]))[1 - me.index]
    due = {v.label: v for f in formulas for v in f.variables if v.label not in own.declared}
    if theirs.keys() != due.keys() or not all(_suits(theirs[k], due[k]) for k in due):
        raise me.blame("levels or knots that do not suit the models")
    declared = own.declared | theirs
    designs = [Design(f.text, {v.label: declared[v.label] for v in f.variables}) for f in formulas]
    for design in designs:
        rules.check_coefficient_share(design.size, len(site.file_rows), design.formula)

    candidates = [Candidate(site, design, order_by, shuffled) for design in designs]
    holdings = await _unless_refused(me, lambda: [each.hold(own.own) for each in candidates])
    await check_together(me, site, designs)
    outlines = [each.outline for each in candidates]
    if diagnose:
        outlines, holdings = await add_bins(me, site, candidates, holdings)
    verdict = await fit(me, holdings, Plan(outlines, rules.leverage, diagnose))
    if isinstance(verdict, Refused):
        check, term = verdict.breach
        label = designs[verdict.model].blocks[term].label
        raise collinearity(label) if check == "collinearity" else rules.refusal(check, label)
    found = zip(candidates, holdings, verdict, strict=True)
    return [each.model(holding, fitted, dropped) for each, holding, fitted in found]


async def _unless_refused(me: Party, step: Callable[[], T]) -> T:
    """Take a local step. If it ends in a refusal at either party, both raise that."""
    results, reason = [], None
    try:
        results.append(await me.compute(step))
    except Refusal as refusal:
        reason = str(refusal)
    for text in filter(None, await announce(me, reason, str | None)):
        raise Refusal("".join(filter(str.isprintable, text[:1000])))
    return results[0]


def _suits(encoding: Encoding, variable: Variable) -> bool:
    hides_spread = not isinstance(encoding, Numeric) or encoding == variables.UNDISCLOSED
    return variable.admits(encoding) and hides_spread
