"""The steps that a fit takes only when matches are hidden, against the audit and the ideal."""

import numpy as np
from columns.column_runs import fit, ideal, normals
from hypothesis import given, settings
from hypothesis import strategies as st

from hushfit.actors.composed import composed
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.cover import covered_link
from hushfit.protocols.linkage.link import link_releases
from hushfit.sim.audit import Entry, check_entry
from hushfit.sim.catalog.columns import registry_and_cohort


@composed(lambda own_tables, _: True, link_releases(by_id=True, hide=True))
async def second_match_is_thinned(me, own, _):
    """The second lacks one of the first party's rows."""
    memory, records = Memory(), own.records
    await covered_link(me, records, Rules(), memory)
    kept = np.arange(len(records.complete)) >= me.first
    fewer = records._replace(complete=records.complete & kept)
    return (await covered_link(me, fewer, Rules(), memory)).thinned > 0


def test_the_audit_finds_nothing_in_counts_that_an_earlier_run_moves():
    """The catalog's fits are first runs, since their ideal knows of no other."""

    def results(outcomes, _):
        return [each.result for each in outcomes]

    entry = Entry(
        second_match_is_thinned, registry_and_cohort, meaning=results, runs=24, parties=2, budget=0
    )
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
    others, ids = np.split(np.arange(both, len(x)), unmatched[:1]), random.permutation(len(x))
    for own, extra, blanks in zip(columns, others, gaps, strict=True):
        rows = random.permutation(np.r_[:both, extra])
        blank = np.where(np.arange(len(rows)) < blanks, np.nan, 0)
        tables.append({name: each[rows] + blank for name, each in own.items()} | {"id": ids[rows]})
    found, (wanted,) = (
        fit("y ~ x + z", *tables, id="id").model,
        ideal("y ~ x + z", *tables, id="id"),
    )
    assert found.n == wanted.n and abs(found.deviance - wanted.deviance) < 0.2 * wanted.scale
    assert 0 <= found.dropped - wanted.dropped <= sum(each for each in gaps if each < 5)
    for ours, theirs in zip(found.coefficients(), wanted.coefficients(), strict=True):
        assert abs(ours.estimate - theirs.estimate) < 0.015 * theirs.std_error
        assert abs(ours.std_error / theirs.std_error - 1) < 0.015
