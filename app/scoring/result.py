"""`hushfit.Score`."""

from hushfit.render.displayed import Displayed
from hushfit.results.score import Scored


class Score(Scored, Displayed):
    """A score's figures, with `summary()`, `report(path)` and `plot()`."""
