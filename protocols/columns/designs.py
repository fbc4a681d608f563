"""Each party encodes its own variables, and declares what a model's reader needs of them."""

import dataclasses
import math
from collections import defaultdict

import msgspec
import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.basis import check_size
from hushfit.protocols.columns.levels import level_codes
from hushfit.protocols.columns.releases import ENCODINGS
from hushfit.protocols.columns.site import ColumnSettings, Rows, Site, unless_refused
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics import empty_cells, pruning, tails
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.encodings import (
    Encoding,
    Factor,
    Numeric,
    Polynomial,
    Spline,
    factor_of,
)
from hushfit.protocols.statistics.expressions import Expression, Name, columns_of, value
from hushfit.protocols.statistics.formula import Formula, Variable
from hushfit.protocols.statistics.levels import as_text
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.needs import Knots, Need, needs_of
from hushfit.protocols.statistics.outline import outline_of
from hushfit.protocols.statistics.solve import collinearity
from hushfit.protocols.statistics.table import Numbers, Text


class Declaration(msgspec.Struct, frozen=True):
    encodings: dict[str, Encoding]
    continuous: list[str]
    """The raw columns that predictors use and that have more than two values."""
    classes: dict[str, tuple[str, ...]]
    """For each response that is text: failure, then success."""
    warnings: list[str]
    empty: dict[str, tuple[int, ...]]
    """For an interaction of factors, the cells that hold no row."""
    events: list[str]
    """The responses that are events, and not counts."""

    def __or__(self, other: "Declaration") -> "Declaration":
        return Declaration(
            self.encodings | other.encodings,
            self.continuous + other.continuous,
            self.classes | other.classes,
            self.warnings + other.warnings,
            self.empty | other.empty,
            self.events + other.events,
        )

    def design(self, formula: Formula, most_coefficients: float = math.inf) -> Design:
        design = Design(formula.text, {v.label: self.encodings[v.label] for v in formula.variables})
        return pruning.within(empty_cells.without(design, self.empty), most_coefficients)


async def agree(me: Party, site: Site, n: int, noise: Noise, jitter: float) -> Declaration:
    own = await unless_refused(me, lambda: declare(site, n, noise, jitter))
    first, second = await ENCODINGS.open(me, announcement, own, Declaration)
    theirs: Declaration = second if me.first else first
    variables = (v for formula in site.formulas for v in formula.variables)
    due = {v.label: v for v in variables if not site.holds(v.expression)}
    if (
        theirs.encodings.keys() != due.keys()
        or not all(due[label].admits(each) for label, each in theirs.encodings.items())
        or any(site.settings.holders.get(name) != 1 - me.index for name in theirs.continuous)
        or any(f.response.label in theirs.events for f in site.formulas if site.holds(f.response))
        or any(len(levels) != 2 for levels in theirs.classes.values())
        or not all(each.isprintable() and len(each) < 1000 for each in theirs.warnings)
    ):
        raise me.blame("levels or knots that do not suit the models")
    both: Declaration = first | second
    return both


def declare(site: Site, n: int, noise: Noise, jitter: float) -> Declaration:
    """Means that an encoding shows are taken after so much noise, in standard deviations."""
    formulas, batch = site.formulas, site.batch
    by_expression: dict[Expression, list[Need]] = defaultdict(list)
    for need in needs_of(formulas):
        if site.holds(need.expression):
            by_expression[need.expression].append(need)
    answers: dict[Need, Encoding] = {}
    jittered: dict[Expression, Numbers] = {}
    warnings: list[str] = []
    for x, needs in by_expression.items():
        if isinstance(values := value(x, batch), Text):
            answers |= dict.fromkeys(needs, levels_of(x, values))
            continue
        check_size(values, x.label)
        # Two values are named, as levels are. The rule on levels has seen to their rows.
        is_pair, values = level_codes(x, site) is not None, values[sample_of(x, site)]
        person = np.ptp(values) / 2 if is_pair else values.std()  # a rare value is a long step
        jittered[x] = with_jitter(x, values, jitter * person, noise)
        spread = float(jittered[x].std(ddof=1)) if np.ptp(values) else 0.0
        curves = {need: _with_set_df(need, n) for need in needs if isinstance(need, Knots)}
        outline = outline_of(values, list(curves.values()), site.rules)
        if curves and not outline.scale:
            raise collinearity(next(iter(curves)).label)
        span = (float(values.min()), float(values.max())) if is_pair else outline.numeric.span
        answers |= dict.fromkeys(needs, Numeric(float(jittered[x].mean()), spread, span, is_pair))
        answers |= {need: outline.splines[asked] for need, asked in curves.items()}
        warnings += outline.shortfalls.values()

    variables = [v for f in formulas for v in f.variables if site.holds(v.expression)]
    encodings = {
        v.label: _encode(v, answers, jittered.get(v.expression), site, n) for v in variables
    }
    numeric = (v for v in variables if not isinstance(encodings[v.label], Factor))
    names = dict.fromkeys(name for v in numeric for name in columns_of(v.expression))
    continuous = [name for name in names if level_codes(Name(name), site) is None]
    empty = _empty(site, encodings)
    return Declaration(encodings, continuous, _classes(site), warnings, empty, _events(site))


