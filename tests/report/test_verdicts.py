"""What the checks of a model amount to."""

import numpy as np
import pytest
from msgspec.structs import replace
from report.pages import SITES, row_fit

import hushfit
from hushfit.protocols.statistics.diagnostics import Diagnostics
from hushfit.results import verdicts
from hushfit.results.ranking import places


def checked(model, **figures):
    return replace(model, diagnostics=Diagnostics(model.n, **figures))


def test_the_verdict_keeps_its_level_over_many_looks():
    model, names = row_fit("y ~ x").model, ["jarque_bera", "breusch_pagan", "breusch_godfrey"]

    def alarms(p_values):
        tails = {f"{name}_p_value": p for name, p in zip(names, p_values, strict=True)}
        return verdicts.faults(checked(model, **dict.fromkeys(names, 1.0), **tails))

    rate = np.mean([bool(alarms(p)) for p in np.random.default_rng(0).random((6000, 3))])
    assert rate == pytest.approx(0.01, abs=0.004)
    assert alarms([0.003, 0.004, 0.5]) == ["have unequal variance", "are not normal"]


def test_bins_that_are_not_tested_are_no_check():
    model = row_fit("y ~ x").model
    binned = model.diagnostics.binned_residuals
    untested = replace(binned, absorbed=len(binned.bins))  # as in a column split
    assert verdicts.checks(checked(model, binned_residuals=binned))
    assert not verdicts.checks(checked(model, binned_residuals=untested))


def test_overdispersion_is_warned_of_with_its_remedy():
    random = np.random.default_rng(0)
    sites = {
        name: {"x": table["x"], "count": random.negative_binomial(1, 0.2, len(table))}
        for name, table in SITES.items()
    }
    fit = hushfit.fit("count ~ x", sites, split="rows", family="poisson", seed=1)
    [warning] = fit.as_json()[0]["warnings"]
    assert "overdispersed" in warning and "--family nb" in warning
    for allowed in replace(fit.model, errors="robust"), replace(fit.model, family="quasipoisson"):
        assert verdicts.warnings(allowed) == []


def test_a_binary_response_is_never_overdispersed():
    model = checked(row_fit("ill ~ 1", family="binomial").model, dispersion=40.0)
    assert verdicts.warnings(model) == verdicts.faults(model) == []


def test_a_quasi_family_is_ranked_on_the_largest_dispersion():
    model = replace(row_fit("visits ~ s(x)", family="poisson").model, family="quasipoisson")
    small = replace(checked(model, dispersion=1.0), deviance=510.0, edf=2.0)
    for dispersion, best in (1.0, 1), (10.0, 0):
        large = replace(checked(model, dispersion=dispersion), deviance=500.0, edf=4.0)
        assert places([small, large])[0].position == best
