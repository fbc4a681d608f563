"""A fitted model. It holds declared outputs only, and does not care how the data were split."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec
import numpy as np
from scipy import special

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics import extrapolation
from hushfit.protocols.statistics.batches import chunks
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.diagnostics import Diagnostics
from hushfit.protocols.statistics.expressions import ColumnKind
from hushfit.protocols.statistics.likelihoods import likelihood_of
from hushfit.protocols.statistics.likelihoods.base import Likelihood
from hushfit.protocols.statistics.table import Batch, Numbers

if TYPE_CHECKING:
    import polars as pl

Interval = Literal["confidence", "prediction"]
Errors = Literal["model", "robust", "cluster"]


class TermTest(msgspec.Struct, frozen=True):
    """Whether a whole term is zero: F, or χ² if the scale is known. None if the fit is exact."""

    term: str
    edf: float
    df: float
    statistic: float | None
    p_value: float | None


class Coefficient(NamedTuple):
    name: str
    term: str
    estimate: float
    std_error: float
    statistic: float
    p_value: float


@dataclass(frozen=True)
class Predictions:
    """On the response's scale. A row with a missing value gets NaN."""

    values: Numbers
    std_errors: Numbers | None = None
    lower: Numbers | None = None
    upper: Numbers | None = None
    warnings: tuple[str, ...] = ()
    """A sentence for each predictor that some row takes outside the fitted range."""

    def frame(self) -> "pl.DataFrame":
        import polars as pl

        names = "prediction", "std_error", "lower", "upper"
        columns = zip(names, (self.values, self.std_errors, self.lower, self.upper), strict=True)
        return pl.DataFrame({name: column for name, column in columns if column is not None})


class Model(msgspec.Struct, frozen=True, kw_only=True):
    design: Design
    family: str = "gaussian"
    link: str | None = None
    """None is the family's usual one."""
    theta: float | None = None
    weights: list[float]
    """The coefficients on the design's own basis. `coefficients()` has them in users' units."""
    covariance_root: list[list[float]]
    """A matrix L such that LL' is the covariance of the weights. See `root_of`."""
    joint_covariance: bool = True
    """False if the covariances between terms are unknown, and stand here as 0."""
    basis_means: list[float]
    """The mean of each basis column over the fitted rows, by which curves are centred."""
    n: int
    dropped: int = 0
    match_rate: float | None = None
    """If rows were matched by ID: the share of the smaller table's that have a partner."""
    edf: float
    deviance: float
    null_deviance: float
    saturated_log_likelihood: float = 0.0
    mean_weight: float = 1.0
    repeats_rows: bool = False
    """The family takes each weight for a number of identical rows."""
    tests: tuple[TermTest, ...] = ()
    diagnostics: Diagnostics
    response_levels: tuple[str, ...] = ()
    """A binomial response that is text: failure, then success."""
    errors: Errors = "model"
    contrasts: tuple[str, ...] = ()
    """The declared ones. Along these, the covariance is as sharp as along a coefficient."""
    noise: float = 0.0
    """A bound on the standard deviation of the noise in any estimate, in standard errors."""
    warnings: tuple[str, ...] = ()

    @property
    def likelihood(self) -> Likelihood:
        return likelihood_of(self.family, self.link, self.theta)

    @property
    def formula(self) -> str:
        return self.design.formula

    @property
    def residual_df(self) -> float:
        return self.n - self.edf

    @property
    def scale(self) -> float:
        """What multiplies the family's variance."""
        if not self.likelihood.estimates_scale:
            return 1.0
        return self.diagnostics.dispersion or self.deviance / self.residual_df

    @property
    def deviance_explained(self) -> float:
        return 1 - self.deviance / self.null_deviance if self.null_deviance else math.nan

    @property
    def r_squared(self) -> float | None:
        return self.deviance_explained if self.likelihood.is_least_squares else None

    @property
    def aic(self) -> float:
        """NaN for a quasi family."""
        saturated, weight = self.saturated_log_likelihood, self.n * self.mean_weight
        return self.likelihood.aic(self.deviance, saturated, self.n, weight, self.edf)

    @property
    def knots(self) -> dict[str, list[float]]:
        """The interior knots of each column that has a spline."""
        found: dict[str, list[float]] = {}
        for _, need, spline in self.design.splines():
            column = need.expression.label
            found[column] = sorted({*found.get(column, ()), *spline.interior_knots})
        return found

    def coefficients(self) -> list[Coefficient]:
        """In users' units, with t or z tests. NaN marks what is unknown."""
        units = self.design.to_user_units()
        estimates = units @ np.array(self.weights)
        errors = np.hypot.reduce(units @ np.array(self.covariance_root), axis=1, initial=0.0)
        terms = [block.label for block in self.design.blocks for _ in range(block.size)]
        if not self.joint_covariance:
            errors[((units != 0) & np.not_equal.outer(terms, terms)).any(axis=1)] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = estimates / errors
        if self.likelihood.estimates_scale:
            p_values = 2 * special.stdtr(self.residual_df, -abs(ratios))
        else:
            p_values = 2 * special.ndtr(-abs(ratios))
        numbers = np.column_stack([estimates, errors, ratios, p_values]).tolist()
        rows = zip(self.design.names, terms, numbers, strict=True)
        return [Coefficient(name, term, *values) for name, term, values in rows]

    def critical_value(self, level: float) -> float:
        """How many standard errors a two-sided interval reaches."""
        if not 0 < level < 1:
            raise BadInput(f"the level of an interval lies between 0 and 1, and {level} does not")
        if self.likelihood.estimates_scale:
            return float(special.stdtrit(self.residual_df, (1 + level) / 2))
        return float(special.ndtri((1 + level) / 2))

    def predictor_needs(self) -> dict[str, ColumnKind]:
        """The columns that `predict` reads, each as the kind that it was in the fit."""
        return self.design.column_needs()

    def predict(
        self, batch: Batch, level: float = 0.95, interval: Interval = "confidence"
    ) -> Predictions:
        """An interval covers the mean response ("confidence") or a new one ("prediction").

        A Cox model predicts the hazard ratio against the mean of the fitted rows.
        """
        if interval not in ("confidence", "prediction"):
            raise BadInput(f"an interval is confidence or prediction, not {interval!r}")
        if interval == "prediction" and not self.likelihood.is_least_squares:
            raise BadInput("prediction intervals need a Gaussian model")
        link, reach = self.likelihood.link, self.critical_value(level)
        weights, root = np.array(self.weights), np.array(self.covariance_root)
        origin = np.array(self.basis_means) * self.likelihood.compares_rows
        pieces = [np.empty((2, 0))]
        for chunk in chunks(batch):
            basis = self.design.matrix(chunk) - origin
            linear = basis @ weights + self.design.offset(chunk)
            spread = np.where(np.isnan(linear), np.nan, np.linalg.norm(basis @ root, axis=1))
            pieces.append(np.array([linear, spread]))
        eta, error = np.hstack(pieces)
        warnings = tuple(extrapolation.warnings(self.design, batch))
        if not self.joint_covariance:
            return Predictions(link.mean(eta), warnings=warnings)
        margin = reach * (np.sqrt(error**2 + self.scale) if interval == "prediction" else error)
        lower, upper = np.sort([link.mean(eta - margin), link.mean(eta + margin)], axis=0)
        return Predictions(link.mean(eta), error * abs(link.slope(eta)), lower, upper, warnings)


