"""The row fit beside its ideal functionality, in every family and with every option."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rows.sites import EXACT, deal, ideal, inputs, table

from hushfit.actors.composed import Composed
from hushfit.protocols.blocks.announcement import announce
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.fit import row_fit
from hushfit.protocols.rows.plain import Figures, plain_fit
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.settings import RowSettings
from hushfit.sim import run
from hushfit.sim.audit.checks import check_entry
from hushfit.sim.catalog import rows as catalog
from hushfit.sim.worlds import HybridWorld

COX = "Surv(days, ill) ~ flag + x + strata(.party)"
CASES = [
    RowSettings(("y ~ x*f + z",)),
    RowSettings(("y ~ s(x, k=8) + f",)),
    RowSettings(("y ~ poly(x, 3) + scale(z) + .party",)),
    RowSettings(("y ~ x + z",), weights="exposure", subset="x > 1 & f != 'c'"),
    RowSettings(("ill ~ x + z",), "binomial", link="probit"),
    RowSettings(("cbind(dead, size - dead) ~ x",), "binomial"),
    RowSettings(("I(dead / size) ~ x",), "quasibinomial", weights="size"),
    RowSettings(("visits ~ x + f + offset(log(exposure))",), "quasipoisson"),
    RowSettings(("spread ~ x + f",), "nb"),
    RowSettings(("cost ~ x + f",), "Gamma"),
    RowSettings(("cost ~ x + f - 1",), "Gamma", link="log"),
    RowSettings(("ill ~ x + z",), "poisson", errors="robust"),
    RowSettings(("visits ~ x",), "poisson", errors="cluster", cluster="patient"),
    RowSettings((COX,), "cox"),
    RowSettings((COX,), "cox", errors="robust", weights="exposure"),
]


def wide_table(seed):
    frame, rng = table(450, seed), np.random.default_rng(seed)
    size = rng.integers(1, 20, 450)
    return frame.assign(
        cost=rng.gamma(3, np.exp(frame.x / 10)),
        spread=rng.negative_binomial(2, 2 / (2 + np.exp(1 + frame.x / 8))),
        days=np.ceil(rng.exponential(10 * np.exp(-frame.flag / 2))),
        size=size,
        dead=rng.binomial(size, 1 / (1 + np.exp(1 - frame.x / 5))),
        patient=np.arange(450) // 4,
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.family} {case.models[0]}")
@settings(max_examples=2)
@given(st.integers(0, 2**32 - 1))
def test_the_fit_is_the_ideal_s_within_the_price_and_without_blur_to_its_digits(case, seed):
    parts = deal(wide_table(seed))
    (wanted,) = plain_fit(list(inputs(case, parts).values()), case)
    for rules, within in (Rules(), 0.012), (EXACT, 2e-5):
        done = run(row_fit, inputs(case, parts, rules), case, seed=0, world=HybridWorld())
        (model,) = done.outputs["site1"].unwrap()
        found = Figures.of(model)
        errors = np.divide(found.std_errors, wanted.std_errors)
        assert found.n == wanted.n
        assert errors == pytest.approx(1, abs=within)
        assert errors * found.ratios == pytest.approx(wanted.ratios, abs=within)
        assert found.deviance == pytest.approx(wanted.deviance, abs=17 * within * model.scale)


def test_the_real_sub_protocols_change_nothing():
    parts, case = deal(table()), RowSettings(("ill ~ s(x) + f",), "binomial")
    done = run(row_fit, inputs(case, parts), case, seed=0)
    expected = ideal(case.models, parts, "binomial").result
    assert all(outcome.result == expected for outcome in done.outputs.values())


def test_a_release_must_be_listed_and_must_wait_for_its_verdicts():
    async def hasty(me, _):
        return await pooled_numbers(me, releases.STEP, np.ones(1), 1.0)

    for listed, complaint in ([], "does not list step"), (releases.RELEASES, "wait for exposure"):
        with pytest.raises(RuntimeError, match=complaint):
            run(Composed(hasty, len, listed), dict.fromkeys("abc"))


def test_the_audit_catches_a_row_fit_that_announces_a_raw_column():
    honest = row_fit.body

    async def leaky_fit(me, site, settings):
        await announce(me, next(site.stream())["y"][:20].tolist(), list[float])
        return await honest(me, site, settings)

    (entry,) = (each for each in catalog.ENTRIES if each.protocol is row_fit)
    planted = replace(entry, protocol=Composed(leaky_fit, plain_fit, releases.RELEASES))
    found = next(check_entry(planted, seed=0))
    assert not found.passed
    assert "announcement" in str(found)
