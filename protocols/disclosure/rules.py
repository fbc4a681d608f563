"""The disclosure rules. A rule says what must hold, and each split says how to check it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, get_type_hints

import msgspec
from msgspec import Meta

from hushfit.actors.errors import BadInput, Refusal
from hushfit.protocols.statistics import advice

_Rows = Annotated[int, Meta(ge=0, le=1000)]
_Share = Annotated[float, Meta(gt=0, le=1)]
_Switch = Annotated[int, Meta(ge=0, le=1)]


@dataclass(frozen=True)
class Rule:
    stricter: Callable[[Iterable[float]], float]
    """Picks the strictest of several thresholds."""
    reason: str = ""
    """Why a run was refused and what to do, with {0} the threshold, {1} the term, {2} advice."""
    risk: str = "the result may give a person away"
    """What follows if it is loosened."""


class Rules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Each rule's threshold. To add a rule, add a field."""

    sites: Annotated[
        int,
        Meta(ge=2, le=1000),
        Rule(
            max,
            "a row split needs at least {0} sites, since each can subtract its own sums from the "
            "total. Add a site.",
            "each of two sites can work out the other's own sums",
        ),
    ] = 3
    party_rows: Annotated[
        int,
        Meta(ge=0, le=2**40),
        Rule(
            max,
            "each party needs at least {0} complete rows. Leave out a party that has fewer, or a "
            "column that is often missing.",
            "a pooled figure may rest on very few of a party's rows",
        ),
    ] = 10
    level_rows: Annotated[
        _Rows,
        Rule(
            max,
            "a level or value of {1} has fewer than {0} rows (in a row split, in all or outside "
            "one site). Merge rare levels, or drop the term.",
            "a rare level may describe a few people",
        ),
    ] = 5
    interval_rows: Annotated[
        _Rows,
        Rule(
            max,
            "a knot interval of {1} has fewer than {0} rows (in a row split, in all or outside "
            "one site). Move or remove knots, or let df= place them.",
            "a piece of a curve may describe a few people",
        ),
    ] = 10
    coefficient_share: Annotated[
        _Share,
        Rule(
            min,
            "the model {1} has more than {0} coefficients a row. Use fewer terms, levels or "
            "knots, or more rows. In a row split, a subset halves the rule's threshold.",
            "the coefficients may come close to giving the rows away",
        ),
    ] = 0.2
    leverage: Annotated[
        _Share,
        Rule(
            min,
            "with the term {1}, a row has leverage above {0}, so the fit would give it away. Drop "
            "a term that singles out a row, check for outliers, or, on a skewed column, {2}.",
            "the fit may give away a person who stands out",
        ),
    ] = 0.9
    dominance: Annotated[
        _Share,
        Rule(
            min,
            "one row holds over {0} of the variation of {1} (in a row split, in all or outside one "
            "site). With such leverage, the results would describe that person. Check for a "
            "placeholder or a mistyped value, or take logarithms.",
            "the results may describe one person with an extreme value",
        ),
    ] = 0.9
    observed_spread: Annotated[
        float,
        Meta(ge=0, le=1),
        Rule(
            max,
            "the observations' standard deviation is under {0} of the predictions', so the score "
            "could be made to ask about one person. Check that both are in the same units.",
            "predictions can be aimed at one person's observation",
        ),
    ] = 0.5
    exposure: Annotated[
        _Share,
        Rule(
            min,
            "the results for {1}, alone or with earlier ones, would explain over {0} of a person's "
            "value, and the rules allow too little noise to hide that. Use the same rows as before "
            "or ones that differ in more people, use fewer terms or knots, or leave blur at 1.",
            "this and other results together may give a person's value away",
        ),
    ] = 0.9
    stopped_runs: Annotated[
        int,
        Meta(ge=1, le=10**6),
        Rule(
            min,
            "{0} runs on these people have been refused or stopped, and each of those says "
            "something about them. If all were honest mistakes, every party may raise the rule.",
            "refusals may be used to ask about a person",
        ),
    ] = 10
    most_models: Annotated[
        int,
        Meta(ge=1, le=10**6),
        Rule(
            min,
            "over {0} different models would have been fitted to these people, and the blur in "
            "each averages out over many. If the study needs more, every party may raise the rule.",
            "many results together may show what the blur hides in each",
        ),
    ] = 100
    end_questions: Annotated[
        int,
        Meta(ge=1, le=1000),
        Rule(
            min,
            "too many different numbers would have been tried on {1}, in this run and earlier "
            "ones, and over {0} such questions could find its most extreme value. Use a limit or "
            "an expression that was used before, or a cut with more rows on each side. If the "
            "study needs more, every party may raise the rule.",
            "a search over limits may find a column's most extreme value",
        ),
    ] = 4
    explained: Annotated[
        _Share,
        Rule(
            min,
            "a model explains over {0} of {1}, so in a column split one party's columns would "
            "give the other's away. Drop a term that all but repeats the response.",
            "a party may work out the other's column from a fit that is nearly exact",
        ),
    ] = 0.99
    equations: Annotated[
        float,
        Meta(gt=0, le=1e6),
        Rule(
            min,
            "for each row in the rarest level of {1}, the other party has used over {0} columns, "
            "in this run and earlier ones, or too many for so small a table. It could solve for "
            "who is in that level. Merge rare levels, or use fewer of the other party's columns.",
            "a party may solve for who is in the other's rare levels",
        ),
    ] = 1.0
    blur: Annotated[
        _Switch, Rule(max, risk="exact sums were opened, which may combine to give a person away")
    ] = 1
    hide_matches: Annotated[
        _Switch, Rule(max, risk="each party may learn who matched and whose values are missing")
    ] = 1

    def changed(self, changes: Mapping[str, object]) -> "Rules":
        """These rules with some thresholds replaced. Values may be text, as in `--rule`."""
        for name in changes:
            if name not in RULES:
                raise BadInput(f"there is no rule {name!r}; the rules are {', '.join(RULES)}")
        try:
            return msgspec.convert({**msgspec.structs.asdict(self), **changes}, Rules, strict=False)
        except msgspec.ValidationError as error:
            raise BadInput(f"bad value for a rule: {error}") from None

    def loosened(self) -> dict[str, float]:
        """The thresholds that are less strict than their defaults."""
        kept = strictest([self, Rules()])
        return {n: getattr(self, n) for n in RULES if getattr(self, n) != getattr(kept, n)}

    def refusal(self, rule: str, term: str = "") -> Refusal:
        """Names the rule, the term and the remedy, and never a site, a level or a value."""
        reason = RULES[rule].reason.format(getattr(self, rule), term, advice.for_far_rows(term))
        return Refusal(f"refused by the rule {rule}: {reason}")

    @property
    def hides_use(self) -> bool:
        """Whether results must not show a party which of its linked rows were used."""
        return bool(self.blur and self.exposure < 1)

    def under(self, subset: str | None) -> "Rules":
        """A model's matrix is many sums over who is in a subset, and enough could be solved."""
        is_halved = subset and self.blur and self.coefficient_share < 1
        return (
            self.changed({"coefficient_share": self.coefficient_share / 2}) if is_halved else self
        )

    def check_coefficient_share(self, coefficients: int, n: int, model: str) -> None:
        if coefficients > min(self.coefficient_share * n, n - 1):
            raise self.refusal("coefficient_share", model)


RULES: dict[str, Rule] = {
    name: hint.__metadata__[-1] for name, hint in get_type_hints(Rules, include_extras=True).items()
}


def too_far(label: str) -> Refusal:
    """For two parties whose matches are hidden."""
    return Refusal(
        f"refused by the rule exposure: one row or a few lie so far out in {label} that the "
        "results would show their holder whether they were used. They count with or without a "
        "partner. Check for mistyped values, take logarithms, or leave those rows out."
    )


def strictest(proposals: Iterable[Rules]) -> Rules:
    every = list(proposals)
    return Rules().changed(
        {name: rule.stricter(getattr(r, name) for r in every) for name, rule in RULES.items()}
    )
