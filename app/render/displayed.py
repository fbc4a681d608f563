"""What every result can do to show itself. Nothing heavy is imported until it is asked to."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from hushfit.actors.errors import BadInput, Mishap
from hushfit.files import write_whole
from hushfit.render import html
from hushfit.render.pages import check_page_path
from hushfit.render.text import document_text
from hushfit.results.document import Gallery, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ReportPath: TypeAlias = str | PathLike[str] | None


class Summary(str):
    """Text that a prompt or a notebook shows as it is, without quotes and escapes."""

    def __repr__(self) -> str:
        return str(self)


class Displayed(Result):
    """Mix it into a result, which then needs no code of its own to be shown."""

    def summary(self) -> Summary:
        """The whole result as text."""
        return Summary(document_text(self.document()))

    def report(self, path: str | PathLike[str]) -> Path:
        """Write one HTML page that works offline."""
        target = check_page_path(path)
        write_whole(target, html.page(self.document()))
        return target

    def plot(self) -> "Figure":
        """The report's pictures as one matplotlib figure. Of several models, the best one's."""
        from hushfit.render.plots import sheet

        blocks = (block for section in self.document().sections for block in section.blocks)
        gallery = next((block for block in blocks if isinstance(block, Gallery)), None)
        if gallery and (figures := gallery.figures()):
            return sheet(figures)
        raise BadInput("this result has no curve or residual check to plot: see its .summary()")

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return html.notebook_cell(self.document())


Shown = TypeVar("Shown", bound=Displayed)


def check_report(path: ReportPath) -> None:
    """Before the run, so that a mistyped path costs nothing."""
    if path is not None:
        check_page_path(path)


def with_report(result: Shown, path: ReportPath) -> Shown:
    """A run may not be repeatable, so no fault in its report may take the result away."""
    if path is not None:
        try:
            result.report(path)
        except (Exception, KeyboardInterrupt) as error:
            advice = "The result is intact: call its .report(path) to try again"
            Mishap.warn(f"no report was written: {str(error) or 'interrupted'}. {advice}", error)
    return result