def root_of(covariance: Numbers) -> Numbers:
    """A matrix L with LL' equal to this covariance, which may be singular."""
    sizes = np.sqrt(np.maximum(np.diag(covariance), 0))
    safe = np.where(sizes > 0, sizes, 1)
    variances, axes = np.linalg.eigh(covariance / np.outer(safe, safe))
    root: Numbers = sizes[:, None] * axes * np.sqrt(np.maximum(variances, 0))
    return root


def term_tests(
    design: Design,
    weights: Numbers,
    root: Numbers,
    residual_df: float | None,
    penalised: tuple[Numbers, Numbers] | None = None,
) -> tuple[TermTest, ...]:
    """A Wald test of each term: F, or χ² if there are no `residual_df` since the scale is known.

    A penalised fit also passes its influence matrix and its centred Gram matrix. An `s` term is
    then tested on the leading components of its fitted values, as many as its degrees of freedom
    rounded up (Wood 2013, "On p-values for smooth components", Biometrika 100).
    """
    tests = []
    for block in design.blocks:
        if not block.parts:
            continue
        span, edf, rank = block.span, float(block.size), block.size
        effect, spread = weights[span], root[span]
        if penalised and block.term.is_penalised:
            influence, gram = penalised
            edf = float(np.trace(influence[span, span]))
            reference = 2 * edf - np.trace((influence @ influence)[span, span])
            rank = int(np.clip(math.ceil(reference - 0.05), 1, block.size))
            metric = root_of(gram[span, span]).T
            effect, spread = metric @ effect, metric @ spread
        axes, sizes, _ = np.linalg.svd(spread, full_matrices=False)
        if not sizes[rank - 1] > 0:
            tests.append(TermTest(block.label, edf, rank, None, None))
            continue
        statistic = float(np.sum((effect @ axes[:, :rank] / sizes[:rank]) ** 2))
        if residual_df is None:
            p_value = special.chdtrc(rank, statistic)
        else:
            statistic /= rank
            p_value = special.fdtrc(rank, residual_df, statistic)
        tests.append(TermTest(block.label, edf, rank, statistic, float(p_value)))
    return tuple(tests)
