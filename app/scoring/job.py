"""One party's side of a score: read a column, agree on the terms, link the rows, and score."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np

from hushfit.actors import Party, Tape
from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput, Refusal
from hushfit.actors.release import Release
from hushfit.columns.other_columns import other_columns
from hushfit.jobs import Estimate, Job
from hushfit.linking import linking_estimate, records_of
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.strata import STRATA, Known
from hushfit.protocols.disclosure.exposure import is_dominated
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.disclosure.rules import Rules, strictest, too_far
from hushfit.protocols.linkage.alignment import Records
from hushfit.protocols.linkage.cover import covered_link
from hushfit.protocols.linkage.link import Link, link_releases
from hushfit.protocols.linkage.spread import has_far_rows
from hushfit.protocols.residual import plan
from hushfit.protocols.residual.fixed_point import FEWEST_ROWS, MOST_ROWS
from hushfit.protocols.residual.normalisation import Column
from hushfit.protocols.scoring import outliers, refusals, repeats, unused
from hushfit.protocols.scoring.beside_fits import Validation
from hushfit.protocols.scoring.repeats import STOPS, TURN, token
from hushfit.protocols.scoring.score import score
from hushfit.protocols.scoring.terms import (
    COVER,
    NOISES,
    OUTLIER,
    RELEASES,
    SAFE,
    Found,
    Side,
    Terms,
)
from hushfit.protocols.statistics.table import Batch, Numbers, Text
from hushfit.protocols.statistics.ties import mixed_ranks
from hushfit.results.releases import Disclosure
from hushfit.scoring import values as own_values
from hushfit.scoring.result import Score
from hushfit.scoring.settings import ScoreSettings
from hushfit.tables import Kind, Table
from hushfit.tables.source import quoted

if TYPE_CHECKING:
    from hushfit.protocols.paillier.residual import Options

OFFERS = Release("offers", "the other's rules, and whether it repeats an earlier input", "setting")
DOMINANCE = Release("dominance", "whether one row dominates a column", "verdict")


class OwnColumn(NamedTuple):
    values: Numbers
    sort_keys: Numbers | None
    records: Records
    digest: bytes  # of all the above
    memory: Memory
    others: Batch  # the risks' holder's other columns


class Offer(NamedTuple):
    rules: Rules
    token: bytes  # equal to an earlier run's just if the input is
    has_order: bool


class Outcome(NamedTuple):
    link: Link
    found: Found
    rules: Rules
    persons: float
    cover: float


class Scoring(Job[OwnColumn, Outcome, Score]):
    def __init__(self, names: Sequence[str], settings: ScoreSettings) -> None:
        super().__init__(names)
        if len(names) != 2:
            raise BadInput(
                f"a score needs two parties, not {len(names)}: "
                "first the one with the predictions, then the one with the observations"
            )
        settings.check()
        self.settings = settings
        self.slow = settings.engine == "paillier"
        self._family = settings.family or "gaussian"
        self._labels = settings.predicted, settings.observed
        keyword = settings.order_by.strip().casefold()
        self._order = keyword if keyword in ("predicted", "rows") else "column"

    def columns(self, name: str, table: Table) -> Mapping[str, Kind]:
        party = self.names.index(name)
        may_be_words = party == 1 and self._family == "binomial"
        kinds: dict[str, Kind] = {self._labels[party]: "either" if may_be_words else "number"}
        if self._order == "column" and table.has(self.settings.order_by):
            kinds[self.settings.order_by] = "number"
        return kinds

    def prepare(self, name: str, table: Table, memory: Memory) -> OwnColumn:
        party, settings = self.names.index(name), self.settings
        label = self._labels[party]
        subject = f"{table.label}: the column {quoted(label)}"
        try:
            batch, records = records_of(table, self.columns(name, table), settings.id)
        except BadInput:
            if party == 1 and settings.family is None and table.has(label):
                own_values.check_not_binary(table.read({label: "either"})[label], subject)
            raise
        if not FEWEST_ROWS <= (rows := len(records.complete)) <= MOST_ROWS:
            limit = f"at most {MOST_ROWS:,}" if rows > MOST_ROWS else f"at least {FEWEST_ROWS}"
            raise BadInput(f"{name}'s table has {rows:,} rows, and a score takes {limit}")
        values = batch[label]
        if party == 1 and settings.family is None:
            own_values.check_not_binary(values, subject)
        if isinstance(values, Text) or (party == 1 and self._family == "binomial"):
            values = own_values.outcomes(values, subject)
        if self._family == "binomial":
            own_values.check_risks(values, subject)
        elif settings.id is not None and settings.rules.hide_matches:
            own_values.check_no_placeholder(values[records.complete], subject)
        if settings.engine == "paillier" and settings.id is None:
            from hushfit.protocols.paillier.pairs import Pairs

            if problem := Pairs.of(_complete(records), settings.pairs == "all").problem:
                raise BadInput(problem)
        keys = values if party == 0 and self._order == "predicted" else None
        if self._order == "column" and settings.order_by in batch:
            keys = np.asarray(batch[settings.order_by])
        arrays = [
            np.where(records.complete, x + 0.0, np.inf) for x in (values, keys) if x is not None
        ]
        digest = token(msgspec.msgpack.encode(records.ids), *(x.tobytes() for x in arrays))
        others: Batch = {}
        if party == 0 and self._family == "binomial":
            others = other_columns(table, [label, settings.id], rows, settings.rules)
        return OwnColumn(values, keys, records, digest, memory, others)

    async def run(self, me: Party, private: OwnColumn) -> Outcome:
        values, keys, records, digest, memory, others = private
        own = Offer(self.settings.rules, token(digest, secret=memory.secret), keys is not None)
        offers = await OFFERS.open(me, announcement, own, Offer)
        rules, orderer = strictest(offer.rules for offer in offers), self._orderer(offers)
        # Another exposure draws other noise, so it must take another turn.
        analysis = f"{self._family} {self._order} {rules.exposure}"
        run = token(*(offer.token for offer in offers), analysis.encode())
        await repeats.begin(me, memory, run, rules)
        link = await self._link(me, private, rules)
        edges = 0.0
        if self._family == "gaussian" and link.hidden and rules.hides_use:
            edges = (await outliers.edges_of_noise.play(me, Column(values, link), rules)).unwrap()
        entry, persons = await self._take_turn(me, private, run, link, rules)
        if edges:  # it grows after earlier scores, lest it average out
            in_persons = edges / repeats.edges_a_person(link.n)
            persons = math.hypot(persons, in_persons * math.hypot(1, 3 * persons))
        cover = 0.0
        if self._family == "binomial":
            known = Known(others, records.ids)
            cover = await unused.events_of_noise(me, link, values, known, rules, persons)
        sizes = repr((persons, cover) if cover else persons)  # one draw at two sizes would cancel
        seed = token(digest, run, sizes.encode(), secret=memory.secret)
        is_noisy = persons or self._family == "binomial"
        noise = Noise(Tape(seed), 2).normal(NOISES) if is_noisy else np.zeros(NOISES)
        if self._family == "binomial" and keys is not None:
            keys = mixed_ranks(keys)
        side = Side(link, values, keys if me.index == orderer else None, noise)
        if self._family == "binomial" and me.first:
            # They do not depend on Bob's table, so that its order and format change nothing.
            draws = Noise(Tape(token(digest, b"quantiles", secret=memory.secret)), 2)
            side = side._replace(uniforms=draws.uniform(len(values)))
        terms = Terms(self._family, orderer, rules, persons, self._paillier(), cover)
        outcome = await score.play(me, side, terms)
        if all(each.release.kind != "statistic" for each in outcome.opened):
            await me.compute(repeats.withdraw, memory, entry)
        found = outcome.unwrap()
        await me.compute(memory.end, run)
        return Outcome(link, found, rules, persons, cover)

    async def _take_turn(
        self, me: Party, private: OwnColumn, run: bytes, link: Link, rules: Rules
    ) -> tuple[bytes, float]:
        """This attempt's entry in the ledger, and its noise in persons."""
        memory, validation = private.memory, None
        if self._family == "binomial":
            validation = await me.compute(Validation, memory, run, link, private.values, rules)
            if await me.compute(validation.is_near_an_earlier_result):
                await me.compute(repeats.enter, memory, repeats.FITS)
        entry = await me.compute(repeats.enter, memory, run)
        persons = await repeats.persons_of_noise(me, memory, run, rules)
        if validation and not persons:
            await me.compute(validation.keep_as_exact)
        return entry, persons

    async def _link(self, me: Party, private: OwnColumn, rules: Rules) -> Link:
        records, hide = private.records, bool(rules.hide_matches)
        values = private.values[records.complete]
        if hide:
            await self._check_each(
                me, is_dominated(values, rules.dominance), partial(rules.refusal, "dominance")
            )
            await self._check_own_risks(me, values, rules)
        link = await covered_link(me, records, rules, private.memory)
        if not hide:
            is_lone = is_dominated(private.values[link.rows], rules.dominance)
            await self._check_each(me, is_lone, partial(rules.refusal, "dominance"))
        elif rules.blur:  # the score rests on the residuals' spread
            is_far = link.n < len(values) and has_far_rows(values, rules.exposure, rules.level_rows)
            await self._check_each(me, is_far, too_far)
        return link

    def _paillier(self) -> "Options | None":
        if self.settings.engine != "paillier":
            return None
        from hushfit.protocols.crypto.paillier import KeySize
        from hushfit.protocols.paillier.residual import Options

        return Options(KeySize(self.settings.key_bits), self.settings.pairs == "all")

    def _orderer(self, offers: Sequence[Offer]) -> int | None:
        if self._order == "rows":
            return None if self.settings.id is None else 0
        holders = [party for party, offer in enumerate(offers) if offer.has_order]
        if not holders:
            raise Refusal(
                f"neither party has a column {quoted(self.settings.order_by)} to order by"
            )
        return holders[0]

    async def _check_each(self, me: Party, fails: bool, refusal: Callable[[str], Refusal]) -> None:
        """Of each party's column. Risks and outcomes are bounded, and have checks of their own."""
        if self._family == "gaussian":
            told = await DOMINANCE.open(me, announcement, fails, bool)
            if any(told):
                raise refusal(quoted(self._labels[told.index(True)]))

    async def _check_own_risks(self, me: Party, values: Numbers, rules: Rules) -> None:
        """A lone risk would pass only if it were not used, and so would show whether it is."""
        if self._family == "binomial":
            leverage = await me.compute(own_values.highest_leverage, values) if me.first else 0
            if any(await SAFE.open(me, announcement, leverage > rules.leverage, bool)):
                raise refusals.singled_out(rules)

    def result(self, outcomes: Mapping[str, Outcome], cost: Cost) -> Score:
        link, found, rules, persons, cover = next(iter(outcomes.values()))
        order = {
            "predicted": f"in the order of {self.names[0]}'s predictions",
            "rows": f"in the order of {self.names[0]}'s table",
            "column": f"in the order of the column {quoted(self.settings.order_by)}",
        }[self._order]
        return Score(
            link.n,
            found.edges,
            link.dropped,
            order,
            dict.fromkeys(self.names, self._disclosure(rules)),
            cost,
            match_rate=None if self.settings.id is None else link.match_rate,
            risks=found.risks,
            persons=persons,
            cap=None if found.risks else outliers.largest_residual(link, rules),
            agreed_rules=rules,
            run_noise=math.ceil(100 * math.hypot(found.noise, link.noise)) / 100,
            run_warnings=link.warnings + (unused.NOISY.format(cover),) * bool(cover),
        )

    def disclosure(self, name: str) -> Disclosure:
        return self._disclosure(self.settings.rules)

    def _disclosure(self, rules: Rules) -> Disclosure:
        linking = link_releases(self.settings.id is not None, bool(rules.hide_matches))
        checks = (OUTLIER, DOMINANCE) if self._family == "gaussian" else (COVER, STRATA)
        every = Disclosure.of(
            [*RELEASES[self._family][::-1], *checks, *linking, TURN, STOPS, OFFERS]
        )
        holder = ("who holds the column that orders the rows",) * (self._order == "column")
        return Disclosure(every.learns + holder, every.learns + holder)

    def price(self, private: OwnColumn) -> Estimate:
        n = len(private.values)
        if self.settings.engine == "fast":
            nanoseconds, traffic = plan.price(n, plan.cheapest(n))
            seconds = nanoseconds / 1e9
        else:
            from hushfit.protocols.paillier.price import price

            seconds, traffic = price(
                _complete(private.records), self.settings.pairs == "all", self.settings.key_bits
            )
        linking = linking_estimate(private.records)
        return Estimate(seconds + linking.seconds, traffic + linking.bytes)


def _complete(records: Records) -> int:
    """At most this many rows will be scored."""
    return max(FEWEST_ROWS, int(records.complete.sum()))
