"""A document as a report, or as a notebook's cell."""

from pathlib import Path

from hushfit.render.pages import render
from hushfit.results.document import Document, Facts, Gallery, Paragraph, Table
from hushfit.wording import plain

HERE = Path(__file__).parent
MOST_OPEN_ROWS = 40


def page(document: Document) -> str:
    from hushfit.render.plots import image

    return _render("report.html", document, image)


def notebook_cell(document: Document) -> str:
    """Without the pictures, which `.plot()` gives, so that showing a result is instant."""
    return _render("cell.html", document, None)


def _render(template: str, document: Document, image: object) -> str:
    return render(
        HERE / template,
        document=document,
        image=image,
        plain=plain,
        kind_of=lambda block: _KINDS[type(block)],
        most_open_rows=MOST_OPEN_ROWS,
    )


_KINDS = {Paragraph: "paragraph", Facts: "facts", Table: "table", Gallery: "gallery"}
