"""Noise for scores that follow others on the same people.

Two exact scores whose predictions differ for one person would answer a question about that person.
So only the first is exact. The k-th has noise of sqrt(k(k - 1) / p) times what one person can
change, which keeps the precision of all later ones together under p. The rule exposure sets p.
"""

import hashlib
import math

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.actors.release import Release
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.residual_graph import REFERENCE_DEVIATION

ENTERED, WITHDRAWN = "score 1", "score withdrawn 1"
FITS = bytes(32)
"""Takes one turn for all the fits of these people, once a validation has come close to them."""
MOST_TURNS = 10**9
STOPS = Release("stops", "whether too many runs have been refused or stopped", "setting")
TURN = Release("turn", "how many other scores there were of these people", "setting")


def token(*tokens: bytes, secret: bytes = b"") -> bytes:
    digest = hashlib.blake2b(key=secret, digest_size=32)
    for each in tokens:
        digest.update(len(each).to_bytes(8, "little") + each)
    return digest.digest()


async def begin(me: Party, memory: Memory, run: bytes, rules: Rules) -> None:
    """A refusal is an answer too, so their number is limited."""
    is_allowed = await me.compute(memory.begin, run, rules.stopped_runs)
    if not all(await STOPS.open(me, announcement, is_allowed, bool)):
        raise rules.refusal("stopped_runs")


def enter(memory: Memory, run: bytes) -> bytes:
    """Take a turn for the run that `run` names, and return this attempt's entry."""
    entry = run + len(memory.recall(ENTERED)).to_bytes(8, "little")
    memory.keep(ENTERED, entry)
    return entry


def withdraw(memory: Memory, entry: bytes) -> None:
    """Give the turn back, after a refusal that came before any statistic."""
    memory.keep(WITHDRAWN, entry)


async def persons_of_noise(me: Party, memory: Memory, run: bytes, rules: Rules) -> float:
    """For a run that has been entered. A repeat has the same turn, and so the same noise."""

    def own_turn() -> int:
        withdrawn = set(memory.recall(WITHDRAWN))
        runs = (each[: len(run)] for each in memory.recall(ENTERED) if each not in withdrawn)
        return list(dict.fromkeys(runs)).index(run) + 1

    turn = max(await TURN.open(me, announcement, await me.compute(own_turn), int))
    if turn > MOST_TURNS:
        raise me.blame("an impossible number of earlier scores")
    return math.sqrt(turn * (turn - 1) * (1 - rules.exposure) / rules.exposure)


def edges_a_person(n: int) -> float:
    """The most that the count can rise for each standard deviation of one residual.

    A row gains an edge on either side at distance d, over two deviations, only if the row there has
    z near d²/2. Since Σz² is under n, that can hold up to about d = (10·n)^(1/5).
    """
    return float((10 * n) ** 0.2)


def edge_noise(n: int, persons: float) -> float:
    """Of both parties, in standard errors of the count."""
    return persons * edges_a_person(n) * math.sqrt(2 / n) / REFERENCE_DEVIATION


def too_many_scores() -> Refusal:
    return Refusal(
        "refused by the rule exposure: with the earlier results on these people, this score could "
        "give a person away, unless its noise passed a standard error (or with blur=0, at all). "
        "An earlier score can be repeated. If nobody will see all the results, every party can "
        "give --rule exposure=1"
    )
