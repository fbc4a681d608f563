"""The checks of a fit's residuals that a run reports, whichever way the data are split."""

import msgspec
from scipy.special import chdtrc

from hushfit.protocols.statistics import residual_graph


def furthest_residual(n: int) -> float:
    """In standard deviations. Further out, one would dominate the fourth moment, and show in it."""
    return float(max(2 * n, 600) ** 0.25)


def dispersion_of_repeats(dispersion: float, n: int, edf: float, mean_weight: float) -> float:
    """From R's figure, which takes each row for one, to that of the unfolded table.

    Weights that average under 1 count no rows, and make no standard error too small.
    """
    return dispersion * (n - edf) / (n * max(mean_weight, 1) - edf)


class Bin(msgspec.Struct, frozen=True):
    """The rows whose column lies in (low, high]. An end is None if it is open or not disclosed."""

    position: float
    """Where to draw the bin: the column's mean there, or another declared value within it."""
    rows: int
    mean_residual: float
    std_error: float
    """Of that mean, if the model is right."""
    low: float | None = None
    high: float | None = None


class BinnedResiduals(msgspec.Struct, frozen=True):
    """Observed minus fitted values, on the response's scale, averaged along one column."""

    column: str
    bins: tuple[Bin, ...]
    absorbed: float = 1.0
    """How many of the bins' degrees of freedom the model itself has used up."""

    @property
    def statistic(self) -> float:
        return sum((b.mean_residual / b.std_error) ** 2 for b in self.bins if b.std_error)

    @property
    def p_value(self) -> float | None:
        """Whether the bins' means are all zero. None if the model leaves them no freedom."""
        df = len(self.bins) - self.absorbed
        return float(chdtrc(df, self.statistic)) if df >= 1 else None


class Drift(msgspec.Struct, frozen=True):
    """A χ² test of whether a term's hazard ratio changes with time."""

    term: str
    statistic: float
    df: int
    p_value: float


class Trend(msgspec.Struct, frozen=True):
    """A χ² test of whether the residuals' mean changes along a column. Its bins stay shared."""

    column: str
    statistic: float
    df: float
    p_value: float


class Diagnostics(msgspec.Struct, frozen=True, omit_defaults=True):
    """A check that does not apply, as to a binomial fit or a perfect one, is None."""

    n: int
    order_by: str | None = None
    """The column that the rows were sorted by, or "rows"."""
    edges: int | None = None
    connectedness: float | None = None
    p_value: float | None = None
    verdict: str | None = None
    shuffled_edges: int | None = None
    structure_p_value: float | None = None
    jarque_bera: float | None = None
    jarque_bera_p_value: float | None = None
    breusch_pagan: float | None = None
    breusch_pagan_p_value: float | None = None
    breusch_godfrey: float | None = None
    breusch_godfrey_p_value: float | None = None
    durbin_watson: float | None = None
    skewness: float | None = None
    kurtosis: float | None = None
    autocorrelation: float | None = None
    dispersion: float | None = None
    """Pearson's χ² over the residual degrees of freedom, where that has a meaning."""
    binned_residuals: BinnedResiduals | None = None
    """Along `order_by`."""
    other_bins: tuple[BinnedResiduals, ...] = ()
    """Along each other continuous predictor, and along the linear predictor."""
    trends: tuple[Trend, ...] = ()
    """In a column split, in place of `other_bins`."""
    proportional_hazards: tuple[Drift, ...] = ()
    """For each term of a Cox model, and last for all at once."""

    @property
    def structure(self) -> int | None:
        """N - N': the edges that the order of the rows accounts for."""
        if self.edges is None or self.shuffled_edges is None:
            return None
        return self.edges - self.shuffled_edges

    def with_edges(self, edges: int, shuffled_edges: int) -> "Diagnostics":
        p_value, verdict = residual_graph.judge(edges, self.n)
        return msgspec.structs.replace(
            self,
            edges=edges,
            connectedness=edges / self.n,
            p_value=p_value,
            verdict=verdict,
            shuffled_edges=shuffled_edges,
            structure_p_value=residual_graph.structure_p_value(edges, shuffled_edges),
        )

    def with_tests(
        self, jarque_bera: float | None, pagan: float | None, godfrey: float | None, size: int
    ) -> "Diagnostics":
        """The three χ² tests, for a model with `size` coefficients."""

        def tail(statistic: float | None, df: int) -> float | None:
            return None if statistic is None else float(chdtrc(df, statistic))

        return msgspec.structs.replace(
            self,
            jarque_bera=jarque_bera,
            jarque_bera_p_value=tail(jarque_bera, 2),
            breusch_pagan=pagan,
            breusch_pagan_p_value=tail(pagan, size - 1),
            breusch_godfrey=godfrey,
            breusch_godfrey_p_value=tail(godfrey, 1),
        )
