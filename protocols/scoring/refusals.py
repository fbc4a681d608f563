"""Why a validation of risks may be refused, and what to do."""

from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.scoring.terms import HIGHEST_AUC, fewest_rows


def few_events(rules: Rules) -> Refusal:
    fewest = fewest_rows(rules)
    return Refusal(
        f"refused by the rule level_rows: a validation needs at least {fewest} rows with the "
        f"event and {fewest} without, or its figures could show who had it. Use more rows"
    )


def singled_out(rules: Rules) -> Refusal:
    return Refusal(
        f"refused by the rule leverage: one person's risk stands so far apart that its leverage is "
        f"above {rules.leverage}, and the figures would give that outcome away. Check for a risk "
        "of 0 or 1, or for a value that only one person has among a few that many share"
    )


def few_apart() -> Refusal:
    return Refusal(
        "refused by the rule level_rows: a few people's risks stand so far apart from the rest "
        "that the figures could be solved for their outcomes. Merge rare values of the risk, or "
        "cap the most extreme risks"
    )


def separation() -> Refusal:
    return Refusal(
        f"refused by the rule leverage: the risks separate the outcomes (the AUC is beyond "
        f"{HIGHEST_AUC}), so the figures would give nearly every outcome away. Check that the "
        "model does not use the outcome itself"
    )


def shifted() -> Refusal:
    return Refusal(
        "refused by the rule exposure: the predictions miss nearly every observation by the same "
        "amount, so the count would show little but whether a row that differs was used. Check "
        "the model's intercept, and that both columns have the same units."
    )
