"""What a score or a validation shows of one of Alice's rows."""

import numpy as np
import pytest
from scipy.special import expit, logit, ndtri

import hushfit
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.linkage.spread import Doubt
from hushfit.protocols.scoring import plain
from hushfit.protocols.scoring.terms import NOISES, Side, Terms

N = 200
ROWS = np.arange(N)


def people(seed):
    random = np.random.default_rng(seed)
    risks = np.sort(expit(random.normal(-1, 1.2, N)))
    return risks, 1 * (random.random(N) < risks)


def validate(risks, y, used, **others):
    a, b = {"id": ROWS, "risk": risks, **others}, {"id": ROWS[used], "y": y[used]}
    return hushfit.score("risk", "y", parties={"a": a, "b": b}, id="id", family="binomial")


@pytest.mark.parametrize(("youngest", "lightest"), [(0, 0), (40, 0), (40, 30)])
def test_no_figure_gives_the_risk_of_the_one_row_that_might_have_matched(youngest, lightest):
    """Alice knows that Bob holds nobody who is younger or lighter than these."""
    misses, age, weight = [], ROWS * 37 % 200, ROWS * 53 % 200
    for seed in range(3):
        risks, y = people(seed)
        used = (age >= youngest) & (weight >= lightest) & (ROWS < N - 1)
        result, p = validate(risks, y, used, age=age, weight=weight), risks[used]
        found, groups = result.risks, len(result.risks.group_risks)
        fitted = expit(found.calibration.intercept + found.calibration.slope * logit(p))
        top = p[len(p) * (groups - 1) // groups :]
        sums = found.expected, found.events, found.group_risks[-1] * len(top)
        misses.append(np.subtract(sums, [p.sum(), fitted.sum(), top.sum()]))
        assert result.noise > 0.02 and "went unused" in result.warnings[-1]
    assert np.sqrt(np.mean(np.square(misses), axis=0)).min() > 0.15


def test_a_risk_that_stands_out_gets_the_same_noise_used_or_not():
    risks, y = np.r_[expit(ndtri((ROWS[1:] - 0.5) / N) - 3), 0.65], people(0)[1]
    found = [validate(risks, y, (ROWS + shift) % 40 > 0) for shift in (0, 1)]
    assert found[0].warnings[-1] == found[1].warnings[-1]
    assert "went unused" in found[0].warnings[-1]


def test_ordinary_linked_risks_get_no_noise():
    risks, y = people(0)
    result = validate(risks, y, used := ROWS % 10 != 3)
    assert result.noise == 0
    assert result.risks.expected == pytest.approx(risks[used].sum(), rel=1e-3)


@pytest.mark.parametrize("unused", [5, 20, 100, 180])
def test_the_noise_that_a_skewed_sum_asks_for_leaves_its_largest_row_in_doubt(unused):
    random = np.random.default_rng(unused)
    parts = np.sort(np.exp(random.normal(size=N)))
    parts[-1] *= 5
    used = random.permuted(np.tile(unused <= ROWS, (20_000, 1)), axis=1)

    def explained(noise):
        sums = used @ parts + noise * random.normal(size=len(used))
        bins = np.unique(np.rint(sums / parts[-1] * 20), return_inverse=True)[1]
        chances = np.bincount(bins, used[:, -1]) / np.bincount(bins)
        return chances[bins].var() / used[:, -1].var()

    assert 0.3 < explained(Doubt(unused, 0.9).noise_for(parts)) < 0.92 < 0.95 < explained(0)


def test_true_observations_in_a_known_order_say_little_of_one_prediction():
    """Even to a Bob who knows all the other predictions, about how they go with his own."""
    random, link = np.random.default_rng(0), Link(ROWS, N, N, (N, N))
    f, noise = random.normal(size=(2, N))
    y, row, quiet = f + noise, abs(noise).argmax(), np.zeros(NOISES)
    values, counts = y[row] / 2 + random.normal(size=60) / 2**0.5, []
    for value in values:
        guess = np.where(row == ROWS, value, f)
        sides = [Side(link, guess, None, quiet), Side(link, y, None, quiet)]
        counts.append(plain.score(sides, Terms()).edges)
    left = sum(
        np.sum((x - x.mean()) ** 2) for x in (values[np.equal(counts, c)] for c in {*counts})
    )
    assert left > 0.5 * len(values) * values.var()
