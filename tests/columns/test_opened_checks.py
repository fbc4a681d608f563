"""A column fit opens no check that its result leaves out."""

import numpy as np
import pytest
from columns.column_runs import fit, normals

from hushfit.protocols.columns import releases
from hushfit.protocols.shares import Shared

X, Z, E = normals(3, n=240)
RANDOM = np.random.default_rng(0)
A = {"x": X, "dose": np.resize([0.0, 1.0, 3.0], 240)}
B = {"z": Z, "y": X + E, "count": RANDOM.poisson(np.exp(1 + X / 3)), "ill": 1 * (E < X / 2)}


@pytest.mark.parametrize(
    ("model", "family"),
    [
        ("y ~ x + z", "gaussian"),
        ("count ~ x + z", "quasipoisson"),
        ("ill ~ x + z", "quasibinomial"),
        ("ill ~ x + z", "binomial"),
        ("y ~ x - 1", "gaussian"),  # Breusch-Pagan has no freedom
        ("y ~ z + dose + I(dose^2)", "gaussian"),  # nor has the trend along the dose
    ],
)
def test_every_opened_figure_is_reported(model, family, monkeypatch):
    opened, open_digits = [], Shared.open_digits

    async def noted(self, release, *more, **options):
        values = await open_digits(self, release, *more, **options)
        opened.extend(values if release == releases.CHECKS and self.me.first else ())
        return values

    monkeypatch.setattr(Shared, "open_digits", noted)
    d = fit(model, A, B, family=family, checks=True).diagnostics
    reported = [d.jarque_bera, d.breusch_pagan, d.breusch_godfrey]
    reported += [d.durbin_watson, *(each.statistic for each in d.trends)]
    assert len(opened) == sum(x is not None for x in reported) > 0
