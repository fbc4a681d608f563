"""Each site tells the others its thresholds. They are settings, not data."""

from collections.abc import Mapping

from hushfit.actors import Coalition, Message, Party, multiparty
from hushfit.protocols.disclosure.rules import Rules


class Thresholds(Message, frozen=True):
    rules: Rules


@multiparty
def rule_exchange(rules: list[Rules]) -> list[list[Rules]]:
    """Everyone learns everyone's rules."""
    return [rules] * len(rules)


@rule_exchange.party
async def exchange_rules(me: Party, own: Rules) -> list[Rules]:
    for name in me.peers:
        await me.send(Thresholds(own), name)
    return [
        own if name == me.name else (await me.recv(Thresholds, name)).rules for name in me.names
    ]


@rule_exchange.simulator
async def fake_exchange(
    sim: Coalition, _: Mapping[str, Rules], everyone: Mapping[str, list[Rules]]
) -> None:
    for party in sim.honest.values():
        for name in sim.corrupt:
            await party.send(Thresholds(everyone[name][party.index]), name)
    for party in sim.honest.values():
        for name in sim.corrupt:
            await party.recv(Thresholds, name)
