"""A model on its way through a fit."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hushfit.protocols.rows.agreed import Agreed
from hushfit.protocols.rows.basis import Basis
from hushfit.protocols.rows.matrices import Blurred
from hushfit.protocols.rows.newton import Estimate
from hushfit.protocols.rows.null import Null
from hushfit.protocols.rows.sample import Objective, Sample
from hushfit.protocols.statistics import growth
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.solve import LeastSquares, Solution
from hushfit.protocols.statistics.table import Numbers


class Candidate(NamedTuple):
    """A model that has passed the rules on outlying rows."""

    agreed: Agreed
    formula: Formula
    sample: Sample
    basis: Basis


@dataclass(frozen=True)
class Fit:
    candidate: Candidate
    objective: Objective
    null: Null
    estimate: Estimate

    @property
    def agreed(self) -> Agreed:
        return self.candidate.agreed

    @property
    def basis(self) -> Basis:
        return self.candidate.basis

    @property
    def design(self) -> Design:
        return self.objective.sample.design

    @property
    def weights(self) -> Numbers:
        return self.basis.transform @ self.estimate.coefficients

    @cached_property
    def influence(self) -> Numbers:
        transform = self.basis.transform
        return np.asarray(transform @ self.estimate.solution.influence @ np.linalg.inv(transform))

    @property
    def rough_root(self) -> Numbers:
        variance = self.estimate.scale * (1 + self.estimate.amounts.estimate**2)
        return math.sqrt(variance) * self.basis.transform @ self.estimate.solution.root

    @property
    def evidence(self) -> growth.Evidence:
        return growth.Evidence(
            self.design, self.agreed.n, self.influence, self.weights, self.rough_root
        )

    def solved(self, information: Blurred) -> Solution:
        penalties, logs = self.objective.penalties, self.estimate.solution.log_penalties
        return LeastSquares(information.pooled, np.zeros(self.design.size), penalties).at(logs)
