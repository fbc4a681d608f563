"""`hushfit.FitResult`, and the file that it is saved in."""

import os

from hushfit.fitting import saved
from hushfit.render.displayed import Displayed
from hushfit.results.fit import Fitted


class FitResult(Fitted, Displayed):
    """The models of one run. Where one is meant, it is the best; `result[i]` picks another."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write every model to one JSON file, which `hushfit.load` and `hushfit predict` read."""
        contents = (self.split, self.parties, self.models, self.disclosures)
        of_run = self.agreed_rules, self.run_warnings, self.run_noise, self.options
        saved.write(saved.SavedModels(*contents, *of_run), path)


def load(path: str | os.PathLike[str]) -> FitResult:
    """Read what `FitResult.save` or `--save` wrote."""
    contents = saved.read(path)
    return FitResult(
        contents.models,
        contents.split,
        contents.parties,
        contents.disclosures,
        options=contents.options,
        agreed_rules=contents.rules,
        run_warnings=contents.warnings,
        run_noise=contents.noise,
    )