def with_jitter(x: Expression, values: Numbers, size: float, noise: Noise) -> Numbers:
    """Every term on an expression gets the same draws, so that they do not average out."""
    return values + size * noise.fork(x.label).normal(len(values))


def sample_of(x: Expression, site: Site) -> Rows | slice:
    """The rows on which a numeric expression's knots and means rest."""
    return site.like_used(x) if level_codes(x, site) is None else slice(None)


def order_of(settings: ColumnSettings, declared: Declaration) -> tuple[str, str | None]:
    """The column that orders the residuals, or "rows"; and the one to bin them along."""
    if settings.order_by not in (None, "rows"):
        return str(settings.order_by), settings.order_by
    variables = (each for formula in settings.formulas for each in formula.variables)
    names = (name for each in variables for name in columns_of(each.expression))
    first = next((name for name in names if name in declared.continuous), None)
    return settings.order_by or first or "rows", first


def with_warnings(model: Model, declared: Declaration, rules: Rules) -> Model:
    variables = model.design.parsed.variables
    warnings = [each for each in declared.warnings if any(v.label in each for v in variables)]
    whole = declared.design(model.design.parsed)
    warnings += pruning.shortfalls(whole, rules.coefficient_share * model.n)
    warnings += empty_cells.warnings(model.design)
    model = msgspec.structs.replace(model, warnings=(*model.warnings, *warnings))
    return tails.with_warnings(model)


def levels_of(x: Expression, values: Text) -> Factor:
    text = as_text(values)
    return factor_of(x, [text.levels[code] for code in np.unique(text.codes)], text.declared)


def flexibility(n: int) -> int:
    """The degrees of freedom of df=auto. A fifth root balances bias and variance."""
    return round(1.5 * math.pow(n, 0.2))


def _with_set_df(need: Knots, n: int) -> Knots:
    if not need.prunable:
        return need
    count = min(need.count, max(1, flexibility(n) - (1 if need.natural else 3)))
    return dataclasses.replace(need, count=count, prunable=False)


def _encode(
    variable: Variable, answers: dict[Need, Encoding], x: Numbers | None, site: Site, n: int
) -> Encoding:
    encoding, kind = variable.encode(answers), variable.kind
    if isinstance(encoding, Numeric):  # its coefficient is in the column's own units
        return msgspec.structs.replace(encoding, centre=0.0, scale=0.0)
    if x is None or not isinstance(encoding, Polynomial):  # `centring.py` sees to smooths
        return encoding
    squares = (x - x.mean()) ** 2
    if squares.max() > site.rules.dominance * squares.sum():
        raise site.rules.refusal("dominance", variable.expression.label)
    if not kind.is_centred:
        return encoding
    functions = functions_of(variable, encoding, x)
    return kind.centred(encoding, functions @ functions.T / len(x), n)


def functions_of(variable: Variable, encoding: Encoding, x: Numbers) -> Numbers:
    """Those whose means centre a variable, after the constant."""
    if isinstance(encoding, Spline):  # or the means would show a far row's value
        low, high = encoding.extent
        x = x.clip(2 * low - high, 2 * high - low)
    columns = variable.kind.columns(variable.label, variable.expression, encoding, True)(x)
    return np.vstack([np.ones(len(x)), columns])


def _empty(site: Site, encodings: dict[str, Encoding]) -> dict[str, tuple[int, ...]]:
    found: dict[str, tuple[int, ...]] = {}
    for formula in site.formulas:
        own = Design(formula.text, encodings)
        if any(own.cells()):
            sums = own.matrix(site.batch).sum(axis=0)
            found |= empty_cells.empty(own, empty_cells.filled(own, sums))
    return found


def _classes(site: Site) -> dict[str, tuple[str, ...]]:
    found = {}
    for formula in site.formulas:
        if formula.response_form == "single" and site.holds(formula.response):
            values = value(formula.response, site.batch)
            if isinstance(values, Text) and site.settings.likelihood.takes_classes:
                found[formula.response.label] = two_classes(formula.response, values)
    return found


def _events(site: Site) -> list[str]:
    own = (f.response for f in site.formulas if f.response_form == "single")
    values = {y.label: value(y, site.batch) for y in own if site.holds(y)}
    reads_as_events = site.settings.likelihood.reads_as_events
    return [label for label, y in values.items() if isinstance(y, Text) or reads_as_events(y)]


def two_classes(response: Expression, values: Text) -> tuple[str, ...]:
    levels = levels_of(response, values).levels
    if len(levels) != 2:
        raise Refusal(
            f"a binomial response that is text has two values, and {response.label} has "
            f'{"one" if len(levels) < 2 else "more"}. Write I({response.label} == "...")'
        )
    return levels
