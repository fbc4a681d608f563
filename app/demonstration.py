"""`hushfit.demo`: the paper's three Auto MPG models, fitted and scored privately."""

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from hushfit import wording
from hushfit.actors.cost import Cost
from hushfit.fitting.api import fit
from hushfit.fitting.result import FitResult
from hushfit.scoring.api import score
from hushfit.scoring.result import Score
from hushfit.tables import Source, open_table

CARS = Path(__file__).with_name("data") / "auto-mpg.csv"
PUBLISHED = {  # C(G) in section 5.1 of the paper. Shown beside ours, and used for nothing else.
    "horsepower ~ I(1/mpg)": 0.518,
    "horsepower ~ I(1/2**mpg)": 0.753,
    "horsepower ~ mpg": 0.640,
}


class Trial(NamedTuple):
    formula: str
    r_squared: float | None
    published: float
    in_file_order: Score
    in_prediction_order: Score


@dataclass(frozen=True, repr=False)
class Demo:
    fit: FitResult
    trials: tuple[Trial, ...]

    @property
    def cost(self) -> Cost:
        """Of the fit and all the scores, one after another."""
        scores = [s for t in self.trials for s in (t.in_file_order, t.in_prediction_order)]
        costs = [cost for cost in (self.fit.cost, *(s.cost for s in scores)) if cost]
        seconds, traffic = sum(c.seconds for c in costs), sum(c.bytes for c in costs)
        return Cost(seconds, traffic, sum(c.rounds for c in costs))

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {
                "model": trial.formula,
                "r_squared": trial.r_squared,
                "published": trial.published,
                "file_order": trial.in_file_order.to_dict(),
                "prediction_order": trial.in_prediction_order.to_dict(),
                "cost": msgspec.to_builtins(self.cost),
            }
            for trial in self.trials
        ]

    def summary(self) -> str:
        table = [
            f"{'':33}C(G) in file order   C(G) in order of prediction",
            f"{'Model':27}{'R²':6}{'Paper':8}{'hushfit':13}{'hushfit':9}Verdict",
            *(
                f"{t.formula:27}{t.r_squared:<6.2f}{t.published:<8.3f}"
                f"{t.in_file_order.connectedness:<13.3f}"
                f"{t.in_prediction_order.connectedness:<9.3f}{t.in_prediction_order.verdict}"
                for t in self.trials
            ),
        ]
        before = (
            f"Alice holds the fuel economy (mpg) of {self.fit.n} cars, and Bob holds their "
            "horsepower. They fit three models together. Then they score Alice's predictions "
            "against Bob's observations, as Wallrabenstein and Clifton (2011) do in the clear."
        )
        after = [
            "C(G) is about 0.431 when the residuals are only noise. 'above' means that they "
            f"still hold a pattern. The fit ranks {self.fit.model.formula} first.",
            "Both parties ran here, on real cryptography, with blur=0 for the paper's digits. They "
            "learned the fitted models, their diagnostics and the edge counts. Neither saw the "
            "other's column or any residual.",
            f"Cost: {wording.cost_line(self.cost)}, for one run of three fits and six scores.",
            "Data: Auto MPG (R. Quinlan, 1993), UCI Machine Learning Repository, CC BY 4.0.",
        ]
        wrapped = [textwrap.fill(paragraph, 88) for paragraph in (before, *after)]
        return "\n\n".join([wrapped[0], "\n".join(table), *wrapped[1:]])

    __repr__ = summary


def demo(*, seed: int | None = None) -> Demo:
    """Fit the paper's three models on Alice's mpg and Bob's horsepower, and score each one."""
    cars = open_table(CARS).read({"mpg": "number", "horsepower": "number"})
    alice, bob = {"mpg": cars["mpg"]}, {"horsepower": cars["horsepower"]}
    # The usual noise could move a count by an edge, and these must be the paper's.
    tables: dict[str, Source] = {"alice": alice, "bob": bob}
    fitted = fit(list(PUBLISHED), tables, split="columns", rules={"blur": 0}, seed=seed)
    trials = []
    for index, (formula, published) in enumerate(PUBLISHED.items()):
        predicted = {"fitted": fitted[index].predict(alice).values}
        parties: dict[str, Source] = {"alice": predicted, "bob": bob}
        scores = (
            score("fitted", "horsepower", parties=parties, order_by=order, seed=seed)
            for order in ("rows", "predicted")
        )
        trials.append(Trial(formula, fitted[index].r_squared, published, *scores))
    return Demo(fitted, tuple(trials))
