"""The steps that a fit takes only when matches are hidden, against the audit and the ideal."""

import numpy as np
from columns.column_runs import fit, ideal, normals
from hypothesis import given, settings
from hypothesis import strategies as st

from hushfit.actors import Tape
from hushfit.actors.composed import composed
from hushfit.protocols.columns import releases
from hushfit.protocols.columns.levels import Cells
from hushfit.protocols.columns.likeness import samples
from hushfit.protocols.columns.site import ColumnSettings, OwnTable, Site
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.alignment import Records
from hushfit.protocols.linkage.cover import covered_link
from hushfit.sim.audit import Case, Entry, check_entry

REGISTRY, COHORT = 48, 30
SETTINGS = ColumnSettings(("y ~ x",), holders={"x": 0, "y": 1}, rules=Rules())


def plain_steps(own_tables, _):
    """The exact count, and whether the next one is thinned."""
    a, b = ({*np.array(own.records.ids)[own.records.complete]} for own in own_tables)
    return len(a & b), True


@composed(plain_steps, releases.EVERY)
async def steps(me, own, public):
    """A match with its histograms, and another that lacks one of the first party's rows."""
    memory, records = Memory(), own.records
    link = await covered_link(me, records, public.rules, memory)
    site = Site(me.index, own.batch, np.arange(len(records.complete)), public, public.formulas)
    slots = await Slots.of(me, link)
    await (await Cells.count(slots, site)).check_rows()
    await samples(slots, site, Noise(Tape(bytes([me.index] * 32)), 2), 1)
    fewer = records._replace(complete=records.complete & (site.table_rows >= me.first))
    return link.n, (await covered_link(me, fewer, public.rules, memory)).thinned > 0


def cohort_and_registry(tape, parties):
    """The cohort has one gap, and two people whom the registry lacks."""
    x, people = np.linspace(0, 1, REGISTRY), tape.permutation(REGISTRY)[:COHORT]
    ids = [f"{'PQ'[row < 2]}{person}" for row, person in enumerate(people.tolist())]
    registry = Records(x >= 0, [f"P{person}" for person in range(REGISTRY)])
    cohort = Records(np.arange(COHORT) != 5, ids)
    return Case((OwnTable({"x": x}, registry), OwnTable({"y": x[people]}, cohort)), (SETTINGS,))


def test_the_audit_finds_nothing_in_the_covered_counts_or_the_histograms():
    def results(outcomes, _):
        return [each.result for each in outcomes]

    entry = Entry(steps, cohort_and_registry, meaning=results, runs=24, parties=2, budget=0)
    assert not [str(check) for check in check_entry(entry, seed=0) if not check.passed]


@settings(max_examples=6)
@given(
    st.integers(0, 2**32),
    st.tuples(*[st.sampled_from([10, 100, 700])] * 2),
    st.tuples(*[st.sampled_from([0, 2, 9])] * 2),
)
def test_tables_that_overlap_in_any_way_keep_the_price(seed, unmatched, gaps):
    both, tables = 100, []
    random = np.random.default_rng(seed)
    x, z = random.uniform(size=(2, both + sum(unmatched)))
    columns = {"x": x}, {"z": z, "y": x + z + normals(1, seed, len(x))[0].clip(-2, 2)}
    others = np.split(np.arange(both, len(x)), unmatched[:1])
    for own, extra, blanks in zip(columns, others, gaps, strict=True):
        rows = random.permutation(np.r_[:both, extra])
        blank = np.where(np.arange(len(rows)) < blanks, np.nan, 0)
        tables.append({name: each[rows] + blank for name, each in own.items()} | {"id": rows})
    found, (wanted,) = (
        fit("y ~ x + z", *tables, id="id").model,
        ideal("y ~ x + z", *tables, id="id"),
    )
    assert found.n == wanted.n and abs(found.deviance - wanted.deviance) < 0.2 * wanted.scale
    assert 0 <= found.dropped - wanted.dropped <= sum(each for each in gaps if each < 5)
    for ours, theirs in zip(found.coefficients(), wanted.coefficients(), strict=True):
        assert abs(ours.estimate - theirs.estimate) < 0.015 * theirs.std_error
        assert abs(ours.std_error / theirs.std_error - 1) < 0.015
