"""Keeping the counts of matched and of usable rows from showing whether one person is among them.

Each count is a sum, over some of a party's rows, of a bit that the other party holds. Two exact
counts whose rows differ by a person are that person's bit. So:

- A party with only a few incomplete rows does not look them up. They count as matched and dropped.
- A ledger keeps a sketch of the rows under each exact count. If a new count would isolate a few
  people beside those, each party moves it by a secret number. The matched count is only reported,
  so that is added to it. The usable rows are really made fewer, since their number shapes the run.
"""

import hmac
import math
from typing import NamedTuple

import msgspec
import numpy as np
import scipy

from hushfit.actors import Party, Tape
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.disclosure.exposure import BUCKETS, exposures, sketch
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import Noise, persons
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.alignment import Mask, Records
from hushfit.protocols.linkage.link import NEAR_COUNTS, Link, link_rows
from hushfit.protocols.residual.fixed_point import FEWEST_ROWS
from hushfit.protocols.statistics.table import Numbers

EXACT, MOVED = "count 1", "count moved 1"
MOVE = 4  # rows that each party moves a count by, on average, the first time
SHARP = 1e4  # an exact count, beside a person


class Count(msgspec.Struct, frozen=True):
    """What a ledger keeps of a count. The sketch is of little-endian 32-bit floats."""

    sketch: bytes
    rows: int
    total: int = 0
    """Until it is known, 0."""
    is_open: bool = False
    """The parties know which of these rows counted."""

    @classmethod
    def over(cls, memory: Memory, rows: Mask) -> "Count":
        sketched = sketch(memory.people(0, len(rows)), rows[None].astype(np.float64))
        return cls(sketched.astype("<f4").tobytes(), int(rows.sum()))

    @property
    def buckets(self) -> Numbers:
        return np.frombuffer(self.sketch, "<f4").astype(np.float64)

    def distance(self, other: "Count") -> float:
        return float(abs(self.buckets - other.buckets).sum())

    def settles(self, other: "Count") -> bool:
        """Whether the other's rows are all among these, and so known to count or not."""
        return self.is_open and self.distance(other) <= self.rows - other.rows


class Fears(NamedTuple):
    """Which of a party's counts would isolate someone."""

    matched: bool = False
    usable: int = 0
    """About how many rows will be usable, if that count would."""
    earlier: int = 0
    """Other counts that were moved."""
    token: bytes = b""
    """Equal to an earlier one just if the rows are."""


async def covered_link(me: Party, records: Records, rules: Rules, memory: Memory) -> Link:
    """`link_rows`, under the rules."""
    fewest = max(rules.party_rows, FEWEST_ROWS)
    if not rules.hide_matches:
        return await link_rows(me, records, False, fewest)
    records, listed = await me.compute(_without_lone_gaps, records, rules.level_rows)
    counts = [await me.compute(Count.over, memory, rows) for rows in (records.complete, listed)]
    own = await me.compute(_fears, memory, counts[0], counts[1], rules)
    both: list[Fears] = await NEAR_COUNTS.open(me, announcement, own, Fears)
    if not all(each.usable >= 0 and 0 <= each.earlier < 1000 for each in both):
        raise me.blame("an impossible number of earlier rows or counts")
    usable = min((each.usable for each in both if each.usable), default=0)
    if usable and not rules.blur:
        raise rules.refusal("exposure", "this run")

    size, exact = MOVE * persons(max(each.earlier for each in both)) ** 2, counts
    if usable or any(each.matched for each in both):
        tokens = b"".join(each.token for each in both)
        noise = Noise(Tape(hmac.digest(memory.secret, b"%d " % me.index + tokens, "sha256")), 2)
        more = math.ceil(scipy.special.pdtrik(noise.fork("matched").uniform(()), size))
        records, exact = records._replace(presumed=records.presumed + more), counts[:1]
        if usable:
            records, exact = _thinned(records, memory, noise, size / usable), []
        await me.compute(memory.keep, MOVED, own.token)
    await me.compute(_keep, memory, exact)
    link = await link_rows(me, records, True, fewest)
    totals = zip(exact, (link.n, link.matched), strict=False)
    found = [Count(each.sketch, each.rows, total, not link.hidden) for each, total in totals]
    await me.compute(_keep, memory, found)
    return link._replace(thinned=2 * size * link.n / usable if usable else 0.0)


def _without_lone_gaps(records: Records, few: int) -> tuple[Records, Mask]:
    """Also the rows that are looked up."""
    if records.ids is None:
        return records, records.complete
    gaps = [row for row in np.flatnonzero(~records.complete).tolist() if records.ids[row]]
    if not 0 < len(gaps) < few:
        listed = records.complete.copy()
        listed[gaps] = True
        return records, listed
    ids = list(records.ids)
    for row in gaps:
        ids[row] = None
    return records._replace(ids=ids, presumed=len(gaps)), records.complete


def _fears(memory: Memory, usable: Count, listed: Count, rules: Rules) -> Fears:
    token = hmac.digest(memory.secret, b"count " + usable.sketch + listed.sketch, "sha256")
    moved = list(dict.fromkeys([*memory.recall(MOVED), token])).index(token)
    earlier = [c for c in _recall(memory).values() if not (c.settles(usable) and c.settles(listed))]
    if not earlier or rules.exposure == 1 or rules.level_rows < 2:
        return Fears(False, 0, moved, token)

    def isolated(*counts: Count) -> Mask:
        stack = np.array([each.buckets for each in counts]).reshape(-1, BUCKETS)
        return exposures(SHARP * stack) > 1 / (rules.level_rows - 0.5)

    known, n = isolated(*earlier) | isolated(usable, listed), 0
    if (isolated(*earlier, usable) & ~known).any():
        nearest = min(earlier, key=usable.distance)
        share = nearest.total / nearest.rows if nearest.total else 1
        n = 1 << round(math.log2(max(1, share * usable.rows)))
    return Fears(bool((isolated(*earlier, usable, listed) & ~known).any()), n, moved, token)


def _thinned(records: Records, memory: Memory, noise: Noise, share: float) -> Records:
    """The lots go by person, so that another order of the file draws the same."""
    people = memory.hashes(np.arange(len(records.complete)))
    lots = noise.fork("usable").uniform(len(people))[np.argsort(np.argsort(people, kind="stable"))]
    return records._replace(complete=records.complete & (lots >= share))


def _recall(memory: Memory) -> dict[bytes, Count]:
    counts = (msgspec.msgpack.decode(each, type=Count) for each in memory.recall(EXACT))
    return {each.sketch: each for each in counts}


def _keep(memory: Memory, counts: list[Count]) -> None:
    """Each goes in before it is opened, and again with its total."""
    known = _recall(memory)
    for count in counts:
        if count.sketch not in known or (count.total and not known[count.sketch].total):
            memory.keep(EXACT, msgspec.msgpack.encode(count))
            known[count.sketch] = count
